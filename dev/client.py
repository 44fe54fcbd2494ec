"""Operates a group from outside: sends events, reads topics, and starts and stops workers."""

import json
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, Self

from kafka import TopicPartition
from kafka.consumer.fetcher import ConsumerRecord

from streamnb_consumers.kafka.client import ClusterClient, Connection, assign_partitions
from streamnb_consumers.kafka.formats import TopicRole, get_topic_name

STREAMNB = (sys.executable, "-c", "from streamnb_consumers.cli.main import main; main(prog_name='streamnb')")
TIMEOUT_SECONDS = 480  # long enough for a loaded machine to compile a model's kernels


def wait_until(condition: Callable[[], Any], description: str, timeout_seconds: float = TIMEOUT_SECONDS) -> Any:
    """Poll `condition` until its result is true, and return that result."""
    deadline = time.monotonic() + timeout_seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"timed out after {timeout_seconds} s, waiting until {description}")
        time.sleep(0.05)
    return result


class BrokerClient:
    """A client of a local broker. Each call opens its own connection, so it works across broker restarts."""

    def __init__(self, port: int) -> None:
        self.connection = Connection((("127.0.0.1", port),))

    def open_cluster_client(self) -> closing[ClusterClient]:
        return closing(ClusterClient(self.connection))

    def create_topic(self, topic: str, partition_count: int = 1, config: Mapping[str, object] | None = None) -> None:
        with self.open_cluster_client() as client:
            client.ensure_topic(topic, partition_count, config)

    def send_events(self, topic: str, events: Iterable[Any], partition: int | None = None, **config: Any) -> None:
        """Send dicts as JSON, and bytes or None unchanged."""
        with closing(self.connection.create_producer(**config)) as producer:
            values = (json.dumps(event).encode() if isinstance(event, dict) else event for event in events)
            futures = [producer.send(topic, value, None if value else b"key", partition=partition) for value in values]
            producer.flush()
            for future in futures:
                future.get()

    def get_partitions(self, topic: str) -> list[TopicPartition]:
        with self.open_cluster_client() as client:
            return _get_partitions(client, topic)

    def get_beginning_offsets(self, topic: str) -> dict[TopicPartition, int]:
        with self.open_cluster_client() as client:
            return client.get_beginning_offsets(_get_partitions(client, topic))

    def get_end_offsets(self, *topics: str) -> dict[TopicPartition, int]:
        with self.open_cluster_client() as client:
            return client.get_end_offsets(partition for topic in topics for partition in _get_partitions(client, topic))

    def read_records(self, topic: str, **config: Any) -> list[ConsumerRecord]:
        """Every committed record of a topic."""
        with self.open_cluster_client() as client, closing(self.connection.create_consumer(**config)) as consumer:
            assign_partitions(consumer, client.get_beginning_offsets(_get_partitions(client, topic)))
            return [record for records in client.read_to_end(consumer) for record in records]

    def read_json(self, topic: str) -> list[Any]:
        return [json.loads(record.value) for record in self.read_records(topic)]

    def get_group_lag(self, group: str, input_topics: Iterable[str]) -> int:
        """The group's uncommitted offsets in its inputs and handoffs. A partition without a commit counts 1 more."""
        with closing(self.connection.create_admin()) as admin:
            committed = admin.list_group_offsets(group)[group]
        end_offsets = self.get_end_offsets(*input_topics, get_topic_name(group, TopicRole.HANDOFFS))
        return sum(
            end - committed[partition].offset if partition in committed else end + 1
            for partition, end in end_offsets.items()
        )

    def wait_until_drained(self, group: str, input_topics: Sequence[str]) -> None:
        wait_until(lambda: not self.get_group_lag(group, input_topics), f"the group {group} has no lag")


def _get_partitions(client: ClusterClient, topic: str) -> list[TopicPartition]:
    metadata = client.find_topic(topic)
    return [TopicPartition(topic, partition) for partition in range(metadata.partition_count if metadata else 0)]


class WorkerProcess:
    """`streamnb worker`, with its standard error in `log_path`. As a context manager, it is killed on exit."""

    def __init__(self, log_path: Path, arguments: Iterable[object], command: Sequence[str] = STREAMNB) -> None:
        self._log_path = log_path
        with log_path.open("wb") as log_file:
            self.process = subprocess.Popen([*command, "worker", *map(str, arguments)], stderr=log_file)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    @property
    def stderr_text(self) -> str:
        return self._log_path.read_text()

    def check_alive(self) -> None:
        if self.process.poll() is not None:
            raise ChildProcessError(f"the worker exited with status {self.process.returncode}:\n{self.stderr_text}")

    def wait_until_running(self) -> None:
        wait_until(lambda: "working on" in self.stderr_text or self.process.poll() is not None, "the worker is running")
        self.check_alive()

    def suspend_process(self) -> None:
        self.process.send_signal(signal.SIGSTOP)

    def resume_process(self) -> None:
        self.process.send_signal(signal.SIGCONT)

    def stop_gracefully(self) -> int:
        """Send SIGTERM, and return the exit status."""
        self.process.terminate()
        return self.process.wait(TIMEOUT_SECONDS)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
