import json

import pytest

from streamnb import load
from streamnb.models.registry import MODELS
from streamnb.state import open_state
from streamnb_consumers.inspection import format_description

EVENTS = [
    {"id": "learned", "body": "win cash", "label": "spam", "source": "auto"},
    {"id": "reused", "body": "the meeting notes", "label": "ham\x1b[2J"},
    {"id": "reused", "body": "other text"},
    {"id": "pending", "label": "spam"},
    {"id": "forgotten", "forget": True},
]
LABEL_KEYS = {"label", "label_source"}
MESSAGE_KEYS = {"weight", "predicted_on_arrival", "probabilities_now", "feature_bytes"}


def create_state(path, model="filter", events=EVENTS):
    with open_state(path, model, window=500, waiting_window=700) as engine:
        for event in events:
            engine.process(event)
    return path


@pytest.fixture(scope="module")
def state_path(tmp_path_factory):
    return create_state(tmp_path_factory.mktemp("state") / "mail.state")


def test_inspect_describes_state_without_changing_it(command, state_path):
    original_bytes = state_path.read_bytes()
    description = json.loads(command("inspect", state_path, "--json").stdout)
    assert list(description) == ["settings", "classes", "model_version", "windows", "file_bytes", "ledger", "learned"]
    assert (description["settings"]["model"], description["classes"]) == ("MailFilter", ["ham\x1b[2j", "spam"])
    assert description["windows"] == {"learned": 500, "waiting": 700}
    assert description["file_bytes"] == len(original_bytes)
    assert description["ledger"] == {"learned": 2, "awaiting_label": 1, "awaiting_message": 1, "forgotten": 1}
    assert state_path.read_bytes() == original_bytes


@pytest.mark.parametrize(
    ("message_id", "expected"),
    [
        ("learned", [("learned", "auto", LABEL_KEYS | MESSAGE_KEYS)]),
        ("reused", [("learned", "person", LABEL_KEYS | MESSAGE_KEYS), ("awaiting_label", None, MESSAGE_KEYS)]),
        ("pending", [("awaiting_message", "person", LABEL_KEYS)]),
        ("forgotten", [("forgotten", None, set())]),
        ("unknown", []),
    ],
)
def test_inspect_id_describes_its_rows(message_id, expected, command, state_path):
    rows = json.loads(command("inspect", state_path, "--id", message_id, "--json").stdout)["rows"]
    assert [(row["status"], row.get("label_source"), row.keys() - {"status"}) for row in rows] == expected


@pytest.mark.parametrize("model", MODELS)
def test_inspect_escapes_control_characters(model, command, tmp_path):
    text = command("inspect", create_state(tmp_path / "state", model)).stdout
    assert MODELS[model][0] in text
    assert "ham\\x1b[2j" in text
    assert text.replace("\n", "").isprintable()


@pytest.mark.parametrize("model", ["gaussian", "gda"])
def test_inspect_numeric_model_shows_means(model, command, tmp_path):
    sizes = {"ham": (10, 14.5), "spam": (100, 103.5)}
    events = [{"features": {"size": size}, "label": label} for label in sizes for size in sizes[label]]
    text = command("inspect", create_state(tmp_path / "state", model, events)).stdout
    assert "means\n            size\n    ham    12.25\n    spam  101.75\n" in text


def test_inspect_save_writes_model_without_ledger(command, state_path):
    assert command("inspect", state_path, "--save", "model").exit_code == 0
    assert load("model").predict_one({"body": "win cash"}) == "spam"
    assert not any(json.loads(command("inspect", "model", "--json").stdout)["ledger"].values())
    assert "would overwrite" in command("inspect", state_path, "--save", state_path).stderr


@pytest.mark.parametrize(("arguments", "expected"), [([], "state file"), ([__file__], "name a file that")])
def test_inspect_without_valid_state_fails(arguments, expected, command):
    result = command("inspect", *arguments)
    assert result.exit_code == 2
    assert expected in result.stderr


def test_format_description_transposes_wide_table():
    means = {f"f{index}": index * 1000 for index in range(9)}
    lines = format_description({"ham": means, "spam\x1b": means}).splitlines()
    assert (lines[0], lines[-1]) == ("      ham  spam\\x1b", "f8  8,000     8,000")


def test_format_description_truncates_long_mapping():
    lines = format_description(dict.fromkeys(range(65), True)).splitlines()
    assert lines[-2:] == ["59  true", "and 5 more, which --json shows"]
