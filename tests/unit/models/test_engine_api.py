"""The generative models in the engine, on mail and on `features`."""

import numpy as np
import pytest
from scipy import sparse

from streamnb import BadInput, Engine
from streamnb.events import Event, convert_event
from streamnb.features.mapping import MAX_NAME_LENGTH
from streamnb.models.base import ModelUpdate
from streamnb.state import open_state
from streamnb.storage.serialization import serialize
from tests.unit.models.factories import (
    GENERATIVE_MODELS,
    WORD_MODELS,
    generate_count_data,
    parametrize_models,
    train_model,
)


def generate_mails(size=40):
    rng = np.random.default_rng(0)
    styles = {
        "ham": ("Re: minutes", ["the", "meeting", "agenda", "thanks", "review", "you"]),
        "spam": ("WIN $100 NOW!!!", ["the", "FREE", "$$$", "cash!", "WINNER", "you"]),
    }
    for i in range(size):
        label = ["ham", "spam"][i % 2]
        subject, body = styles[label][0], " ".join(rng.choice(styles[label][1], rng.integers(5, 30)))
        mail = {"raw": f"Subject: {subject}\n\n{body}"} if i % 3 else {"subject": subject, "body": body}
        yield {"id": str(i), "label": label, **mail}


def generate_rows(size=40):
    X, y = generate_count_data(size, 5)
    for i, (row, label) in enumerate(zip(X.tolist(), y.tolist(), strict=True)):
        yield {"id": str(i), "label": str(label), "features": dict(zip("abcde", row, strict=True))}


def predict_events(engine, events):
    return [engine.process(event)["probabilities"] for event in events]


def remove_id_and_label(event):
    return {name: value for name, value in event.items() if name not in ("id", "label")}


@parametrize_models(GENERATIVE_MODELS)
def test_mail_is_learned(model_name):
    engine = Engine(train_model(model_name))
    is_correct = [engine.process(mail)["label"] == mail["label"] for mail in generate_mails()]
    assert all(is_correct[20:])


@parametrize_models(GENERATIVE_MODELS)
def test_engine_predicts_as_the_python_api(model_name):
    engine, model = Engine(train_model(model_name)), train_model(model_name)
    for event in generate_rows():
        event["features"] |= {"blank": "", "null": None, "flag": event["features"]["a"] > 1}
        assert engine.process(event)["probabilities"] == model.predict_proba_one(event["features"])
        model.learn_one(event["features"], event["label"])


@parametrize_models(GENERATIVE_MODELS)
@pytest.mark.parametrize("stream", [generate_mails, generate_rows])
def test_corrections_and_forgetting_equal_a_fresh_fit(model_name, stream):
    events, engine, fresh = list(stream()), Engine(train_model(model_name)), Engine(train_model(model_name))
    predict_events(engine, [{**event, "label": "mistake"} for event in events[:5]] + events[5:])
    for event in events[:5]:
        engine.process({"id": event["id"], "label": event["label"]})
    for event in events[30:]:
        engine.process({"id": event["id"], "forget": True})
    predict_events(fresh, events[:30])
    for query in map(remove_id_and_label, events):
        assert engine.process(query)["probabilities"] == pytest.approx(fresh.process(query)["probabilities"], rel=1e-8)


@parametrize_models(GENERATIVE_MODELS)
@pytest.mark.parametrize("stream", [generate_mails, generate_rows])
def test_reopened_state_predicts_as_an_uninterrupted_run(model_name, stream, tmp_path):
    events, halves = list(stream()), []
    for half in events[:25], events[25:]:
        with open_state(tmp_path / "state", model_name, window=15) as engine:
            halves += predict_events(engine, half)
    assert halves == predict_events(Engine(train_model(model_name), window=15), events)


@parametrize_models(GENERATIVE_MODELS)
def test_mail_and_features_may_share_a_stream(model_name):
    engine = Engine(train_model(model_name))
    predict_events(engine, [event for pair in zip(generate_mails(), generate_rows(), strict=True) for event in pair])
    assert engine.model.get_summary()["messages"].keys() == {"ham", "spam", "0", "1"}
    assert engine.process({"body": ""})["label"] is not None


@parametrize_models(WORD_MODELS)
@pytest.mark.parametrize("dictionary", [None, ["cash", "agenda"]])
def test_evidence_names_the_words_of_a_mail(model_name, dictionary):
    engine = Engine(train_model(model_name, dictionary=dictionary))
    predict_events(engine, generate_mails())
    assert [evidence["feature"] for evidence in engine.model.explain_event(Event(body="cash unknown"))] == ["cash"]


