"""The state machine that takes a worker from each partition assignment to normal processing."""

import logging
import math
import time
from collections.abc import Generator, Iterable
from enum import Enum, auto

from kafka import TopicPartition

from streamnb_consumers.kafka.checkpoint import Checkpoint, CommittedOffsets
from streamnb_consumers.kafka.client import CATCH_UP_POLL_SECONDS, ClusterClient
from streamnb_consumers.kafka.consumer import ConsumerEvent, GroupConsumer
from streamnb_consumers.kafka.formats import GroupTopics, ProducerRecord
from streamnb_consumers.kafka.ledger_changelog import LedgerChangelog
from streamnb_consumers.kafka.model_replica import ModelReplica
from streamnb_consumers.kafka.processor import RecordProcessor
from streamnb_consumers.kafka.producer import TransactionalProducer
from streamnb_consumers.kafka.snapshots import SnapshotWriter
from streamnb_consumers.monitoring import WorkerMetrics

IDLE_COMMIT_INTERVAL_SECONDS = 2  # an idle worker commits too, so that its health reflects the broker's
_SNAPSHOT_SHARD = 0  # its owner writes the snapshots
_FINISHED = object()
_logger = logging.getLogger("streamnb")


class TaskState(Enum):
    """The states in order. From any of them, a revocation leads to JOINING and an invalid offset to RESTORING_MODEL."""

    JOINING = auto()  # waits for an assignment, and commits nothing
    RESTORING_MODEL = auto()  # reads the deltas to their end, and seeks to the stored input offsets
    RESTORING_LEDGER = auto()  # restores its shards between batches, and repartitions every event
    DRAINING_HANDOFFS = auto()  # applies the existing handoffs, which an event applied directly would overtake
    RUNNING = auto()  # applies the events of its own shards directly


_POLL_TIMEOUT_SECONDS = {
    TaskState.JOINING: 0.2,
    TaskState.RESTORING_LEDGER: 0,
    TaskState.DRAINING_HANDOFFS: CATCH_UP_POLL_SECONDS,
    TaskState.RUNNING: 0.1,
}


