"""The throughput, latency, record sizes and startup time of the worker on a real broker, with a river baseline."""

import gc
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import chain, count, cycle, islice
from pathlib import Path
from threading import Thread
from urllib.request import urlopen

import msgspec
import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.corpora import read_events
from benchmarks.tables import Row, print_table
from dev.broker import Broker, find_free_port
from dev.client import BrokerClient, WorkerProcess
from streamnb import Engine, MailFilter
from streamnb.engine.encoding import encode_event
from streamnb.engine.results import ModelDelta
from streamnb.events import convert_event
from streamnb_consumers.kafka.client import assign_partitions, poll_records

_WARM_UP_MESSAGE_COUNT = 2000
_BACKLOG_MESSAGE_COUNT = 20_000
_RESTORED_ROW_COUNT = 100_000
_ROUND_COUNT = 3
_LATENCY_MESSAGES_PER_SECOND = 1000
_LATENCY_DURATION_SECONDS = 15


class WorkerBenchmark:
    """Each `measure_*` method uses its own consumer group, whose input topic has the group's name."""

    def __init__(self, data_directory: Path, working_directory: Path, broker: Broker) -> None:
        self._working_directory, self._broker = working_directory, broker
        self._client = BrokerClient(broker.ports["PLAINTEXT"])
        self._serialized_events = [
            json.dumps({name: event[name] for name in event.keys() - {"id"}}).encode()
            for event in read_events(data_directory, "spamassassin")
        ]
        self._message_ids = count()

    def measure_throughput(self) -> Iterator[Row]:
        self._client.create_topic("river")
        self._client.create_topic("river.out")
        river_process = subprocess.Popen(
            [sys.executable, "-m", "benchmarks.river_loop", self._broker.address, "river", "river.out"]
        )
        try:
            with self._run_workers("one", 1) as metrics_ports:
                _warm_up_round, *rounds = (self._time_round(metrics_ports) for _ in range(_ROUND_COUNT + 1))
        finally:
            river_process.kill()
            river_process.wait()
        river_seconds, worker_seconds, cpu_seconds = np.median(rounds, axis=0)
        yield "throughput of the river loop", f"{1 / river_seconds:,.0f} messages/s"
        yield "throughput of one worker", f"{1 / worker_seconds:,.0f} messages/s"
        yield "speedup", f"{river_seconds / worker_seconds:.1f}x"
        yield "CPU time per message, one worker", f"{cpu_seconds * 1e6:.0f} µs"

    def _time_round(self, metrics_ports: list[int]) -> tuple[float, float, float]:
        """Seconds per message, over whole copies of the corpus: the river loop's, the worker's, and its CPU time."""
        river_message_count, worker_message_count = len(self._serialized_events), 3 * len(self._serialized_events)
        river_seconds = self._time_backlog("river", river_message_count)
        initial_cpu_seconds = _get_cpu_seconds(metrics_ports)
        worker_seconds = self._time_backlog("one", worker_message_count)
        cpu_seconds = _get_cpu_seconds(metrics_ports) - initial_cpu_seconds
        return (
            river_seconds / river_message_count,
            worker_seconds / worker_message_count,
            cpu_seconds / worker_message_count,
        )

    def measure_two_workers(self) -> Iterator[Row]:
        with self._run_workers("two", 2) as metrics_ports:
            self._time_backlog("two", _WARM_UP_MESSAGE_COUNT, partition_count=2)
            initial_cpu_seconds = _get_cpu_seconds(metrics_ports)
            self._time_backlog("two", _BACKLOG_MESSAGE_COUNT, partition_count=2)
            self._client.wait_until_drained("two", ["two"])
            cpu_seconds = (_get_cpu_seconds(metrics_ports) - initial_cpu_seconds) / _BACKLOG_MESSAGE_COUNT
            yield "CPU time per message, two workers with handoffs", f"{cpu_seconds * 1e6:.0f} µs"
        yield "mean size of an input event", f"{np.mean([len(event) for event in self._serialized_events]):,.0f} bytes"
        for name, topic in {"prediction": "two.out", "handoff": "two-handoffs", "ledger row": "two-ledger"}.items():
            records = self._client.read_records(topic)
            sizes = [len(record.value) + len(record.key or b"") for record in records if record.value]
            yield f"mean size of a {name}", f"{np.mean(sizes):,.0f} bytes"

    def measure_latency(self) -> Iterator[Row]:
        """The time from sending an event to reading its committed prediction, at a constant input rate."""
        send_times: dict[bytes, float] = {}
        latencies: list[float] = []
        message_count, connection = _LATENCY_MESSAGES_PER_SECOND * _LATENCY_DURATION_SECONDS, self._client.connection

        def produce_events() -> None:
            with closing(connection.create_producer(linger_ms=2)) as producer:
                start_time = time.perf_counter()
                for index, (key, value) in enumerate(self._generate_records(message_count)):
                    time.sleep(max(0.0, start_time + index / _LATENCY_MESSAGES_PER_SECOND - time.perf_counter()))
                    send_times[key] = time.perf_counter()
                    producer.send("latency", value, key, partition=0)

        with self._run_workers("latency", 1), closing(connection.create_consumer()) as consumer:
            self._time_backlog("latency", _WARM_UP_MESSAGE_COUNT)
            assign_partitions(consumer, self._client.get_end_offsets("latency.out"))
            gc.freeze()  # a garbage collection pause in this process would count as the worker's latency
            Thread(target=produce_events, daemon=True).start()
            while len(latencies) < message_count:
                records = poll_records(consumer, 1)
                latencies += [time.perf_counter() - send_times[record.key] for record in records]
        for percentile in 50, 99:
            milliseconds = np.percentile(latencies, percentile) * 1000
            yield f"latency at {_LATENCY_MESSAGES_PER_SECOND:,} messages/s, p{percentile}", f"{milliseconds:.0f} ms"

    def measure_restoration(self, row_count: int) -> Iterator[Row]:
        state_directory = self._working_directory / "state"
        with self._run_workers("restore", 1, "--window", 0, "--state-dir", state_directory):
            for sent_count in range(0, row_count, _BACKLOG_MESSAGE_COUNT):
                self._time_backlog("restore", min(_BACKLOG_MESSAGE_COUNT, row_count - sent_count))
        cache_bytes = (state_directory / "restore.cache").stat().st_size
        yield "mean size of a row in the local cache", f"{cache_bytes / row_count:,.0f} bytes"
        for source, options in {"the local cache": ("--state-dir", state_directory), "Kafka alone": ()}.items():
            start_time = time.perf_counter()
            with self._run_workers("restore", 1, *options):
                seconds = time.perf_counter() - start_time
                yield f"startup with {row_count:,} ledger rows, from {source}", f"{seconds:.1f} s"

    @contextmanager
    def _run_workers(self, group: str, worker_count: int, *options: object) -> Iterator[list[int]]:
        """Create the topics of `group`, start its workers, and yield their metrics ports."""
        self._client.create_topic(group, worker_count)
        self._client.create_topic(f"{group}.out")
        group_arguments = ["--bootstrap-servers", self._broker.address, "--group", group, "--topic", group, *options]
        metrics_ports = [find_free_port() for _ in range(worker_count)]
        with ExitStack() as exit_stack:
            for port in metrics_ports:
                arguments = [*group_arguments, "--output-topic", f"{group}.out", "--metrics-port", port]
                worker = WorkerProcess(self._working_directory / f"{port}.log", arguments)
                exit_stack.callback(worker.stop_gracefully)
                worker.wait_until_running()
            yield metrics_ports

    def _generate_records(self, message_count: int) -> Iterator[tuple[bytes, bytes]]:
        """Keys and values that cycle through the corpus, each with a new message id."""
        for serialized_event in islice(cycle(self._serialized_events), message_count):
            key = b"%d" % next(self._message_ids)
            yield key, b'{"id": "%b", %b' % (key, serialized_event[1:])

    def _time_backlog(self, topic: str, message_count: int, partition_count: int = 1) -> float:
        """Send the messages in one transaction, and return the seconds from its commit to the last prediction."""
        with closing(self._client.connection.create_producer(transactional_id="benchmark")) as producer:
            producer.init_transactions()
            producer.begin_transaction()
            last_key_by_partition = {}
            for index, (key, value) in enumerate(self._generate_records(message_count)):
                producer.send(topic, value, key, partition=index % partition_count)
                last_key_by_partition[index % partition_count] = key
            producer.flush()
            with closing(self._client.connection.create_consumer(fetch_min_bytes=2**20)) as consumer:
                assign_partitions(consumer, self._client.get_end_offsets(f"{topic}.out"))
                producer.commit_transaction()
                start_time, pending_keys = time.perf_counter(), set(last_key_by_partition.values())
                while pending_keys:
                    pending_keys.difference_update(record.key for record in poll_records(consumer, 1))
                return time.perf_counter() - start_time


