import random
from unittest.mock import Mock

import pytest

from streamnb.engine.state import RetentionPolicy, SequenceCounters
from streamnb_consumers.kafka.formats import MAX_PAYLOAD_BYTES, GroupConfig, Snapshot, encode_snapshot_records
from streamnb_consumers.kafka.snapshots import SnapshotPolicy, SnapshotWriter, read_latest_snapshot

POLICY = SnapshotPolicy(change_count=100, min_interval_seconds=7, max_interval_seconds=600)
CONFIG = GroupConfig(2, RetentionPolicy(0, 0), {"settings": {}, "sums": "untrained"}, {})


def create_snapshot(delta_offset, model_version=0, created_at=0.0):
    """A snapshot of two chunks."""
    model = {"settings": {}, "sums": random.Random(0).randbytes(MAX_PAYLOAD_BYTES)}
    counters = SequenceCounters(model_version, 0, 0)
    return Snapshot(delta_offset, set(), {"handoffs-id": {1: 40}, "input-id": {0: 9}}, counters, model, created_at)


def create_replica(snapshot):
    replica = Mock(delta_offset=snapshot.delta_offset, **{"create_snapshot.return_value": snapshot})
    replica.engine.counters = snapshot.counters
    return replica


@pytest.fixture
def commit_records(producer):
    return lambda records: [
        future.get().offset for future in producer.run_transaction(lambda: producer.send_records(records))
    ]


def test_read_latest_snapshot_ignores_incomplete_ones(client, topics):
    first, second, third, fourth = (encode_snapshot_records(topics, create_snapshot(offset)) for offset in range(4))
    client.get_beginning_offsets.return_value = {}
    client.read_to_end.return_value = [first, second[:1], third[:1], [], third[1:], fourth[:1]]

    assert read_latest_snapshot(client, Mock(), topics, CONFIG) == create_snapshot(2)


def test_read_latest_snapshot_of_new_group_returns_initial_state(client, topics):
    client.get_beginning_offsets.return_value = {}
    client.read_to_end.return_value = []

    snapshot = read_latest_snapshot(client, Mock(), topics, CONFIG)
    assert (snapshot.delta_offset, snapshot.model) == (0, CONFIG.initial_model)


@pytest.mark.parametrize(
    ("age", "record_count", "update_count", "is_due"),
    [
        pytest.param(6, 1000, 1000, False, id="before_min_interval"),
        pytest.param(8, 50, 49, False, id="too_few_changes"),
        pytest.param(8, 50, 50, True, id="enough_changes"),
        pytest.param(600, 0, 0, True, id="max_interval"),
        pytest.param(-600, 0, 0, True, id="previous_clock_ahead"),
    ],
)
def test_write_snapshot_if_due_follows_the_policy(
    client, topics, producer, commit_records, clock, age, record_count, update_count, is_due
):
    writer = SnapshotWriter(client, topics, "handoffs-id", POLICY, create_snapshot(10, 20, clock.seconds - age))
    writer.write_snapshot_if_due(create_replica(create_snapshot(10 + record_count, 20 + update_count)), commit_records)

    assert bool(producer.records) == is_due


def test_write_snapshot_if_due_retains_deltas_since_the_previous_one(client, topics, producer, commit_records, clock):
    writer = SnapshotWriter(client, topics, "handoffs-id", POLICY, create_snapshot(10))
    for _ in range(2):
        writer.write_snapshot_if_due(create_replica(create_snapshot(30, created_at=clock.seconds)), commit_records)

    assert producer.steps == [
        *["begin", "g-snapshots", "commit"] * 2,
        *["begin", "g-ledger", "g-ledger", "g-handoffs", "g-handoffs", "commit"],
    ]
    client.delete_records.assert_called_once_with({topics.snapshots: 100, topics.deltas: 10, ("g-handoffs", 1): 40})
