"""Each row of the event table in docs/events.md."""

from collections import Counter

import pytest

from streamnb import Engine, MailFilter
from streamnb.engine.encoding import EncodedEvent
from streamnb.engine.ledger import LedgerRow
from streamnb.engine.results import Outcome
from streamnb.engine.rules import EventPlan, plan_event
from tests.support.events import encode_events

PILLS = {"id": "m", "subject": "cheap pills", "body": "order now"}
LUNCH = {"id": "m", "subject": "lunch", "body": "at noon"}
FORGET = {"id": "m", "forget": True}


def make_label(name, **fields):
    return {"id": "m", "label": name, **fields}


def process_events(events):
    engine = Engine(MailFilter())
    return engine, engine.process_batch(encode_events(engine.model, events))


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        pytest.param([PILLS], {}, id="no label"),
        pytest.param([PILLS | make_label("Spam")], {"spam": 1}, id="inline label"),
        pytest.param([PILLS, make_label("spam")], {"spam": 1}, id="late label"),
        pytest.param([make_label("spam")], {}, id="pending label only"),
        pytest.param([make_label("spam"), PILLS], {"spam": 1}, id="pending label"),
        pytest.param([make_label("ham"), make_label("spam"), PILLS], {"spam": 1}, id="pending label corrected"),
        pytest.param(
            [make_label("spam"), PILLS | make_label("ham")], {"spam": 1}, id="pending label overrides inline label"
        ),
        pytest.param([PILLS, make_label("spam"), make_label("spam")], {"spam": 1}, id="repeated label"),
        pytest.param([PILLS | make_label("spam")] * 3, {"spam": 1}, id="duplicate message"),
        pytest.param([PILLS | make_label("spam"), PILLS], {"spam": 1}, id="duplicate without label"),
        pytest.param([PILLS | make_label("ham"), make_label("spam")], {"spam": 1}, id="correction"),
        pytest.param([PILLS | make_label("ham"), PILLS | make_label("spam")], {"spam": 1}, id="moved to Junk"),
        pytest.param(
            [PILLS | make_label("ham"), make_label("spam"), PILLS | make_label("ham")], {"spam": 1}, id="redelivery"
        ),
        pytest.param(
            [PILLS | make_label("ham"), make_label("ham"), PILLS | make_label("spam")], {"ham": 1}, id="confirmed label"
        ),
        pytest.param([PILLS | make_label("ham"), make_label("spam", source="auto")], {"ham": 1}, id="auto after human"),
        pytest.param(
            [PILLS, make_label("ham", source="auto"), PILLS | make_label("spam")], {"spam": 1}, id="human after auto"
        ),
        pytest.param(
            [PILLS, make_label("ham", source="auto"), make_label("spam", source="auto")], {"spam": 1}, id="two autos"
        ),
        pytest.param([make_label("spam", source="auto"), PILLS | make_label("ham")], {"ham": 1}, id="pending auto"),
        pytest.param([PILLS | make_label("spam"), FORGET], {}, id="forgotten"),
        pytest.param([FORGET, PILLS | make_label("spam"), make_label("spam")], {}, id="forgotten beforehand"),
        pytest.param([make_label("spam"), FORGET, PILLS], {}, id="forgotten pending label"),
        pytest.param([PILLS | make_label("spam"), LUNCH | make_label("ham")], {"spam": 1, "ham": 1}, id="reused id"),
        pytest.param(
            [PILLS | make_label("a"), LUNCH | make_label("b"), make_label("c")],
            {"a": 1, "c": 1},
            id="label to the newer",
        ),
        pytest.param(
            [PILLS | make_label("a"), LUNCH | make_label("b"), PILLS | make_label("c")],
            {"b": 1, "c": 1},
            id="older moved",
        ),
        pytest.param([PILLS | make_label("spam"), LUNCH | make_label("ham"), FORGET], {}, id="deletion of reused id"),
        pytest.param([{"body": "a", "label": "spam"}] * 2, {"spam": 2}, id="equal rows without ids"),
        pytest.param([PILLS | {"id": 7}, {"id": "7", "label": 1}], {"1": 1}, id="numbers as ids and labels"),
    ],
)
def test_process_batch_counts_each_label_once(events, expected):
    engine, _ = process_events(events)
    assert engine.model.get_summary()["messages"] == expected


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        pytest.param([PILLS], Outcome.STORED, id="unlabelled message"),
        pytest.param([PILLS | make_label("a")], Outcome.LEARNED, id="inline label"),
        pytest.param([PILLS, make_label("a")], Outcome.LEARNED, id="late label"),
        pytest.param([make_label("a")], Outcome.LABEL_PENDING, id="pending label"),
        pytest.param([make_label("a"), make_label("b")], Outcome.NONE, id="pending label replaced"),
        pytest.param([make_label("a"), PILLS], Outcome.LEARNED, id="message of a pending label"),
        pytest.param([PILLS | make_label("a"), make_label("b")], Outcome.CORRECTED, id="correction"),
        pytest.param([PILLS | make_label("a"), make_label("a")], Outcome.NONE, id="same label"),
        pytest.param(
            [PILLS | make_label("a"), make_label("b", source="auto")], Outcome.LABEL_IGNORED, id="lower priority"
        ),
        pytest.param([PILLS, PILLS], Outcome.DUPLICATE, id="duplicate"),
        pytest.param([PILLS, PILLS | make_label("a")], Outcome.DUPLICATE | Outcome.LEARNED, id="labelled duplicate"),
        pytest.param(
            [PILLS | make_label("a"), PILLS | make_label("b")], Outcome.DUPLICATE | Outcome.CORRECTED, id="moved"
        ),
        pytest.param([PILLS, LUNCH], Outcome.STORED | Outcome.ID_REUSED, id="second content"),
        pytest.param([PILLS, LUNCH, LUNCH | {"body": "at one"}], Outcome.STORED, id="third content"),
        pytest.param([PILLS, FORGET], Outcome.FORGOTTEN, id="deletion"),
        pytest.param([FORGET, PILLS], Outcome.NONE, id="message of a forgotten id"),
        pytest.param([FORGET, make_label("a")], Outcome.LABEL_IGNORED, id="label of a forgotten id"),
    ],
)
def test_process_batch_reports_outcome_of_last_event(events, expected):
    _, result = process_events(events)
    assert result.event_results[-1].outcome == expected


def test_count_outcomes_counts_each_flag():
    _, result = process_events([PILLS | make_label("a"), PILLS | make_label("b"), PILLS, make_label("c")])
    assert result.count_outcomes() == Counter({Outcome.LEARNED: 1, Outcome.CORRECTED: 2, Outcome.DUPLICATE: 2})


def test_process_batch_deletion_leaves_only_tombstone():
    engine, _ = process_events([PILLS | make_label("spam"), FORGET])
    assert list(engine.ledger) == [LedgerRow("m", sequence_number=1)]
    assert engine.model.get_state() == MailFilter().get_state()
    assert engine.process(PILLS)["id"] == "m"


def test_plan_event_correction_needs_no_model_or_ledger():
    row = LedgerRow("m", b"digest", b"features", "ham", label_priority=2)
    corrected_row = LedgerRow("m", b"digest", b"features", "spam", label_priority=3)
    assert plan_event(EncodedEvent("m", "spam", 3), [row]) == EventPlan(Outcome.CORRECTED, (row,), corrected_row)
