"""A worker's Prometheus metrics, health and reject log, and the HTTP endpoint that serves the first two."""

import logging
import math
import socket
import time
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from threading import Thread
from wsgiref.simple_server import WSGIRequestHandler, make_server
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import prometheus_client as prometheus
from prometheus_client.exposition import ThreadingWSGIServer
from river.drift import ADWIN

from streamnb.engine.results import BatchResult, Outcome
from streamnb.errors import ErrorCode, StreamnbError

HEALTH_TIMEOUT_SECONDS = 10  # without a commit
_ACCURACY_WINDOW = 1000  # labels
_LATENCY_BUCKETS = (0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 1, 2.5, 10, 30, 120, 600)
_COUNTER_DESCRIPTIONS = {
    "events": "Input records processed",
    "predictions": "Predictions committed",
    "handoffs": "Events repartitioned to the owner of their shard",
    "learned": "Messages that got their first label",
    "corrected": "Labels replaced",
    "forgotten": "Forget events applied",
    "unknown_id_labels": "Labels that became pending because their id was unknown",
    "expired_labels": "Pending labels evicted before their message arrived",
    "lost_offsets": "Offsets that Kafka deleted before they were read",
    "drifts": "Changes in the error rate that ADWIN has detected",
    "recoveries": "Failures after which the worker restored its state from Kafka",
}
_logger = logging.getLogger("streamnb")


@dataclass
class BatchStats:
    """What a batch adds to the metrics if it is committed."""

    event_count: int = 0
    handoff_count: int = 0
    lost_offset_count: int = 0
    expired_label_count: int = 0
    outcome_counts: Counter[Outcome] = field(default_factory=Counter)
    input_timestamps_ms: list[int] = field(default_factory=list)  # one for each prediction
    correct_predictions: list[bool] = field(default_factory=list)  # for each first label, whether it was predicted
    reject_locations: defaultdict[ErrorCode, list[str]] = field(default_factory=lambda: defaultdict(list))

    def add_result(self, result: BatchResult) -> None:
        self.outcome_counts += result.count_outcomes()
        self.expired_label_count += result.expired_label_count
        self.correct_predictions += [
            row.predicted_label == row.label
            for event in result.event_results
            if (row := event.learned_row) and row.predicted_label is not None and Outcome.LEARNED in event.outcome
        ]