@parametrize_models(GENERATIVE_MODELS)
@pytest.mark.parametrize(
    ("features", "pattern"),
    [
        ({"a": float("nan")}, "'a' must be a number"),
        ({"a": 1e300}, "must be a number in"),
        ({"a" * (MAX_NAME_LENGTH + 1): 1}, "shorten it"),
    ],
)
def test_invalid_event_is_rejected_and_changes_nothing(model_name, features, pattern):
    engine = Engine(train_model(model_name))
    with pytest.raises(BadInput, match=pattern):
        engine.process({"features": features, "label": "spam"})
    events = list(generate_rows(8))
    assert predict_events(engine, events) == predict_events(Engine(train_model(model_name)), events)


def decode_event(model, event):
    return model.decode_features(model.extractor.extract_features(convert_event(event)))


def learn_and_unlearn(model, learned_events, unlearned_events):
    for events, sign in (learned_events, 1), (unlearned_events, -1):
        for event in events:
            model.apply_update(decode_event(model, event), ModelUpdate(event["label"]), sign)


UNIQUE_MAIL = {"body": " ".join(f"unique{i}" for i in range(200)), "label": "ham"}
UNIQUE_FEATURES = {"features": {f"unique{i}": i + 1 for i in range(30)}, "label": "ham"}


@parametrize_models(GENERATIVE_MODELS)
@pytest.mark.parametrize("stream", [generate_mails, generate_rows])
@pytest.mark.parametrize(
    "change_model",
    [
        pytest.param(lambda model, events: learn_and_unlearn(model, events[4:], []), id="add its names"),
        pytest.param(lambda model, events: learn_and_unlearn(model, [], events[:4]), id="remove its names"),
        pytest.param(lambda model, _: learn_and_unlearn(model, [], [UNIQUE_MAIL]), id="compact the columns"),
        pytest.param(lambda model, _: learn_and_unlearn(model, [UNIQUE_FEATURES], []), id="add string names"),
    ],
)
def test_sample_stays_valid_when_the_model_changes(model_name, stream, change_model):
    events, results = list(stream(12)), []
    for is_stale in False, True:
        model = train_model(model_name)
        learn_and_unlearn(model, [UNIQUE_MAIL, *events[:4]], [])
        old_sample = decode_event(model, events[-1])
        model.compute_scores(old_sample)
        change_model(model, events)
        sample = old_sample if is_stale else decode_event(model, events[-1])
        probabilities = model.compute_probabilities(model.compute_scores(sample))
        model.check_limits(sample, "new")
        for _ in range(2):  # the first update also changes the model
            model.apply_update(sample, ModelUpdate("new"), 1)
        results.append((probabilities, serialize(model.serialize_model())))
    assert results[0] == results[1]


@parametrize_models(GENERATIVE_MODELS)
@pytest.mark.parametrize("stream", [None, generate_mails, generate_rows])
def test_queries_and_rejected_unlearning_leave_the_stored_model_unchanged(model_name, stream):
    model = train_model(model_name)
    learn_and_unlearn(model, stream() if stream else [], [])
    before = serialize(model.serialize_model())
    for x in {}, {"a": 1, "b": 2}, {0: 1, "unknown": 3}:
        model.predict_proba_one(x)
        model.explain_one(x)
        with pytest.raises(BadInput, match="cannot have learned"):
            model.unlearn_one(x, (model.classes or ["ham"])[0], 1000)
    for X in np.ones((2, 3)), sparse.csr_array(np.ones((2, 3))):
        model.predict_proba_many(X)
    for event in UNIQUE_MAIL, UNIQUE_FEATURES, next(generate_mails()), next(generate_rows()):
        sample = decode_event(model, event)
        model.compute_scores(sample)
        model.check_limits(sample, "new")
        model.explain_event(convert_event(event))
    assert serialize(model.serialize_model()) == before


@parametrize_models(GENERATIVE_MODELS)
def test_unlearning_with_an_infeasible_remainder_leaves_the_stored_model_unchanged(model_name):
    """No single sum is exceeded. The weights are inexact, so subtracting and adding back would change low words."""
    model = train_model(model_name, [({"a": 1 / 3, "b": 0.7}, 0, weight) for weight in (0.1, 0.2, 1e-9)])
    before = serialize(model.serialize_model())
    with pytest.raises(BadInput, match="cannot have learned"):
        model.unlearn_one({"a": 1 / 3}, 0, 0.3 + 1e-9)
    assert serialize(model.serialize_model()) == before
