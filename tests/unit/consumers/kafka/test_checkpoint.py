import pytest
from kafka import ConsumerGroupMetadata, TopicPartition, errors

from streamnb.engine.ledger import LedgerRow
from streamnb.engine.results import ChangeSet, ModelDelta
from streamnb.models.base import ModelUpdate
from streamnb_consumers.kafka.checkpoint import Checkpoint, CommittedOffsets
from streamnb_consumers.kafka.formats import DeltaRecord, ProducerRecord, decode_delta_record, decode_ledger_row

MEMBER = ConsumerGroupMetadata("g", 1, "member")
UPDATE = (b"features", ModelUpdate("spam"), 1)


@pytest.fixture
def checkpoint(topics):
    return Checkpoint(topics, {"in": "input-id"}, previous_offsets={TopicPartition("in", 0): 5})


@pytest.fixture
def full_checkpoint(checkpoint):
    checkpoint.add_record(ProducerRecord("out", None, b"m2", b"prediction"))
    rows = {("m2", b"a"): LedgerRow("m2"), ("m2", b"b"): None, ("m3", b""): LedgerRow("m3")}
    checkpoint.add_changes(ChangeSet(rows, ModelDelta([UPDATE], 1)))
    checkpoint.store_offset("in", 0, 5)
    checkpoint.store_offset("in", 1, 8)
    return checkpoint


def test_commit_flushes_records_before_the_generation_check(full_checkpoint, producer):
    full_checkpoint.commit(producer, MEMBER)

    assert producer.steps == ["begin", *["g-ledger"] * 3, "g-deltas", "out", "flush", "send_offsets", "commit"]


def test_commit_returns_the_offsets_of_each_record_type(full_checkpoint, producer):
    assert full_checkpoint.commit(producer, MEMBER) == CommittedOffsets(
        consumer_offsets={("in", 1): 8},
        input_offsets={"input-id": {1: 8}},
        changelog_offsets={0: 101, 1: 102},
        delta_offsets=[100],
        record_offsets=[100],
    )
    assert producer.offsets == {("in", 0): 5, ("in", 1): 8}


def test_commit_after_several_change_sets_merges_them(checkpoint, producer):
    for label in ("ham", "spam"):
        checkpoint.add_changes(ChangeSet({("m2", b""): LedgerRow("m2", label=label)}, ModelDelta([UPDATE], 2), 10))
    checkpoint.store_offset("in", 0, 7)
    checkpoint.commit(producer, MEMBER)

    assert checkpoint.byte_count == 20
    assert [decode_ledger_row(value).label for value in producer.get_values("g-ledger")] == ["spam"]
    assert list(map(decode_delta_record, producer.get_values("g-deltas"))) == [
        DeltaRecord(ModelDelta([UPDATE, UPDATE], 4), {"input-id": {0: 7}})
    ]


def test_commit_without_advanced_offset_writes_no_delta(checkpoint, producer):
    checkpoint.store_offset("in", 0, 5)
    checkpoint.commit(producer, MEMBER)

    assert checkpoint.is_empty
    assert producer.records == []


def test_commit_without_offsets_is_fenced_by_a_placeholder(checkpoint, producer):
    checkpoint.add_record(ProducerRecord("g-snapshots", 0, b"1/1", b"chunk"))
    checkpoint.commit(producer, MEMBER)

    assert not checkpoint.is_empty
    assert producer.offsets == {("g-settings", 0): 1}


def test_commit_by_evicted_member_raises_before_the_transaction(full_checkpoint, producer):
    with pytest.raises(errors.CommitFailedError):
        full_checkpoint.commit(producer, ConsumerGroupMetadata("g", -1, ""))
    assert producer.steps == []


def test_commit_with_expired_record_raises_before_sending_offsets(full_checkpoint, producer):
    producer.send_error = errors.KafkaTimeoutError("expired")

    with pytest.raises(errors.KafkaTimeoutError):
        full_checkpoint.commit(producer, MEMBER)
    assert producer.steps[-1] == "flush"