def _get_cpu_seconds(metrics_ports: list[int]) -> float:
    responses = (urlopen(f"http://127.0.0.1:{port}/metrics").read().decode() for port in metrics_ports)
    families = (family for response in responses for family in text_string_to_metric_families(response))
    return sum(family.samples[0].value for family in families if family.name == "process_cpu_seconds")


def _measure_deltas(data_directory: Path) -> Iterator[Row]:
    """A label's cost to each other worker, without Kafka. It makes one pass: a repeated mail has almost no weight."""
    owner, replica = Engine(MailFilter(), track_changes=True), Engine(MailFilter())
    events = [
        encode_event(owner.model.extractor, convert_event(event), id_salt=str(index))
        for index, event in enumerate(read_events(data_directory, "spamassassin"))
    ]
    serialized_delta = msgspec.msgpack.encode(owner.process_batch(events).changes.delta)
    start_time = time.perf_counter()
    replica.apply_delta(msgspec.msgpack.decode(serialized_delta, type=ModelDelta))
    seconds = time.perf_counter() - start_time
    yield "CPU time to apply another worker's label", f"{seconds / len(events) * 1e6:.0f} µs"
    yield "mean size of a label's delta", f"{len(serialized_delta) / len(events):,.0f} bytes"


def main(data_directory: Path) -> None:
    with tempfile.TemporaryDirectory(prefix="streamnb-bench-") as directory, Broker(Path(directory)) as broker:
        benchmark = WorkerBenchmark(data_directory, Path(directory), broker)
        rows = chain(
            benchmark.measure_throughput(),
            benchmark.measure_latency(),
            benchmark.measure_two_workers(),
            benchmark.measure_restoration(_RESTORED_ROW_COUNT),
            _measure_deltas(data_directory),
        )
        print_table(["measurement"], ["value"], rows)
