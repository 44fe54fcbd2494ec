from types import SimpleNamespace
from unittest.mock import create_autospec

import pytest
from kafka import ConsumerGroupMetadata, TopicPartition, errors

from streamnb_consumers.kafka.consumer import ConsumerEvent, SeekResult
from streamnb_consumers.kafka.deadline import PROGRESS_TIMEOUT_SECONDS, StopRequested
from streamnb_consumers.kafka.formats import ProducerRecord
from streamnb_consumers.kafka.ledger_changelog import LedgerChangelog
from streamnb_consumers.kafka.model_replica import ModelReplica
from streamnb_consumers.kafka.processor import RecordProcessor
from streamnb_consumers.kafka.snapshots import SnapshotWriter
from streamnb_consumers.kafka.task import IDLE_COMMIT_INTERVAL_SECONDS, StreamTask, TaskState
from streamnb_consumers.monitoring import WorkerMetrics

INPUT, OTHER_INPUT = TopicPartition("in", 0), TopicPartition("in", 1)
SHARD_0, SHARD_1 = TopicPartition("g-handoffs", 0), TopicPartition("g-handoffs", 1)
HANDOFFS_END_OFFSET = 10


class FakeConsumer:
    def __init__(self):
        self.topic_ids = {"in": "input-id", "g-handoffs": "handoffs-id"}
        self.group_metadata = ConsumerGroupMetadata("g", 1, "member")
        self.partitions, self.resumed_partitions = set(), set()
        self.positions, self.stored_offsets, self.events = {}, {}, []
        self.poll_count = 0

    @property
    def has_pending_event(self):
        return bool(self.events)

    def poll_records(self, timeout_seconds):
        self.poll_count += 1
        events, self.events = self.events, []
        return ["record"], events

    def seek_partitions(self, input_offsets):
        return [
            SeekResult(partition, self.stored_offsets.get(partition), offset)
            for partition, offset in self.positions.items()
        ]

    def pause_all_except(self, partitions):
        self.resumed_partitions = set(partitions)

    def get_positions(self):
        return dict(self.positions)

    def compute_lag(self, offsets):
        return {partition: self.positions[partition] - offsets[partition] for partition in self.partitions}


class TaskDriver:
    """A task with fake collaborators. Restoring the ledger takes two steps, and each shard has unread handoffs."""

    def __init__(self, client, topics, producer):
        self.consumer, self.metrics, self.restoration_log = FakeConsumer(), WorkerMetrics(), []
        self.replica, self.changelog, self.processor, self.snapshot_writer = (
            create_autospec(collaborator, instance=True)
            for collaborator in (ModelReplica, LedgerChangelog, RecordProcessor, SnapshotWriter)
        )
        self.replica.configure_mock(input_offsets={}, lag=0)
        self.replica.engine = SimpleNamespace(counters=SimpleNamespace(model_version=0))
        self.processor.is_empty = True
        self.changelog.restore_shards.side_effect = self._restore_shards
        client.get_end_offsets.side_effect = lambda partitions: dict.fromkeys(partitions, HANDOFFS_END_OFFSET)
        self.task = StreamTask(
            client=client,
            topics=topics,
            consumer=self.consumer,
            producer=producer,
            replica=self.replica,
            changelog=self.changelog,
            processor=self.processor,
            snapshot_writer=self.snapshot_writer,
            metrics=self.metrics,
        )

    @property
    def active_shards(self):
        return self.processor.process_records.call_args.args[1]

    def run_iteration(self, *events):
        self.consumer.events += events
        self.task.run_iteration()
        return self.task.state

    def assign_partitions(self, *partitions):
        self.consumer.partitions, self.consumer.positions = set(partitions), dict.fromkeys(partitions, 0)
        return self.run_iteration(ConsumerEvent.PARTITIONS_REVOKED, ConsumerEvent.PARTITIONS_ASSIGNED)

    def advance_to(self, state):
        for _ in range(5):
            if self.task.state is state:
                return
            if self.task.state is TaskState.DRAINING_HANDOFFS:
                self.consumer.positions.update(dict.fromkeys(self.consumer.resumed_partitions, HANDOFFS_END_OFFSET))
            self.run_iteration()
        pytest.fail(f"expected {state}, got {self.task.state}")

    def _restore_shards(self, shards):
        try:
            for _ in range(2):
                self.restoration_log.append("step")
                yield
        finally:
            self.restoration_log.append("closed")


