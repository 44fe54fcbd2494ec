import pytest
from msgspec.structs import replace

from streamnb import BadInput, Engine, MailFilter
from streamnb.engine.engine import Mode
from streamnb.engine.results import Outcome
from streamnb.models.base import MAX_CLASSES
from tests.support.assertions import is_sum_of_rows
from tests.support.events import encode_events

PILLS = {"id": "m", "subject": "cheap pills", "body": "order now"}
LUNCH = {"id": "m", "subject": "lunch", "body": "at noon"}
HISTORY = [PILLS | {"id": 1, "label": "spam"}, LUNCH | {"id": 2, "label": "ham"}]


def create_engine(*events):
    engine = Engine(MailFilter())
    for event in events:
        engine.process(event)
    return engine


def test_process_untrained_model_predicts_no_class():
    prediction = create_engine().process(PILLS | {"label": "spam"})
    assert prediction == {"id": "m", "label": None, "probabilities": {}, "verdict": "unsure", "model_version": 0}


def test_process_prediction_does_not_see_own_label():
    expected = create_engine(*HISTORY).process(PILLS)
    assert expected["label"] == "spam"
    assert create_engine(*HISTORY).process(PILLS | {"label": "ham"}) == expected
    assert create_engine(*HISTORY, {"id": "m", "label": "ham"}).process(PILLS) == expected


def test_process_label_and_deletion_return_none():
    engine = create_engine(PILLS)
    assert engine.process({"id": "m", "label": "spam"}) is None
    assert engine.process({"id": "m", "forget": True}) is None


def test_process_model_version_counts_learning_and_unlearning():
    engine = create_engine(PILLS | {"label": "ham"}, PILLS, {"id": "m", "label": "ham"}, {"id": "m", "label": "spam"})
    assert engine.process(LUNCH | {"id": "other"})["model_version"] == 3


def test_process_corrected_duplicate_learns_as_standalone_correction():
    engines = [create_engine(*HISTORY, PILLS | {"label": "ham"}) for _ in range(2)]
    engines[0].process(PILLS | {"label": "spam"})  # its scores predate the unlearning, and must not be reused
    engines[1].process({"id": "m", "label": "spam"})
    assert engines[0].ledger.get_latest_row("m").update == engines[1].ledger.get_latest_row("m").update


def test_process_batch_duplicate_with_other_features_learns_stored_features():
    engine = create_engine(*HISTORY, PILLS)
    duplicate, other = encode_events(engine.model, [PILLS | {"label": "spam"}, LUNCH])
    engine.process_batch([replace(duplicate, features=other.features)])  # as after a change to the mail parser
    assert engine.ledger.get_latest_row("m").features == duplicate.features
    assert is_sum_of_rows(engine.model, engine.ledger)


def test_process_label_past_class_limit_raises_and_changes_nothing():
    engine = create_engine(*({"id": index, "body": "a", "label": index} for index in range(MAX_CLASSES)))
    before = list(engine.ledger)
    for event in ({"id": 0, "label": "extra"}, {"id": "new", "body": "a", "label": "extra"}):
        with pytest.raises(BadInput, match="limit of 128 classes") as caught:
            engine.process(event)
        assert caught.value.code == "class_limit"
    assert list(engine.ledger) == before
    assert len(engine.model.classes) == MAX_CLASSES


def test_process_batch_predict_then_apply_equals_default_mode():
    engine = create_engine(*HISTORY)
    (event,) = encode_events(engine.model, [PILLS | {"label": "ham"}])
    (predicted,) = engine.process_batch([event], [Mode.PREDICT]).event_results
    assert (predicted.outcome, engine.ledger.get_rows("m")) == (Outcome.NONE, [])
    handoff = replace(event, predicted_label=predicted.prediction["label"])
    (applied,) = engine.process_batch([handoff], [Mode.APPLY]).event_results
    assert (applied.outcome, applied.prediction) == (Outcome.LEARNED, None)
    assert applied.learned_row == create_engine(*HISTORY, PILLS | {"label": "ham"}).ledger.get_latest_row("m")


def test_process_batch_explainer_runs_before_event_is_learned():
    engine = create_engine()

    def explain(index, _):
        return [{"feature": f"event {index}", "weight": len(engine.model.classes)}]

    result = engine.process_batch(encode_events(engine.model, HISTORY), explainer=explain)
    evidence = [each.prediction["evidence"] for each in result.event_results]
    assert evidence == [[{"feature": "event 0", "weight": 0}], [{"feature": "event 1", "weight": 1}]]


def test_process_batch_should_stop_leaves_remaining_events_unprocessed():
    engine = Engine(MailFilter(), track_changes=True)
    result = engine.process_batch(
        encode_events(engine.model, HISTORY), should_stop=lambda partial: partial.changes.feature_bytes > 0
    )
    assert len(result.event_results) == 1
    assert [row.message_id for row in engine.ledger] == ["1"]


def test_engine_model_with_boolean_class_raises():
    model = MailFilter()
    model.learn_one(PILLS, True)
    with pytest.raises(BadInput, match=r"lower-case strings.* got True"):
        Engine(model)
