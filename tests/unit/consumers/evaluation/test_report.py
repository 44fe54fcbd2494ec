import json
import re

import pytest

from streamnb import Engine, GaussianNB, MailFilter, MultinomialNB
from streamnb_consumers.evaluation.metrics import Metrics
from streamnb_consumers.evaluation.report import format_json, format_text, render_html
from streamnb_consumers.evaluation.validation import Evaluation, ModelResult


def create_evaluation(positive_class):
    metrics = Metrics(3000, 70, 0.023, 0.00125, 20, 0.01, 50, 0.05, 0.875, 0.25)
    result = ModelResult("filter", metrics, 1234.5, predictions=None, misclassifications=[], timestamps=None)
    class_counts = {"ham": 2000, positive_class or "news": 1000}
    return Evaluation([result], class_counts, positive_class, delay=5, rejected_count=2, warnings=["a warning"])


def test_format_json_has_public_keys():
    assert json.loads(format_json(create_evaluation("spam"))) == {
        "classes": {"ham": 2000, "spam": 1000},
        "positive": "spam",
        "delay": 5,
        "rejected": 2,
        "cautions": ["a warning"],
        "models": [
            {
                "model": "filter",
                "scored": 3000,
                "errors": 70,
                "error_rate": 0.023,
                "one_minus_auc": 0.00125,
                "false_positives": 20,
                "false_positive_rate": 0.01,
                "false_negatives": 50,
                "false_negative_rate": 0.05,
                "caught_at_0_1_percent": 0.875,
                "log_loss": 0.25,
                "messages_per_second": 1234.5,
            }
        ],
    }


def test_format_text_with_positive_class_shows_false_positives_and_negatives():
    assert format_text(create_evaluation("spam")).splitlines() == [
        "3,000 messages scored: 2,000 ham, 1,000 spam; labels delayed by 5 messages; 2 events rejected",
        "",
        "model   1 - AUC  false pos.  false neg.  spam caught at 0.1% FP  log loss  messages/s",
        "filter   0.125%  20 (1.00%)  50 (5.00%)                   87.5%    0.2500       1,234",
    ]


def test_format_text_without_positive_class_shows_errors():
    assert format_text(create_evaluation(None)).splitlines()[2:] == [
        "model   1 - AUC      errors  mean caught at 0.1% FP  log loss  messages/s",
        "filter   0.125%  70 (2.30%)                   87.5%    0.2500       1,234",
    ]


def test_format_text_escapes_control_characters():
    text = format_text(create_evaluation("\u202e\x1b[2J"))
    assert text.count("\\u202e\\x1b[2J") == 2
    assert text.replace("\n", "").isprintable()


@pytest.mark.parametrize(
    ("count", "classes"), [(1, ["spam"]), (30, ["ham"]), (2, ["ham", "spam"]), (300, list("abcdefg"))], ids=str
)
def test_render_html_degenerate_input_has_finite_numbers(count, classes, evaluate_events, generate_messages):
    engines = {"filter": Engine(MailFilter()), "multinomial": Engine(MultinomialNB())}
    messages = generate_messages(count, classes)
    events = [{**message, "time": (-1) ** index * 1e300} for index, message in enumerate(messages)]
    html = render_html(evaluate_events(events, engines, collect_details=True), ["log"])
    assert html.count("<svg") == 5
    assert not re.search(r"\b(nan|inf)\b", html)


def test_render_html_features_without_mail_have_evidence(evaluate_events, generate_messages):
    events = [{"features": {"size": len(event["body"])}, "label": event["label"]} for event in generate_messages(100)]
    evaluation = evaluate_events(events, {"gaussian": Engine(GaussianNB())}, collect_details=True)
    assert "<bdi>size" in render_html(evaluation, ["log"])
