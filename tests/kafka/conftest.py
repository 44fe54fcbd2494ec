"""One real broker for each pytest process, and a group with unique topic names for each test.

The tests mostly wait, so run them in parallel: `pytest tests/kafka -n 4 --dist loadgroup`.
"""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import count
from threading import Event

import pytest
from kafka.admin import ConfigResource

from dev.audit import find_invariant_violations
from dev.broker import Broker
from dev.client import STREAMNB, TIMEOUT_SECONDS, BrokerClient, WorkerProcess, wait_until
from streamnb_consumers.kafka.formats import TopicRole, get_topic_name
from streamnb_consumers.kafka.group import ConfigOverrides
from streamnb_consumers.kafka.snapshots import SnapshotPolicy
from streamnb_consumers.kafka.worker import WorkerConfig, run_worker
from streamnb_consumers.monitoring import WorkerMetrics

SHORT_TIMEOUTS = {
    "group.min.session.timeout.ms": 1000,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 500,
    "log.cleaner.backoff.ms": 200,
    "log.segment.delete.delay.ms": 0,
}
_unique_numbers = count()


@pytest.fixture(scope="session")
def broker(require_java, tmp_path_factory):
    config = {**SHORT_TIMEOUTS, "auto.create.topics.enable": "false"}
    with Broker(tmp_path_factory.mktemp("broker"), config=config) as running_broker:
        yield running_broker


@pytest.fixture
def run_command():
    """Runs `streamnb` in a subprocess."""

    def run_subprocess(*arguments, **options):
        command = [*STREAMNB, *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS, **options)

    return run_subprocess


@pytest.fixture
def group(broker, tmp_path):
    with ExitStack() as processes:
        yield KafkaTestGroup(broker, tmp_path, processes)


class KafkaTestGroup(BrokerClient):
    def __init__(self, broker, log_directory, processes):
        super().__init__(broker.ports["PLAINTEXT"])
        self.name = f"group{next(_unique_numbers)}"
        self.input_topic, self.output_topic = f"{self.name}.in", f"{self.name}.out"
        self.input_topics = [self.input_topic]
        self.server_arguments = ["--bootstrap-servers", broker.address]
        self.session_timeout = 30  # a loaded machine must not cause an eviction; tests that wait for one lower it
        self.snapshot_policy = SnapshotPolicy(change_count=50_000, min_interval_seconds=0.5)
        self._log_directory, self._processes = log_directory, processes

    def get_topic(self, role):
        return get_topic_name(self.name, TopicRole(role))

    def create_input(self, partition_count=1, config=None):
        self.create_topic(self.input_topic, partition_count, config)

    def send_input(self, events, partition=None, **config):
        self.send_events(self.input_topic, events, partition, **config)

    def start_worker_process(self, *options, command=STREAMNB):
        arguments = [
            *self.server_arguments,
            *("--group", self.name, "--output-topic", self.output_topic, "--session-timeout", self.session_timeout),
            *(argument for topic in self.input_topics for argument in ("--topic", topic)),
            *options,
        ]
        log_path = self._log_directory / f"{next(_unique_numbers)}.log"
        return self._processes.enter_context(WorkerProcess(log_path, arguments, command))

    @contextmanager
    def run_worker_thread(self, model=None, *, state_directory=None, **overrides):
        """Run a worker on a thread, which starts faster than a process. Yields its metrics after its first commit."""
        config = WorkerConfig(
            self.name,
            tuple(self.input_topics),
            self.output_topic,
            self.session_timeout,
            self.snapshot_policy,
            ConfigOverrides(model, **overrides),
            state_directory,
        )
        metrics, stop_event = WorkerMetrics(), Event()
        with ThreadPoolExecutor(1) as executor:
            future = executor.submit(run_worker, self.connection, config, metrics, stop_event)
            try:
                wait_until(lambda: future.done() or not metrics.get_health_error(), "the worker has joined")
                if not future.done():
                    yield metrics
            finally:
                stop_event.set()
                future.result()

    def drain_input(self):
        self.wait_until_drained(self.name, self.input_topics)

    def run_until_drained(self, *arguments, **options):
        """Run one worker until the group has no lag, and return the totals of its counters."""
        with self.run_worker_thread(*arguments, **options) as metrics:
            self.drain_input()
        return metrics.totals

    def find_invariant_violations(self, events, model="filter"):
        return find_invariant_violations(self, self.name, self.output_topic, model, events)

    def read_predictions(self):
        return self.read_json(self.output_topic)

    def read_predicted_ids(self):
        return [prediction["id"] for prediction in self.read_predictions()]

    def read_rejects(self):
        return self.read_json(self.get_topic("rejects"))

    def get_beginning_offset(self, topic):
        return self.get_beginning_offsets(topic)[topic, 0]

    def delete_topic(self, topic):
        with self.connection.create_admin() as admin:
            admin.delete_topics([topic])
        wait_until(lambda: not self.get_partitions(topic), f"{topic} is deleted")

    def alter_topic_config(self, topic, config):
        with self.connection.create_admin() as admin:
            admin.alter_configs([ConfigResource("TOPIC", topic, {key: str(value) for key, value in config.items()})])
