import random
from time import perf_counter

import numba
import pytest

from streamnb import Engine, GaussianNB, MailFilter, MultinomialNB
from streamnb.errors import StreamnbError
from streamnb.models.base import MAX_CLASSES


def get_probabilities(evaluation, model_index=0):
    predictions = evaluation.results[model_index].predictions
    return predictions.probabilities[predictions.has_two_classes].tolist()


def predict_with_engine(events):
    """The reference: the probabilities from `Engine.process`, once the model has two classes."""
    engine = Engine(MailFilter())
    rows = [prediction["probabilities"] for prediction in map(engine.process, events) if prediction]
    return [[row["ham"], row["spam"]] for row in rows if len(row) == 2]


def delay_labels(messages, delay):
    """Move each label into its own event, `delay` messages later."""
    keyed_events = []
    for index, message in enumerate(messages):
        keyed_events.append(((index, 0), {"id": message["id"], "body": message["body"]}))
        keyed_events.append(((index + delay, 1), {"id": message["id"], "label": message["label"]}))
    return [event for _, event in sorted(keyed_events, key=lambda pair: pair[0])]


def test_predictions_match_engine(evaluate_events, generate_messages):
    messages = generate_messages(100)
    assert get_probabilities(evaluate_events(messages)) == predict_with_engine(messages)


@pytest.mark.parametrize(("count", "delay"), [(100, 1), (100, 7), (1500, 300)])  # the last spans several batches
def test_delay_equals_later_label_events(count, delay, evaluate_events, generate_messages):
    messages = generate_messages(count)
    events = delay_labels(messages, delay)
    evaluation = evaluate_events(messages, delay=delay)
    assert get_probabilities(evaluation) == get_probabilities(evaluate_events(events)) == predict_with_engine(events)
    assert evaluation.results[0].metrics.scored_count == count


def test_pending_label_and_duplicate_do_not_leak_into_prediction(evaluate_events):
    rng, events = random.Random(5), []
    for index in range(400):
        label = {"id": index, "label": rng.choice(["ham", "spam"])}
        message = {"id": index, "body": " ".join(f"w{index}x{word}" for word in range(20))}
        events += [label, message, {**message, **label}]
    metrics = evaluate_events(events).results[0].metrics
    assert metrics.scored_count == 400
    assert 0.35 < metrics.one_minus_auc < 0.65


@pytest.mark.parametrize("window", [0, 10])
def test_duplicate_is_scored_once_even_after_eviction(window, evaluate_events, generate_messages):
    messages = generate_messages(50)
    once = evaluate_events(messages, {"filter": Engine(MailFilter(), window=window)})
    twice = evaluate_events(messages * 2, {"filter": Engine(MailFilter(), window=window)})
    assert get_probabilities(twice) == get_probabilities(once)


@pytest.mark.parametrize("delay", [0, 3])
def test_message_is_scored_against_last_label(delay, evaluate_events):
    events = [
        {"id": "corrected", "body": "a", "label": "ham"},
        {"id": "redelivered", "body": "b", "label": "ham"},
        {"id": "reused", "body": "c", "label": "first"},
        {"id": "reused", "body": "d", "label": "second"},
        {"id": "never labelled", "body": "e"},
        {"id": "corrected", "label": "spam"},
        {"id": "corrected", "label": "ham", "source": "auto"},
        {"id": "redelivered", "body": "b", "label": "spam"},
    ]
    predictions = evaluate_events(events, delay=delay).results[0].predictions
    assert [predictions.classes[index] for index in predictions.y_true] == ["spam", "spam", "first", "second"]


def test_models_in_one_pass_match_separate_passes(evaluate_events, generate_messages):
    messages = generate_messages(100)
    combined = evaluate_events(messages, {"filter": Engine(MailFilter()), "multinomial": Engine(MultinomialNB())})
    multinomial = evaluate_events(messages, {"multinomial": Engine(MultinomialNB())})
    assert get_probabilities(combined, 0) == get_probabilities(evaluate_events(messages))
    assert get_probabilities(combined, 1) == get_probabilities(multinomial) != get_probabilities(combined, 0)


@pytest.mark.parametrize("delay", [0, 3])
def test_record_rejected_by_several_engines_counts_once(delay, evaluate_events):
    events = [{"body": "text", "label": index} for index in range(MAX_CLASSES + 1)]
    evaluation = evaluate_events(events, {name: Engine(MultinomialNB()) for name in "ab"}, delay=delay)
    assert (evaluation.rejected_count, len(evaluation.class_counts)) == (1, MAX_CLASSES)


@pytest.mark.parametrize("method_name", ["apply_update", "explain_event"])
def test_throughput_excludes_compilation(method_name, evaluate_events, monkeypatch):
    original_method = getattr(GaussianNB, method_name)

    def compile_and_call(*arguments):
        numba.njit(lambda x: x + 1)(1)
        return original_method(*arguments)

    monkeypatch.setattr(GaussianNB, method_name, compile_and_call)
    events = [{"features": {"size": index}, "label": index % 2, "source": "auto"} for index in range(20)]
    start_time = perf_counter()
    (result,) = evaluate_events(events, {"gaussian": Engine(GaussianNB())}, collect_details=True).results
    assert 0 < len(events) / result.messages_per_second < (perf_counter() - start_time) / 2


def test_sorted_labels_warn(evaluate_events, generate_messages):
    messages = generate_messages(200)
    assert "sorted" not in str(evaluate_events(messages).warnings)
    assert "sorted" in str(evaluate_events(sorted(messages, key=lambda message: message["label"])).warnings)


@pytest.mark.parametrize(
    ("count", "classes", "expected"), [(5, ["spam"], "same label"), (50, ["ham", "spam"], "allows no false positive")]
)
def test_too_few_negatives_warn(count, classes, expected, evaluate_events, generate_messages):
    (warning,) = evaluate_events(generate_messages(count, classes)).warnings
    assert expected in warning


@pytest.mark.parametrize(("events", "expected"), [([], "no valid message"), ([{"body": "a"}], "spam=Junk")])
def test_no_labelled_message_raises(events, expected, evaluate_events):
    with pytest.raises(StreamnbError, match=expected):
        evaluate_events(events)