@pytest.fixture
def driver(client, topics, producer, clock):
    return TaskDriver(client, topics, producer)


def test_task_while_joining_only_polls(driver, producer):
    assert driver.run_iteration() is TaskState.JOINING
    assert driver.processor.mock_calls == driver.replica.mock_calls == producer.steps == []


def test_task_joining_past_the_deadline_raises(driver, clock):
    clock.seconds += PROGRESS_TIMEOUT_SECONDS + 1
    with pytest.raises(errors.KafkaTimeoutError, match="rebalance of group 'g' did not finish in 60 s"):
        driver.run_iteration(ConsumerEvent.PARTITIONS_REVOKED)


def test_task_joining_on_shutdown_raises(driver, stop_event):
    stop_event.set()
    with pytest.raises(StopRequested):
        driver.run_iteration()


def test_task_after_assignment_restores_then_drains_then_runs(driver):
    def get_status():
        is_restored = driver.changelog.mark_committed.call_args.kwargs["is_restored"]
        return driver.consumer.resumed_partitions, driver.active_shards, is_restored

    assert driver.assign_partitions(INPUT, SHARD_1) is TaskState.RESTORING_LEDGER
    driver.replica.catch_up.assert_called_once()
    driver.changelog.restore_shards.assert_called_once_with({1})
    assert get_status() == ({INPUT}, set(), False)

    driver.advance_to(TaskState.DRAINING_HANDOFFS)
    driver.consumer.positions[SHARD_1] = HANDOFFS_END_OFFSET - 1
    driver.processor.process_records.side_effect = lambda checkpoint, _: checkpoint.store_offset(*INPUT, 1)
    assert driver.run_iteration() is TaskState.DRAINING_HANDOFFS
    assert get_status() == ({SHARD_1}, set(), True)

    driver.consumer.positions[SHARD_1] = HANDOFFS_END_OFFSET
    assert driver.run_iteration() is TaskState.RUNNING
    assert get_status() == ({INPUT, SHARD_1}, {1}, True)


@pytest.mark.parametrize(
    ("partitions", "expected"),
    [
        pytest.param([INPUT, SHARD_0, SHARD_1], set(), id="sole_reader_of_one_partition"),
        pytest.param([INPUT, OTHER_INPUT, SHARD_0, SHARD_1], {INPUT, OTHER_INPUT}, id="two_partitions"),
        pytest.param([INPUT, SHARD_0, TopicPartition("g-handoffs", 2)], {INPUT}, id="partition_beyond_shard_count"),
    ],
)
def test_task_restoring_ledger_reads_input_unless_sole_reader(driver, partitions, expected):
    driver.assign_partitions(*partitions)
    assert driver.consumer.resumed_partitions == expected


def test_task_with_unprocessed_records_neither_polls_nor_advances_nor_stores_positions(driver, producer, clock):
    driver.assign_partitions(INPUT, SHARD_1)
    driver.advance_to(TaskState.DRAINING_HANDOFFS)
    poll_count = driver.consumer.poll_count
    driver.consumer.positions[SHARD_1] = HANDOFFS_END_OFFSET
    driver.processor.is_empty = False
    clock.seconds += IDLE_COMMIT_INTERVAL_SECONDS + 1

    assert driver.run_iteration() is TaskState.DRAINING_HANDOFFS
    assert driver.consumer.poll_count == poll_count
    assert SHARD_1 not in producer.offsets