class StreamTask:
    """Polls, processes and commits. After any error its state is invalid, and it must be closed and rebuilt."""

    def __init__(
        self,
        *,
        client: ClusterClient,
        topics: GroupTopics,
        consumer: GroupConsumer,
        producer: TransactionalProducer,
        replica: ModelReplica,
        changelog: LedgerChangelog,
        processor: RecordProcessor,
        snapshot_writer: SnapshotWriter,
        metrics: WorkerMetrics,
    ) -> None:
        self._client, self._topics, self._consumer, self._producer = client, topics, consumer, producer
        self._replica, self._changelog, self._processor = replica, changelog, processor
        self._snapshot_writer, self._metrics = snapshot_writer, metrics
        self.state = TaskState.JOINING
        self._join_deadline = client.create_deadline()
        self._input_partitions: set[TopicPartition] = set()
        self._handoff_partitions: set[TopicPartition] = set()
        self._restoration: Generator[None] | None = None
        self._handoff_end_offsets: dict[TopicPartition, int] = {}
        self._committed_offsets: dict[TopicPartition, int] = {}
        self._committed_at = self._positions_stored_at = self._assigned_at = -math.inf

    def close(self) -> None:
        """Stop any restoration in progress, and release its consumer."""
        if self._restoration:
            self._restoration.close()

    def run_iteration(self) -> None:
        """Process and commit at most one batch. The state changes only when no polled record is uncommitted."""
        if self._processor.is_empty:
            if not self._consumer.has_pending_event:
                self._advance_restoration()
            self._poll_input()
        if self.state is TaskState.JOINING:
            # Nothing else may run between polls: the client restarts a join that completes outside a poll.
            cause = f"rebalance of group {self._topics.group!r} did not finish"
            self._join_deadline.check_deadline(cause, "check its coordinator")
            return
        checkpoint = self._restore_model() if self.state is TaskState.RESTORING_MODEL else self._create_checkpoint()
        self._replica.poll_deltas()
        active_shards = self._owned_shards if self.state is TaskState.RUNNING else set()
        self._processor.process_records(checkpoint, active_shards)
        self._commit_batch(checkpoint)
        if _SNAPSHOT_SHARD in active_shards:
            self._snapshot_writer.write_snapshot_if_due(self._replica, self._commit_records)

    @property
    def _owned_shards(self) -> set[int]:
        return {partition.partition for partition in self._handoff_partitions}

    # Transitions

    def _poll_input(self) -> None:
        records, events = self._consumer.poll_records(_POLL_TIMEOUT_SECONDS[self.state])
        for event in events:
            if event is ConsumerEvent.PARTITIONS_REVOKED:
                if self.state is not TaskState.JOINING:
                    self._join_deadline.reset_deadline()
                self.state = TaskState.JOINING
            elif event is ConsumerEvent.PARTITIONS_ASSIGNED or self.state is not TaskState.JOINING:
                self.state = TaskState.RESTORING_MODEL
        if self.state not in (TaskState.JOINING, TaskState.RESTORING_MODEL):  # both end with a seek
            self._processor.add_records(records)

    def _restore_model(self) -> Checkpoint:
        """Resume each partition where its last owner stopped. The checkpoint reports offsets that no longer exist."""
        self.close()
        self._consumer.pause_all_except(())
        # This reads the input offsets, and the update of every row that this worker may have to unlearn.
        self._replica.catch_up()
        seek_results = self._consumer.seek_partitions(self._replica.input_offsets)
        self._committed_offsets = {partition: actual for partition, stored, actual in seek_results if stored == actual}
        self._positions_stored_at = -math.inf  # the first commit stores the other partitions' offsets
        checkpoint = self._create_checkpoint()
        for partition, stored_offset, actual_offset in seek_results:
            if stored_offset is not None and stored_offset != actual_offset:
                self._processor.report_lost_offsets(checkpoint, partition, stored_offset, actual_offset)
        self._start_restoring_ledger()
        return checkpoint

    def _start_restoring_ledger(self) -> None:
        partitions, topics = self._consumer.partitions, self._topics
        self._input_partitions = {partition for partition in partitions if partition.topic != topics.handoffs}
        self._handoff_partitions = {
            partition for partition in partitions - self._input_partitions if partition.partition < topics.shard_count
        }
        # Predictions need no ledger, so they continue during the restoration. Only the sole reader of one partition
        # waits, because it must learn from each event before it predicts the next, as replay does.
        is_sole_reader = len(self._input_partitions) == 1 and len(self._handoff_partitions) == topics.shard_count
        self._consumer.pause_all_except(() if is_sole_reader else self._input_partitions)
        self._restoration = self._changelog.restore_shards(self._owned_shards)
        self._assigned_at = time.monotonic()
        self.state = TaskState.RESTORING_LEDGER

    def _advance_restoration(self) -> None:
        """Take one short step towards RUNNING."""
        if self.state is TaskState.RESTORING_LEDGER:
            assert self._restoration
            if next(self._restoration, _FINISHED) is _FINISHED:
                self._start_draining_handoffs()
        if self.state is TaskState.DRAINING_HANDOFFS:
            positions = self._consumer.get_positions()
            if all(positions[partition] >= offset for partition, offset in self._handoff_end_offsets.items()):
                self._start_running()

    def _start_draining_handoffs(self) -> None:
        self._consumer.pause_all_except(self._handoff_partitions)
        self._handoff_end_offsets = self._client.get_end_offsets(self._handoff_partitions)
        self.state = TaskState.DRAINING_HANDOFFS

    def _start_running(self) -> None:
        self._consumer.pause_all_except(self._consumer.partitions)
        self.state = TaskState.RUNNING
        _logger.info(
            "working on %d input partitions and %d of %d shards, restored in %.1f s",
            len(self._input_partitions),
            len(self._handoff_partitions),
            self._topics.shard_count,
            time.monotonic() - self._assigned_at,
        )

    # Commits

    def _create_checkpoint(self) -> Checkpoint:
        return Checkpoint(self._topics, self._consumer.topic_ids, self._committed_offsets)

    def _commit_batch(self, checkpoint: Checkpoint) -> None:
        now = time.monotonic()
        # Positions also advance past transaction markers and no-op records, and are valid once all polled records
        # are processed.
        if self._processor.is_empty and now - self._positions_stored_at > IDLE_COMMIT_INTERVAL_SECONDS:
            for (topic, partition), offset in self._consumer.get_positions().items():
                checkpoint.store_offset(topic, partition, offset)
            self._positions_stored_at = now
        if not checkpoint.is_empty or now - self._committed_at >= IDLE_COMMIT_INTERVAL_SECONDS:
            self._commit_checkpoint(checkpoint)

    def _commit_records(self, records: Iterable[ProducerRecord]) -> list[int]:
        checkpoint = self._create_checkpoint()
        for record in records:
            checkpoint.add_record(record)
        return self._commit_checkpoint(checkpoint).record_offsets

    def _commit_checkpoint(self, checkpoint: Checkpoint) -> CommittedOffsets:
        offsets = checkpoint.commit(self._producer, self._consumer.group_metadata)
        self._committed_at = time.monotonic()
        self._committed_offsets.update(offsets.consumer_offsets)
        self._replica.mark_committed(offsets.delta_offsets, offsets.input_offsets)
        is_restored = self.state in (TaskState.DRAINING_HANDOFFS, TaskState.RUNNING)
        self._changelog.mark_committed(offsets.changelog_offsets, is_restored=is_restored)
        self._metrics.record_commit(checkpoint.stats, self._replica.engine.counters.model_version)
        self._metrics.set_lag(self._consumer.compute_lag(self._committed_offsets), self._replica.lag)
        return offsets
