"""One worker predicts as replay does, and no record blocks it."""

import base64
import json
import random
from contextlib import closing

import pytest
from kafka import TopicPartition

import streamnb
from streamnb.engine.engine import Engine
from streamnb.models.registry import MODELS, create_model
from streamnb_consumers import pipeline
from tests.support.assertions import assert_close
from tests.support.events import generate_events

MESSAGE = {"id": "valid", "subject": "lunch", "body": "at noon", "label": "ham"}
LARGE_MESSAGE_BYTES = 2**23


def test_worker_on_sample_log_across_a_restart_matches_replay(group, run_command, sample_log, tmp_path):
    lines = sample_log.read_text().splitlines(keepends=True)
    for index, batch in enumerate([lines[: len(lines) // 2], lines[len(lines) // 2 :]]):
        arguments = [*group.server_arguments, "--topic", group.input_topic]
        assert run_command("publish", "-", *arguments, input="".join(batch)).returncode == 0
        worker = group.start_worker_process("--explain", "--state-dir", tmp_path / f"empty{index}")
        worker.wait_until_running()
        group.drain_input()
        assert worker.stop_gracefully() == 0
        assert f"stopped after {len(batch)} events" in worker.stderr_text

    records = group.read_records(group.output_topic)
    expected_lines = run_command("replay", sample_log, "--explain").stdout.splitlines()
    assert [record.value.decode() for record in records] == expected_lines
    assert all(record.key.decode() == json.loads(record.value)["id"] for record in records)


@pytest.mark.parametrize("model", MODELS)
def test_worker_with_evictions_across_a_restart_matches_replay(group, model):
    events, windows = list(generate_events(seed=1, count=600)), {"window": 120, "waiting_window": 60}
    engine = Engine(create_model(model, {}), **windows)
    expected = [prediction for event in events if (prediction := engine.process(event))]
    group.create_input()
    for batch in (events[:300], events[300:]):
        group.send_input(batch)
        group.run_until_drained(model, shard_count=3, **windows)

    assert_close(group.read_predictions(), expected)


def test_inspect_on_running_group_saves_a_loadable_model(group, run_command, tmp_path):
    group.create_input()
    group.send_input([*generate_events(seed=2, count=100), {"id": "last", "body": "word1 word400"}])
    with group.run_worker_thread():
        group.drain_input()
        result = run_command("inspect", *group.server_arguments, "--group", group.name, "--save", tmp_path / "model")

    assert result.returncode == 0, result.stderr
    probabilities = streamnb.load(tmp_path / "model").predict_proba_one({"body": "word1 word400"})
    assert probabilities == group.read_predictions()[-1]["probabilities"]


def test_invalid_records_are_rejected_with_location_reason_and_bytes(group, caplog):
    values = [b'{"body": "confidential', b'{"label": []}', b'{"raw_base64": "*"}', b"\xff\xfe", b"[" * 10**5, None]
    group.create_input()
    group.send_input([*values, MESSAGE])
    group.run_until_drained()

    rejects = group.read_rejects()
    assert [reject["place"] for reject in rejects] == [f"{group.input_topic}/0/{offset}" for offset in range(6)]
    assert [base64.b64decode(reject["bytes_base64"]) for reject in rejects] == [value or b"" for value in values]
    assert "invalid JSON" in rejects[0]["reason"]
    assert "forget" in rejects[-1]["reason"]
    assert group.read_predicted_ids() == ["valid"]
    assert f"{group.input_topic}/0/0" in caplog.text
    assert "confidential" not in caplog.text


def test_reject_larger_than_a_record_is_truncated(group):
    value = random.Random(0).randbytes(5 * 2**20)
    group.create_input(config={"max.message.bytes": LARGE_MESSAGE_BYTES})
    group.send_input([value, value, value, MESSAGE], max_request_size=LARGE_MESSAGE_BYTES)
    group.run_until_drained()

    rejects = group.read_rejects()
    assert [reject["cut_from_bytes"] for reject in rejects] == [len(value)] * 3
    assert value.startswith(base64.b64decode(rejects[0]["bytes_base64"]))
    assert group.read_predicted_ids() == ["valid"]


def test_large_features_are_learned_unless_they_exceed_a_record(group):
    def create_message(message_id, feature_count):
        features = {f"{message_id}-{index}": 1.5 for index in range(feature_count)}
        return {"id": message_id, "features": features, "label": "spam"}

    events = [create_message(f"large{index}", 30_000) for index in range(6)]
    events += [{"id": event["id"], "label": "ham"} for event in events]
    group.create_input(config={"max.message.bytes": LARGE_MESSAGE_BYTES})
    group.send_input([create_message("huge", 300_000), *events], max_request_size=LARGE_MESSAGE_BYTES)
    group.run_until_drained("multinomial")

    assert [reject["place"] for reject in group.read_rejects()] == [f"{group.input_topic}/0/0"]
    assert group.find_invariant_violations(events, "multinomial") == []


def test_event_that_raises_unexpected_exception_is_rejected(group, monkeypatch):
    encode_event = pipeline.encode_event
    monkeypatch.setattr(
        pipeline,
        "encode_event",
        lambda extractor, event, id_salt: 1 / 0 if event.id == 0 else encode_event(extractor, event, id_salt),
    )
    group.create_input()
    group.send_input([{**MESSAGE, "id": 0}, MESSAGE])
    group.run_until_drained()

    assert ["ZeroDivisionError" in reject["reason"] for reject in group.read_rejects()] == [True]
    assert group.read_predicted_ids() == ["valid"]


def test_record_with_non_utf8_header_key_is_processed(group):
    class Latin1Key(str):
        def encode(self, *_):
            return b"caf\xe9"

    group.create_input()
    with closing(group.connection.create_producer()) as producer:
        for message_id in "ab":
            value = json.dumps({**MESSAGE, "id": message_id}).encode()
            producer.send(group.input_topic, value, headers=[(Latin1Key(), b"caf\xe9"), ("next", b"")])
    group.run_until_drained()

    assert group.read_predicted_ids() == ["a", "b"]


def test_input_with_each_compression_codec_is_processed(group):
    codecs = ["gzip", "snappy", "lz4", "zstd"]
    group.create_input()
    for codec in codecs:
        group.send_input([{"id": codec, "body": "compressible " * 1000}], compression_type=codec)
    group.run_until_drained()

    assert group.read_predicted_ids() == codecs


def test_input_from_aborted_transaction_is_skipped(group):
    group.create_input()
    with closing(group.connection.create_producer(transactional_id=group.name)) as producer:
        producer.init_transactions()
        producer.begin_transaction()
        producer.send(group.input_topic, json.dumps({**MESSAGE, "id": "aborted"}).encode()).get()
        producer.abort_transaction()
    group.send_input([MESSAGE])
    group.run_until_drained()

    assert group.read_predicted_ids() == ["valid"]


def test_offsets_deleted_before_being_read_are_reported(group):
    events = [{**MESSAGE, "id": index} for index in range(10)]
    group.create_input()
    group.send_input(events[:2])
    group.run_until_drained()
    group.send_input(events[2:])
    with group.open_cluster_client() as client:
        client.delete_records({TopicPartition(group.input_topic, 0): 7})

    assert group.run_until_drained()["lost_offsets"] == 5
    assert [reject["place"] for reject in group.read_rejects()] == [f"{group.input_topic}/0/2-6"]
    assert group.read_predicted_ids() == ["0", "1", "7", "8", "9"]


def test_worker_after_consumer_offsets_are_deleted_duplicates_nothing(group):
    events = list(generate_events(seed=3, count=100))
    group.create_input()
    group.send_input(events[:50])
    group.run_until_drained()
    with group.connection.create_admin() as admin:
        assert admin.delete_groups([group.name]) == {group.name: "OK"}
    group.send_input(events[50:])
    group.run_until_drained()

    assert group.find_invariant_violations(events) == []


def test_recreated_input_topic_is_read_from_its_beginning(group):
    events = [{**MESSAGE, "id": str(index)} for index in range(6)]
    group.create_input()
    group.send_input(events[:2])
    group.run_until_drained()
    group.delete_topic(group.input_topic)
    group.create_input()
    group.send_input(events[2:])
    group.run_until_drained()

    assert group.find_invariant_violations(events) == []
