"""Properties of the engine that hold for any stream of events."""

import random
from itertools import pairwise

import msgspec
import pytest

from streamnb import Engine, MailFilter
from streamnb.engine.engine import Mode
from streamnb.engine.results import ModelDelta, Outcome
from streamnb.events import convert_event
from streamnb.models.base import MAX_CLASSES
from streamnb.models.registry import MODELS, create_model
from streamnb.storage.serialization import serialize
from tests.support.assertions import assert_close, assert_probabilities_close
from tests.support.events import encode_events, generate_colliding_events

SMALL_WINDOWS = {"window": 30, "waiting_window": 10}


def add_rows(model, rows):
    for row in rows:
        if row.update:
            model.apply_update(model.decode_features(row.features), row.update, 1)
    return model


def get_exact_state(engine):
    rows = sorted(engine.ledger, key=lambda row: (row.message_id, row.digest))
    return rows, serialize(engine.model.serialize_model()), msgspec.structs.astuple(engine.counters)


def process_in_batches(engine, events, split_points):
    """Each event's result, the totals of the batches' counts, and the final state."""
    results = [engine.process_batch(events[start:end]) for start, end in pairwise([0, *split_points, len(events)])]
    return (
        [(each.outcome, each.prediction, each.learned_row) for result in results for each in result.event_results],
        sum(result.evicted_count for result in results),
        sum(result.expired_label_count for result in results),
        get_exact_state(engine),
    )


@pytest.mark.parametrize("windows", [{}, SMALL_WINDOWS], ids=["default windows", "small windows"])
@pytest.mark.parametrize(("seed", "model_name"), list(enumerate(MODELS)))
def test_process_batch_any_split_gives_same_predictions_ledger_and_model(seed, model_name, windows):
    rng = random.Random(seed)
    events = encode_events(create_model(model_name, {}), generate_colliding_events(seed, 300))

    def process_split(split_points):
        return process_in_batches(Engine(create_model(model_name, {}), **windows), events, split_points)

    expected = process_split([])
    assert process_split(range(len(events))) == expected
    for split_count in (2, 40):
        assert process_split(sorted(rng.choices(range(len(events)), k=split_count))) == expected


def test_process_batch_any_split_rejects_same_events_at_class_limit():
    rng = random.Random(0)
    stream = [{"id": rng.randrange(200), "body": "a", "label": rng.randrange(10 * MAX_CLASSES)} for _ in range(400)]
    events = encode_events(MailFilter(), stream)
    expected = process_in_batches(Engine(MailFilter()), events, [])
    assert Outcome.REJECTED in [outcome for outcome, _, _ in expected[0]]
    assert process_in_batches(Engine(MailFilter()), events, sorted(rng.sample(range(400), 30))) == expected


@pytest.mark.parametrize("model_name", MODELS)
def test_process_batch_predicting_and_explaining_have_no_side_effects(model_name):
    engine, undisturbed = Engine(create_model(model_name, {})), Engine(create_model(model_name, {}))
    queries = [{"body": f"w{index} unseen{index}", "label": "new"} for index in range(3)]
    encoded_queries = encode_events(engine.model, queries)
    for event in generate_colliding_events(1, 100):
        engine.process_batch(encoded_queries, [Mode.PREDICT] * len(queries))
        engine.model.explain_event(convert_event(queries[0]))
        assert engine.process(event) == undisturbed.process(event)
    assert get_exact_state(engine) == get_exact_state(undisturbed)


@pytest.mark.parametrize("windows", [{}, SMALL_WINDOWS], ids=["default windows", "small windows"])
@pytest.mark.parametrize("seed", range(4))
def test_filter_state_equals_sum_of_rows(seed, windows):
    engine = Engine(MailFilter(), **windows)
    for event_count, event in enumerate(generate_colliding_events(seed, 600), 1):
        prediction = engine.process(event)
        if prediction and prediction["label"]:
            assert sum(prediction["probabilities"].values()) == pytest.approx(1)
        if event_count % 150 == 0:
            assert engine.model.classes
            assert_close(engine.model.get_state(), add_rows(MailFilter(), engine.ledger).get_state())


@pytest.mark.parametrize("model_name", MODELS)
def test_model_predicts_as_sum_of_rows(model_name):
    engine = Engine(create_model(model_name, {}), window=40)
    engine.process_batch(encode_events(engine.model, generate_colliding_events(9, 400)))
    summed = add_rows(create_model(model_name, {}), engine.ledger)
    for features in filter(None, (row.features for row in engine.ledger)):
        assert_probabilities_close(engine.model.predict_proba_encoded(features), summed.predict_proba_encoded(features))


def test_forgetting_every_id_leaves_untrained_model():
    engine = Engine(MailFilter())
    for event in [*generate_colliding_events(5, 400), *({"id": index, "forget": True} for index in range(100))]:
        engine.process(event)
    assert engine.model.get_state() == MailFilter().get_state()


def test_change_set_keeps_replica_equal():
    engine, replica = Engine(MailFilter(), window=30, track_changes=True), Engine(MailFilter())
    changes = engine.process_batch(encode_events(engine.model, generate_colliding_events(6, 400))).changes
    replica.apply_delta(msgspec.msgpack.decode(msgspec.msgpack.encode(changes.delta), type=ModelDelta))
    assert_close(replica.model.get_state(), engine.model.get_state())
    assert replica.counters == engine.counters
    assert set(filter(None, changes.rows.values())) == set(engine.ledger)