@pytest.mark.parametrize("state", [TaskState.RESTORING_LEDGER, TaskState.DRAINING_HANDOFFS, TaskState.RUNNING], ids=str)
@pytest.mark.parametrize(
    ("event", "expected_state", "catch_up_count"),
    [
        pytest.param(ConsumerEvent.PARTITIONS_REVOKED, TaskState.JOINING, 1, id="revoked"),
        pytest.param(ConsumerEvent.PARTITIONS_ASSIGNED, TaskState.RESTORING_LEDGER, 2, id="assigned"),
        pytest.param(ConsumerEvent.OFFSET_OUT_OF_RANGE, TaskState.RESTORING_LEDGER, 2, id="out_of_range"),
    ],
)
def test_task_on_consumer_event_discards_records(driver, clock, state, event, expected_state, catch_up_count):
    driver.assign_partitions(INPUT, SHARD_0)
    driver.advance_to(state)
    driver.processor.add_records.reset_mock()
    clock.seconds += PROGRESS_TIMEOUT_SECONDS + 1  # the join deadline starts at the revocation

    assert driver.run_iteration(event) is expected_state
    assert driver.replica.catch_up.call_count == catch_up_count
    driver.processor.add_records.assert_not_called()


def test_task_joining_on_offset_out_of_range_keeps_joining(driver):
    assert driver.run_iteration(ConsumerEvent.OFFSET_OUT_OF_RANGE) is TaskState.JOINING


def test_task_reassigned_during_restoration_closes_it_without_another_step(driver):
    driver.assign_partitions(INPUT, SHARD_0)
    driver.run_iteration()
    driver.assign_partitions(INPUT, SHARD_1)

    assert driver.restoration_log == ["step", "closed"]


def test_task_after_assignment_reports_lost_offsets_and_stores_new_positions(driver):
    driver.consumer.stored_offsets = {INPUT: 3, SHARD_0: 0}
    driver.assign_partitions(INPUT, OTHER_INPUT, SHARD_0)

    assert [call.args[1:] for call in driver.processor.report_lost_offsets.mock_calls] == [(INPUT, 3, 0)]
    driver.replica.mark_committed.assert_called_once_with([100], {"input-id": {0: 0, 1: 0}})


def test_task_while_idle_commits_once_per_interval(driver, producer, clock):
    driver.assign_partitions(INPUT, SHARD_1)
    driver.advance_to(TaskState.RUNNING)
    assert producer.steps.count("commit") == 1
    clock.seconds += IDLE_COMMIT_INTERVAL_SECONDS + 1
    driver.run_iteration()
    driver.run_iteration()

    assert producer.steps.count("commit") == 2
    assert producer.offsets == driver.consumer.positions


def test_task_when_commit_fails_marks_nothing_committed(driver, producer):
    producer.send_error = errors.KafkaTimeoutError("expired")

    with pytest.raises(errors.KafkaTimeoutError):
        driver.assign_partitions(INPUT, SHARD_0)
    driver.replica.mark_committed.assert_not_called()
    driver.changelog.mark_committed.assert_not_called()
    assert driver.metrics.get_health_error() == "starting"


@pytest.mark.parametrize(("shard", "expected_count"), [(SHARD_0, 1), (SHARD_1, 0)], ids=["shard_0", "shard_1"])
def test_task_writes_fenced_snapshots_only_while_running_shard_0(driver, producer, shard, expected_count):
    chunk = ProducerRecord("g-snapshots", 0, b"1/1", b"chunk")
    driver.snapshot_writer.write_snapshot_if_due.side_effect = lambda _, commit_records: commit_records([chunk])
    driver.assign_partitions(INPUT, shard)
    driver.advance_to(TaskState.RUNNING)

    assert producer.records.count(chunk) == expected_count
    assert producer.steps[-2:] == ["send_offsets", "commit"]
