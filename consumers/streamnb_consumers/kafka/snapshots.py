"""Reads and writes a group's snapshots, and deletes the records that they replace."""

import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

from kafka import KafkaConsumer, TopicPartition

from streamnb.engine.state import SequenceCounters
from streamnb_consumers.kafka import formats
from streamnb_consumers.kafka.client import ClusterClient, assign_partitions
from streamnb_consumers.kafka.formats import GroupConfig, GroupTopics, ProducerRecord, Snapshot
from streamnb_consumers.kafka.model_replica import ModelReplica

RecordCommitter = Callable[[Iterable[ProducerRecord]], list[int]]  # writes one transaction, and returns the offsets


class SnapshotPolicy(NamedTuple):
    """A snapshot is due after `change_count` changes or the maximum interval, but never before the minimum interval."""

    change_count: int  # the delta records and model updates that a new replica would have to apply
    min_interval_seconds: float
    max_interval_seconds: float = 600


def read_latest_snapshot(
    client: ClusterClient, consumer: KafkaConsumer, topics: GroupTopics, config: GroupConfig
) -> Snapshot:
    """The latest complete snapshot, or the group's initial state if there is none. It reassigns `consumer`."""
    assign_partitions(consumer, client.get_beginning_offsets([topics.snapshots]))
    complete_chunks: list[bytes] = []
    chunks: list[bytes] = []
    for records in client.read_to_end(consumer):
        for record in records:
            key = formats.decode_snapshot_chunk_key(record.key)
            if key.number == 1:  # any incomplete snapshot before it is from a worker that failed
                chunks = []
            chunks.append(record.value)
            if key.number == key.chunk_count:
                complete_chunks = chunks
    if complete_chunks:
        return formats.decode_snapshot(complete_chunks)
    return Snapshot(0, set(), {}, SequenceCounters(0, 0, 0), config.initial_model, created_at=0.0)


def write_snapshot(commit_records: RecordCommitter, topics: GroupTopics, snapshot: Snapshot) -> int:
    """Write one chunk per transaction, so that no size exceeds the transaction timeout. Returns the first offset."""
    offsets = [commit_records([record])[0] for record in formats.encode_snapshot_records(topics, snapshot)]
    return offsets[0]


class SnapshotWriter:
    """Keeps the size of a group's topics bounded. Only the owner of shard 0 uses it."""

    def __init__(
        self,
        client: ClusterClient,
        topics: GroupTopics,
        handoffs_topic_id: str,
        policy: SnapshotPolicy,
        previous_snapshot: Snapshot,
    ) -> None:
        self._client, self._topics, self._handoffs_topic_id, self._policy = client, topics, handoffs_topic_id, policy
        self._set_previous_snapshot(previous_snapshot)

    def write_snapshot_if_due(self, replica: ModelReplica, commit_records: RecordCommitter) -> None:
        """`commit_records` must be fenced, or an evicted worker could write an older snapshot and delete the newer."""
        if not self._is_due(replica):
            return
        topics, snapshot = self._topics, replica.create_snapshot()
        first_retained_offsets = {
            topics.snapshots: write_snapshot(commit_records, topics, snapshot),
            # Deltas are retained for one more snapshot than necessary, so that slower workers can finish reading them.
            topics.deltas: self._previous_delta_offset,
        }
        for shard, offset in snapshot.input_offsets.get(self._handoffs_topic_id, {}).items():
            first_retained_offsets[TopicPartition(topics.handoffs, shard)] = offset
        self._client.delete_records(first_retained_offsets)
        # A broker cleans only the segments that a later write has closed, so even an idle shard needs one.
        commit_records(formats.encode_segment_roll_records(topics))
        self._set_previous_snapshot(snapshot)

    def _is_due(self, replica: ModelReplica) -> bool:
        age = abs(time.time() - self._previous_time)  # the previous writer's clock may be ahead
        if age < self._policy.min_interval_seconds:
            return False
        record_count = replica.delta_offset - self._previous_delta_offset
        update_count = replica.engine.counters.model_version - self._previous_model_version
        return age >= self._policy.max_interval_seconds or record_count + update_count >= self._policy.change_count

    def _set_previous_snapshot(self, snapshot: Snapshot) -> None:
        self._previous_time, self._previous_delta_offset = snapshot.created_at, snapshot.delta_offset
        self._previous_model_version = snapshot.counters.model_version
