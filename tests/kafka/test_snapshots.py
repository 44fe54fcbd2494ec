"""Snapshots keep the state in Kafka bounded."""

import random
from contextlib import closing

from dev.client import wait_until
from streamnb_consumers.kafka.snapshots import SnapshotPolicy
from tests.support.events import generate_events


def test_snapshots_replace_deltas_and_handoffs_and_restore_a_new_worker(group):
    events = list(generate_events(seed=9, count=300))
    group.snapshot_policy = SnapshotPolicy(50_000, min_interval_seconds=1, max_interval_seconds=1)

    def wait_until_records_deleted(topic):
        end_offset = group.get_end_offsets(topic)[topic, 0]
        wait_until(lambda: group.get_beginning_offset(topic) >= end_offset, f"the records of {topic} are deleted")

    group.create_input(2)
    with group.run_worker_thread(shard_count=2), group.run_worker_thread():
        for partition, batch in enumerate([events[:100], events[100:200]]):
            group.send_input(batch, partition)
            group.drain_input()
        wait_until_records_deleted(group.get_topic("handoffs"))
        wait_until_records_deleted(group.get_topic("deltas"))
    assert group.get_beginning_offset(group.get_topic("snapshots")) > 0
    group.send_input(events[200:], partition=0)
    group.run_until_drained()

    assert group.find_invariant_violations(events) == []


def test_snapshot_larger_than_a_record_is_split_and_incomplete_one_is_ignored(group):
    rng = random.Random(0)
    events = [
        {"id": label, "features": {f"{label}{index}": rng.random() for index in range(25_000)}, "label": label}
        for label in "abcdefgh"
    ]
    topic = group.get_topic("snapshots")
    group.create_input()
    group.send_input(events)
    group.run_until_drained("multinomial")
    end_offset = group.get_end_offsets(topic)[topic, 0]
    group.snapshot_policy = SnapshotPolicy(1, min_interval_seconds=1)
    with group.run_worker_thread():
        wait_until(lambda: group.get_beginning_offset(topic) >= end_offset, "the first snapshot is replaced")
    assert len(group.read_records(topic)) > 1
    with closing(group.connection.create_producer()) as producer:
        producer.send(topic, b"the first chunk", b"1/2")

    assert group.find_invariant_violations(events, "multinomial") == []
