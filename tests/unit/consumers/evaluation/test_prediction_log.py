import pytest

from streamnb import Engine, MailFilter
from streamnb_consumers.evaluation.prediction_log import MAX_MISCLASSIFICATIONS, NO_PREDICTION, PredictionLog


def find_worst_by_brute_force(events):
    """The reference: it explains every message before its label is learned."""
    engine, errors = Engine(MailFilter()), []
    for event in events:
        evidence = engine.model.explain_one({"body": event["body"]})
        prediction = engine.process(event)
        if len(prediction["probabilities"]) == 2 and prediction["label"] != event["label"]:
            errors.append((prediction["probabilities"][event["label"]], event["id"], evidence))
    return sorted(errors, key=lambda error: error[0])[:MAX_MISCLASSIFICATIONS]


@pytest.fixture
def find_worst(evaluate_events):
    def find_worst(events):
        errors = evaluate_events(events, collect_details=True).results[0].misclassifications
        return [(error.true_class_probability, error.details.message_id, error.details.evidence) for error in errors]

    return find_worst


def test_join_labels_pairs_first_prediction_with_last_label():
    log = PredictionLog()
    log.add_prediction("a", b"1", {})
    log.add_prediction("unlabelled", b"1", {"spam": 1.0})
    log.add_prediction("a", b"2", {"spam": 0.75, "ham": 0.25})
    log.add_prediction("a", b"2", {"ham": 0.9, "spam": 0.1})
    for digest, label in (b"2", "spam"), (b"1", "spam"), (b"2", "ham"):
        log.add_label("a", digest, label)
    predictions = log.join_labels()
    assert predictions.classes == ["ham", "spam"]
    assert predictions.log_indices.tolist() == [0, 2]
    assert (predictions.y_true.tolist(), predictions.y_pred.tolist()) == ([1, 0], [NO_PREDICTION, 1])
    assert predictions.probabilities.tolist() == [[0.5, 0.5], [0.25, 0.75]]
    assert predictions.has_two_classes.tolist() == [False, True]


def test_misclassifications_have_evidence_from_before_learning(find_worst, generate_messages):
    messages = generate_messages(600)
    assert find_worst(messages) == find_worst_by_brute_force(messages)


def test_misclassifications_with_separate_labels_have_same_evidence(find_worst, generate_messages):
    messages, events = generate_messages(200), []
    for message in messages:
        events += [{"id": message["id"], "body": message["body"]}, {"id": message["id"], "label": message["label"]}]
    assert find_worst(events) == find_worst_by_brute_force(messages)


def test_misclassifications_exclude_forgotten_id(find_worst, generate_messages):
    messages = generate_messages(200)
    (_, worst_id, _), *remaining = find_worst_by_brute_force(messages)
    assert find_worst([*messages, {"id": worst_id, "forget": True}])[:-1] == remaining


def test_misclassifications_have_truncated_text(evaluate_events, generate_messages):
    messages = [{**message, "subject": "long  subject " * 20} for message in generate_messages(100)]
    details = evaluate_events(messages, collect_details=True).results[0].misclassifications[0].details
    assert details.subject == ("long subject " * 20)[:120] + "\u2026"
    assert details.excerpt == next(message["body"] for message in messages if message["id"] == details.message_id)
