import json
import math
from base64 import b64decode
from types import SimpleNamespace

import pytest
from kafka import ConsumerGroupMetadata, TopicPartition

from streamnb.engine.engine import Engine
from streamnb.errors import ErrorCode
from streamnb.models.base import MAX_CLASSES
from streamnb.models.registry import create_model
from streamnb_consumers.kafka.checkpoint import Checkpoint
from streamnb_consumers.kafka.formats import decode_handoff
from streamnb_consumers.kafka.processor import RecordProcessor

ALL_SHARDS = {0, 1}


def create_message(message_id, label="spam", feature_count=1):
    return {"id": message_id, "features": {f"f{index}": 1 for index in range(feature_count)}, "label": label}


def create_records(values, topic="in"):
    values = [json.dumps(value).encode() if isinstance(value, dict) else value for value in values]
    return [
        SimpleNamespace(
            topic=topic, partition=0, offset=offset, value=value, serialized_value_size=len(value or b""), timestamp=0
        )
        for offset, value in enumerate(values)
    ]


@pytest.fixture
def engine():
    return Engine(create_model("multinomial", {}), track_changes=True)


@pytest.fixture
def create_processor(engine, topics):
    def create_with_records(records, **options):
        processor = RecordProcessor(
            engine, topics, "out", **{"explain": False, "max_batch_seconds": math.inf} | options
        )
        processor.add_records(records)
        return processor

    return create_with_records


@pytest.fixture
def checkpoint(topics):
    return Checkpoint(topics, {"in": "input-id", "g-handoffs": "handoffs-id"}, {})


@pytest.fixture
def commit_batch(checkpoint, producer):
    def process_and_commit(processor, active_shards=ALL_SHARDS):
        processor.process_records(checkpoint, active_shards)
        checkpoint.commit(producer, ConsumerGroupMetadata("g", 1, "member"))
        return checkpoint.stats

    return process_and_commit


def test_process_records_applies_active_shards_and_repartitions_others(
    create_processor, commit_batch, engine, producer
):
    stats = commit_batch(create_processor(create_records([create_message("m3"), create_message("m2", "ham")])), {0})

    (handoff,) = map(decode_handoff, producer.get_values("g-handoffs"))
    assert (handoff.location, handoff.event.message_id, handoff.event.predicted_label) == ("in/0/1", "m2", "spam")
    assert [row.message_id for row in engine.ledger] == ["m3"]
    assert [json.loads(value)["id"] for value in producer.get_values("out")] == ["m3", "m2"]
    assert (stats.event_count, stats.handoff_count, len(stats.input_timestamps_ms)) == (2, 1, 2)


def test_process_records_applies_handoff_without_predicting(create_processor, commit_batch, engine, producer):
    engine.process(create_message("first"))
    commit_batch(create_processor(create_records([create_message("m2")])), ())
    handoffs = create_records([None, *producer.get_values("g-handoffs")], "g-handoffs")
    stats = commit_batch(create_processor(handoffs), ())

    assert engine.ledger.get_latest_row("m2").label == "spam"
    assert (stats.event_count, len(stats.input_timestamps_ms), stats.correct_predictions) == (1, 1, [True])
    assert producer.offsets["g-handoffs", 0] == 2


def test_process_records_with_invalid_records_keeps_input_order(create_processor, commit_batch, producer):
    stats = commit_batch(create_processor(create_records([b"{", create_message("a"), None, create_message("b")])))

    assert [record.key for record in producer.records if record.topic in ("out", "g-rejects")] == [
        *(b"in/0/0", b"a", b"in/0/2", b"b")
    ]
    assert stats.reject_locations == {ErrorCode.INVALID_JSON: ["in/0/0"], ErrorCode.TOMBSTONE: ["in/0/2"]}
    assert producer.offsets == {("in", 0): 4}


def test_process_records_beyond_class_limit_rejects_without_prediction(create_processor, commit_batch, producer):
    messages = [create_message(index, f"class{index}") for index in range(MAX_CLASSES + 1)]
    stats = commit_batch(create_processor(create_records(messages)))

    (reject,) = map(json.loads, producer.get_values("g-rejects"))
    assert json.loads(b64decode(reject["bytes_base64"])) == messages[-1]
    assert list(stats.reject_locations) == [ErrorCode.CLASS_LIMIT]
    assert len(producer.get_values("out")) == MAX_CLASSES


def test_process_records_past_the_deadline_still_processes_one(create_processor, commit_batch, producer):
    processor = create_processor(create_records([create_message("a"), create_message("b")]), max_batch_seconds=-1)
    commit_batch(processor)
    assert (producer.offsets, processor.is_empty) == ({("in", 0): 1}, False)
    commit_batch(processor)
    assert (producer.offsets, processor.is_empty) == ({("in", 0): 2}, True)


@pytest.mark.parametrize(
    ("values", "active_shards"),
    [
        pytest.param([create_message(index, None, 100) for index in range(5)], ALL_SHARDS, id="rows"),
        pytest.param([create_message(index, None, 100) for index in range(5)], (), id="handoffs"),
        pytest.param([b"x" * 1000] * 5, ALL_SHARDS, id="rejects"),
        pytest.param([{"id": f"stored{index}", "label": "ham"} for index in range(5)], ALL_SHARDS, id="labels"),
    ],
)
def test_process_records_at_the_byte_limit_stops(
    create_processor, commit_batch, engine, producer, values, active_shards
):
    for index in range(5):  # a short label for one of these writes its features twice: in the row and in the delta
        engine.process(create_message(f"stored{index}", None, 50))
    commit_batch(create_processor(create_records(values), max_batch_bytes=2000), active_shards)

    assert producer.offsets == {("in", 0): 2}


def test_process_records_with_explain_adds_evidence(create_processor, commit_batch, producer):
    messages = [create_message("a", "ham", 1), b"{", create_message("b", "spam", 2), create_message("c", None, 2)]
    commit_batch(create_processor(create_records(messages), explain=True))

    assert {item["feature"] for item in json.loads(producer.get_values("out")[-1])["evidence"]} == {"f0", "f1"}


@pytest.mark.parametrize(
    ("stored_offset", "actual_offset", "reason"),
    [pytest.param(2, 7, "deleted before", id="deleted"), pytest.param(7, 2, "lost by the cluster", id="truncated")],
)
def test_report_lost_offsets_rejects_the_range(
    create_processor, commit_batch, checkpoint, producer, stored_offset, actual_offset, reason
):
    processor = create_processor([])
    processor.report_lost_offsets(checkpoint, TopicPartition("in", 0), stored_offset, actual_offset)

    assert commit_batch(processor).lost_offset_count == 5
    (reject,) = map(json.loads, producer.get_values("g-rejects"))
    assert reject["place"] == "in/0/2-6"
    assert reason in reject["reason"]
