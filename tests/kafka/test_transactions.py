"""A fault at each step of a commit loses and duplicates nothing."""

import sys
import time
from contextlib import closing
from itertools import count

import pytest
from kafka import ConsumerGroupMetadata, KafkaProducer, errors
from kafka.producer.record_accumulator import RecordAccumulator

from dev.client import wait_until
from streamnb_consumers.kafka.checkpoint import Checkpoint
from streamnb_consumers.kafka.formats import GroupTopics, ProducerRecord
from streamnb_consumers.kafka.producer import TransactionalProducer
from tests.support.events import generate_events

COMMIT_STEPS = ["begin_transaction", "send", "flush", "send_offsets_to_transaction", "commit_transaction"]
EVENTS = list(generate_events(seed=4, count=200))
SHORT_SESSION_TIMEOUT = 3
# A worker that sends itself a signal, once, after a step of a transaction that has predictions.
FAULT_INJECTION_SCRIPT = """
import signal, sys
from kafka import KafkaProducer
from streamnb_consumers.cli.main import main

send, topics = KafkaProducer.send, set()
KafkaProducer.send = lambda self, topic, *rest, **options: topics.add(topic) or send(self, topic, *rest, **options)
run_step = KafkaProducer.{step}

def run_step_then_signal(*arguments, **options):
    result = run_step(*arguments, **options)
    if any(topic.endswith(".out") for topic in topics):
        KafkaProducer.{step} = run_step
        print("fault injected", file=sys.stderr, flush=True)
        signal.raise_signal(signal.{signal_name})
    return result

KafkaProducer.{step} = run_step_then_signal
main()
"""


@pytest.fixture
def group_with_input(group):
    group.create_input()
    group.send_input(EVENTS)
    return group


def inject_error_once(monkeypatch, step, is_armed):
    """Make a worker's producer method take effect and then raise, the first time that `is_armed()` is true."""
    run_step, armed_calls = getattr(KafkaProducer, step), count()

    def run_step_then_raise(producer, *arguments, **options):
        result = run_step(producer, *arguments, **options)
        if producer.config["transactional_id"] and is_armed() and next(armed_calls) == 0:
            raise errors.KafkaConnectionError("the response was lost")
        return result

    monkeypatch.setattr(KafkaProducer, step, run_step_then_raise)


def start_faulty_worker(group, signal_name, step):
    group.session_timeout = SHORT_SESSION_TIMEOUT
    script = FAULT_INJECTION_SCRIPT.format(signal_name=signal_name, step=step)
    worker = group.start_worker_process(command=[sys.executable, "-c", script])
    wait_until(lambda: "fault injected" in worker.stderr_text, "the worker has reached the step")
    return worker


@pytest.mark.parametrize("step", COMMIT_STEPS)
def test_commit_step_that_raises_violates_no_invariant(group, monkeypatch, step):
    commit, prediction_counts = Checkpoint.commit, [0]

    def count_predictions_then_commit(checkpoint, *arguments):
        prediction_counts.append(len(checkpoint.stats.input_timestamps_ms))
        return commit(checkpoint, *arguments)

    group.create_input()
    group.send_input(EVENTS[:100])
    with group.run_worker_thread() as metrics:
        group.drain_input()
        monkeypatch.setattr(Checkpoint, "commit", count_predictions_then_commit)
        inject_error_once(monkeypatch, step, lambda: prediction_counts[-1])
        group.send_input(EVENTS[100:])
        wait_until(lambda: metrics.totals["recoveries"], "the step has failed")
        group.drain_input()
        assert group.find_invariant_violations(EVENTS) == []


def test_commit_with_expired_record_fails_and_violates_no_invariant(group, monkeypatch):
    append, output_appends = RecordAccumulator.append, count()

    def append_then_expire(accumulator, partition, *arguments, **options):
        result = append(accumulator, partition, *arguments, **options)
        if partition.topic == group.output_topic and next(output_appends) == 0:
            accumulator._batches[partition][-1].created -= 3600
            accumulator.muted.add(partition)
        return result

    group.session_timeout = SHORT_SESSION_TIMEOUT
    group.create_input()
    with group.run_worker_thread() as metrics:
        monkeypatch.setattr(RecordAccumulator, "append", append_then_expire)
        group.send_input(EVENTS)
        group.drain_input()
        assert group.find_invariant_violations(EVENTS) == []
    assert metrics.totals["recoveries"]


def test_commit_that_never_returns_times_out(group_with_input, monkeypatch):
    commit_transaction, calls = KafkaProducer.commit_transaction, count()
    monkeypatch.setattr(
        KafkaProducer,
        "commit_transaction",
        lambda producer: commit_transaction(producer) if next(calls) else time.sleep(600),
    )
    group_with_input.session_timeout = SHORT_SESSION_TIMEOUT

    assert group_with_input.run_until_drained()["recoveries"]
    assert group_with_input.find_invariant_violations(EVENTS) == []


@pytest.mark.parametrize("step", COMMIT_STEPS[2:])
def test_worker_killed_after_commit_step_violates_no_invariant(group_with_input, step):
    start_faulty_worker(group_with_input, "SIGKILL", step)
    group_with_input.run_until_drained()

    assert group_with_input.find_invariant_violations(EVENTS) == []


@pytest.mark.parametrize("step", COMMIT_STEPS[1:4])
def test_worker_resumed_after_eviction_commits_nothing_stale(group_with_input, step):
    worker = start_faulty_worker(group_with_input, "SIGSTOP", step)
    group_with_input.run_until_drained()
    worker.resume_process()
    wait_until(lambda: "working on" in worker.stderr_text.partition("restoring from Kafka")[2], "it has rejoined")
    group_with_input.drain_input()

    assert group_with_input.find_invariant_violations(EVENTS) == []


@pytest.mark.parametrize(
    ("generation", "member_id", "has_offset"),
    [(-1, "", True), (1, "evicted", True), (1, "evicted", False)],
    ids=["no_generation", "evicted", "evicted_without_offset"],
)
def test_commit_by_non_member_raises(group_with_input, generation, member_id, has_offset):
    group = group_with_input
    checkpoint = Checkpoint(GroupTopics(group.name, 12), {group.input_topic: "topic-id"}, {})
    checkpoint.add_record(ProducerRecord(group.output_topic, 0, b"m0", b'{"id": "m0"}'))
    if has_offset:
        checkpoint.store_offset(group.input_topic, 0, 0)
    with group.run_worker_thread():
        with (
            closing(TransactionalProducer(group.connection, f"{group.name}-stale", 3)) as producer,
            pytest.raises(errors.CommitFailedError),
        ):
            checkpoint.commit(producer, ConsumerGroupMetadata(group.name, generation, member_id))
        group.drain_input()
        assert group.find_invariant_violations(EVENTS) == []