class WorkerMetrics:
    """Counts only what has been committed. `totals` has each counter's value, by its name without affixes."""

    def __init__(self) -> None:
        self.registry = registry = prometheus.CollectorRegistry()
        self.totals = Counter[str]()
        self._correct_predictions = deque[bool](maxlen=_ACCURACY_WINDOW)
        self._drift_detector = ADWIN()
        self._lag_partitions: set[tuple[str, int]] = set()
        self._failure: str | None = "starting"
        self._committed_at = 0.0

        def create_gauge(name: str, description: str, *labels: str) -> prometheus.Gauge:
            return prometheus.Gauge(f"streamnb_{name}", description, labels, registry=registry)

        prometheus.ProcessCollector(registry=registry)
        self._counters = {
            name: prometheus.Counter(f"streamnb_{name}", description, registry=registry)
            for name, description in _COUNTER_DESCRIPTIONS.items()
        }
        self._rejects = prometheus.Counter("streamnb_rejects", "Rejects, by error code", ["reason"], registry=registry)
        self._latency = prometheus.Histogram(
            "streamnb_latency_seconds",
            "From a message's Kafka timestamp to its committed prediction",
            buckets=_LATENCY_BUCKETS,
            registry=registry,
        )
        self._consumer_lag = create_gauge("consumer_lag", "Unread offsets", "topic", "partition")
        self._model_lag = create_gauge("model_lag", "Unread offsets of the deltas topic")
        self._model_version = create_gauge("model_version", "Updates applied to the model")
        accuracy = create_gauge("rolling_accuracy", "Fraction of the latest first labels that were predicted")
        accuracy.set_function(self._compute_rolling_accuracy)
        create_gauge("healthy", "1 while commits succeed").set_function(lambda: self.get_health_error() is None)

    def get_health_error(self) -> str | None:
        """Why the worker is unhealthy, or None."""
        idle_seconds = time.monotonic() - self._committed_at
        return self._failure or (
            f"no commit for {idle_seconds:.0f} s" if idle_seconds > HEALTH_TIMEOUT_SECONDS else None
        )

    def record_failure(self, reason: str) -> None:
        if reason != self._failure:
            _logger.warning("restoring from Kafka after a failure: %s", reason)
        self._failure = reason
        self._increment_counters(recoveries=1)

    def record_commit(self, stats: BatchStats, model_version: int) -> None:
        self._failure, self._committed_at = None, time.monotonic()
        self._increment_counters(
            events=stats.event_count,
            predictions=len(stats.input_timestamps_ms),
            handoffs=stats.handoff_count,
            learned=stats.outcome_counts[Outcome.LEARNED],
            corrected=stats.outcome_counts[Outcome.CORRECTED],
            forgotten=stats.outcome_counts[Outcome.FORGOTTEN],
            unknown_id_labels=stats.outcome_counts[Outcome.LABEL_PENDING],
            expired_labels=stats.expired_label_count,
            lost_offsets=stats.lost_offset_count,
        )
        self._model_version.set(model_version)
        now = time.time()
        for timestamp_ms in stats.input_timestamps_ms:
            self._latency.observe(max(0.0, now - timestamp_ms / 1000))
        self._record_accuracy(stats.correct_predictions)
        self._record_rejects(stats.reject_locations)

    def set_lag(self, consumer_lag: Mapping[tuple[str, int], int], model_lag: int) -> None:
        """`consumer_lag` is by topic and partition. The series of any other partition is removed."""
        if consumer_lag.keys() != self._lag_partitions:
            self._consumer_lag.clear()
            self._lag_partitions = set(consumer_lag)
        for partition, lag in consumer_lag.items():
            self._consumer_lag.labels(*partition).set(lag)
        self._model_lag.set(model_lag)

    def _increment_counters(self, **amounts: int) -> None:
        self.totals.update(amounts)
        for name, amount in amounts.items():
            self._counters[name].inc(amount)

    def _record_accuracy(self, correct_predictions: list[bool]) -> None:
        self._correct_predictions.extend(correct_predictions)
        for is_correct in correct_predictions:
            self._drift_detector.update(float(not is_correct))
            if self._drift_detector.drift_detected:
                self._increment_counters(drifts=1)

    def _compute_rolling_accuracy(self) -> float:
        window = self._correct_predictions
        return window.count(True) / len(window) if window else math.nan

    def _record_rejects(self, reject_locations: Mapping[ErrorCode, list[str]]) -> None:
        """Only the code is logged, because a reject's reason can quote the mail."""
        for code, locations in reject_locations.items():
            self._rejects.labels(code).inc(len(locations))
            self.totals["rejects"] += len(locations)
            others = f" and {len(locations) - 1} more" if len(locations) > 1 else ""
            _logger.warning("%s%s: %s; see the rejects topic", locations[0], others, code)


def create_monitoring_app(metrics: WorkerMetrics) -> WSGIApplication:
    """The WSGI application for /metrics, /health and /live."""
    metrics_app: WSGIApplication = prometheus.make_wsgi_app(metrics.registry)

    def handle_request(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        match environ["PATH_INFO"]:
            case "/metrics":
                return metrics_app(environ, start_response)
            case "/health" if error := metrics.get_health_error():
                status, body = HTTPStatus.SERVICE_UNAVAILABLE, error
            case "/health" | "/live":
                status, body = HTTPStatus.OK, "ok"
            case _:
                status, body = HTTPStatus.NOT_FOUND, "try /metrics, /health or /live"
        start_response(f"{status.value} {status.phrase}", [("Content-Type", "text/plain; charset=utf-8")])
        return [f"{body}\n".encode()]

    return handle_request


class _SilentRequestHandler(WSGIRequestHandler):
    """Logs neither requests nor clients that disconnect or time out."""

    timeout = 10

    def handle(self) -> None:
        with suppress(ConnectionError, TimeoutError):
            super().handle()

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def serve_metrics(metrics: WorkerMetrics, host: str, port: int) -> Iterator[None]:
    """Serve the monitoring application on a background thread."""

    class Server(ThreadingWSGIServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

    try:
        server = make_server(host, port, create_monitoring_app(metrics), Server, _SilentRequestHandler)
    except OSError as error:
        raise StreamnbError(f"{host}:{port}: {error.strerror}; change --metrics-port or --metrics-host") from None
    with server:
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
