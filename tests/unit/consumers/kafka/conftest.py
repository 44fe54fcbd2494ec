"""In-memory replacements for the broker and the clock."""

import time
from collections import Counter
from threading import Event
from types import SimpleNamespace
from unittest.mock import Mock, create_autospec

import pytest

from streamnb_consumers.kafka.client import ClusterClient
from streamnb_consumers.kafka.deadline import ProgressDeadline
from streamnb_consumers.kafka.formats import GroupTopics


class FakeProducer:
    """Logs the steps of each transaction, and numbers each partition's records from 100."""

    def __init__(self):
        self.steps, self.records, self.offsets = [], [], None
        self.send_error = None
        self._record_counts = Counter()

    def run_transaction(self, write_contents):
        self.steps.append("begin")
        result = write_contents()
        self.steps.append("commit")
        return result

    def send_records(self, records):
        return [self._send_record(record) for record in records]

    def flush(self):
        self.steps.append("flush")

    def send_offsets(self, offsets, group_metadata):
        self.steps.append("send_offsets")
        self.offsets = offsets

    def get_values(self, topic):
        return [record.value for record in self.records if record.topic == topic]

    def _send_record(self, record):
        self.steps.append(record.topic)
        self.records.append(record)
        metadata = SimpleNamespace(
            partition=record.partition, offset=100 + self._record_counts[record.topic, record.partition]
        )
        self._record_counts[record.topic, record.partition] += 1
        return SimpleNamespace(get=Mock(return_value=metadata, side_effect=self.send_error))


@pytest.fixture
def producer():
    return FakeProducer()


@pytest.fixture
def topics():
    """Two shards. The id "m2" is in shard 1, and "m3" in shard 0."""
    return GroupTopics("g", 2)


@pytest.fixture
def stop_event():
    return Event()


@pytest.fixture
def client(stop_event):
    client = create_autospec(ClusterClient, instance=True)
    client.connection = Mock()
    client.create_deadline.side_effect = lambda: ProgressDeadline(stop_event)
    return client


@pytest.fixture
def clock(monkeypatch):
    """Both clocks read `clock.seconds`."""
    clock = SimpleNamespace(seconds=1_000_000.0)
    for name in ("monotonic", "time"):
        monkeypatch.setattr(time, name, lambda: clock.seconds)
    return clock
