import socket
import time
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest

from dev.broker import find_free_port
from streamnb.engine.ledger import LedgerRow
from streamnb.engine.results import BatchResult, EventResult, Outcome
from streamnb.errors import ErrorCode, StreamnbError
from streamnb_consumers.monitoring import HEALTH_TIMEOUT_SECONDS, BatchStats, WorkerMetrics, serve_metrics


@pytest.fixture
def metrics():
    return WorkerMetrics()


def get_sample(metrics, name, **labels):
    return metrics.registry.get_sample_value(f"streamnb_{name}", labels)


def test_metric_names_are_the_documented_ones(metrics):
    assert {family.name for family in metrics.registry.collect() if family.name.startswith("streamnb_")} == {
        f"streamnb_{name}"
        for name in (
            *("events", "predictions", "handoffs", "latency_seconds", "consumer_lag", "model_lag", "learned"),
            *("corrected", "forgotten", "model_version", "rejects", "lost_offsets", "unknown_id_labels"),
            *("expired_labels", "rolling_accuracy", "drifts", "healthy", "recoveries"),
        )
    }


def test_record_commit_counts_outcomes_and_scores_only_predicted_first_labels(metrics):
    def create_result(outcome, predicted_label):
        return EventResult(outcome, learned_row=LedgerRow("m", label="spam", predicted_label=predicted_label))

    results = [
        create_result(Outcome.LEARNED, "spam"),
        create_result(Outcome.LEARNED | Outcome.DUPLICATE, "ham"),
        create_result(Outcome.LEARNED, None),
        create_result(Outcome.CORRECTED, "ham"),
        EventResult(Outcome.LABEL_PENDING),
        EventResult(Outcome.FORGOTTEN),
    ]
    stats = BatchStats(event_count=6, input_timestamps_ms=[0, 0])
    stats.add_result(BatchResult(results, expired_label_count=4))
    metrics.record_commit(stats, model_version=9)

    expected = {
        "events_total": 6,
        "predictions_total": 2,
        "latency_seconds_count": 2,
        "learned_total": 3,
        "corrected_total": 1,
        "forgotten_total": 1,
        "unknown_id_labels_total": 1,
        "expired_labels_total": 4,
        "rolling_accuracy": 0.5,
        "model_version": 9,
    }
    assert {name: get_sample(metrics, name) for name in expected} == expected


def test_record_commit_with_rejects_counts_and_logs_by_error_code(metrics, caplog):
    locations = {ErrorCode.INVALID_JSON: ["in/0/1", "in/0/2"], ErrorCode.TOMBSTONE: ["in/0/3"]}
    metrics.record_commit(BatchStats(reject_locations=locations), 0)

    assert get_sample(metrics, "rejects_total", reason="invalid_json") == 2
    assert metrics.totals["rejects"] == 3
    assert caplog.messages == [
        "in/0/1 and 1 more: invalid_json; see the rejects topic",
        "in/0/3: tombstone; see the rejects topic",
    ]


def test_get_health_error_follows_commits_and_failures(metrics, monkeypatch):
    assert metrics.get_health_error() == "starting"
    metrics.record_failure("timeout")
    assert (metrics.get_health_error(), get_sample(metrics, "healthy")) == ("timeout", 0)
    metrics.record_commit(BatchStats(), 0)
    assert (metrics.get_health_error(), get_sample(metrics, "healthy")) == (None, 1)
    later = time.monotonic() + HEALTH_TIMEOUT_SECONDS + 1
    monkeypatch.setattr(time, "monotonic", lambda: later)
    assert metrics.get_health_error().startswith("no commit for")


def test_record_failure_with_repeated_reason_logs_once(metrics, caplog):
    metrics.record_failure("timeout")
    metrics.record_failure("timeout")

    assert (len(caplog.messages), get_sample(metrics, "recoveries_total")) == (1, 2)


def test_set_lag_after_rebalance_removes_old_partitions(metrics):
    metrics.set_lag({("in", 0): 5}, 0)
    metrics.set_lag({("in", 1): 7}, 3)

    assert [get_sample(metrics, "consumer_lag", topic="in", partition=partition) for partition in "01"] == [None, 7]
    assert get_sample(metrics, "model_lag") == 3


def test_serve_metrics_responds_on_each_path_and_logs_nothing(metrics, capsys):
    port = find_free_port()

    def get_response(path):
        try:
            response = urlopen(f"http://127.0.0.1:{port}{path}")
        except HTTPError as error:
            response = error
        return response.status, response.read()

    with serve_metrics(metrics, "127.0.0.1", port):
        assert get_response("/health") == (503, b"starting\n")
        assert get_response("/live") == (200, b"ok\n")
        metrics.record_commit(BatchStats(event_count=2), 0)
        assert get_response("/health?verbose") == (200, b"ok\n")
        assert b"\nstreamnb_events_total 2.0\n" in get_response("/metrics")[1]
        assert get_response("/")[0] == 404
    assert capsys.readouterr().err == ""


def test_serve_metrics_on_port_in_use_raises(metrics):
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        pytest.raises(StreamnbError, match="change --metrics-port"),
        serve_metrics(metrics, *server.getsockname()),
    ):
        pass
