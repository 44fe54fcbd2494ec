import pytest

from streamnb import BadInput, Engine, MailFilter, MultinomialNB
from tests.support.events import encode_events


def test_window_evicts_oldest_learned_rows():
    engine = Engine(MailFilter(), window=10)
    events = [{"id": index, "body": "a", "label": "old" if index < 15 else "new"} for index in range(25)]
    result = engine.process_batch(encode_events(engine.model, events))
    assert engine.model.get_summary()["messages"] == {"new": 10}
    assert result.evicted_count == 15


def test_window_unlabelled_messages_evict_only_pending_rows():
    engine = Engine(MailFilter(), window=2, waiting_window=5)
    events = [{"id": "learned", "body": "a", "label": "ham"}, {"id": "pending", "label": "ham"}, *[{"body": "b"}] * 50]
    result = engine.process_batch(encode_events(engine.model, events))
    expected = {"learned": 1, "awaiting_label": 5, "awaiting_message": 0, "forgotten": 0}
    assert engine.ledger.count_rows_by_status() == expected
    assert (result.evicted_count, result.expired_label_count) == (0, 1)


def test_window_default_is_bounded_only_for_filter():
    assert Engine(MailFilter()).retention_policy.learned_window == 100_000
    assert Engine(MultinomialNB()).retention_policy.learned_window == 0


@pytest.mark.parametrize("parameter", ["window", "waiting_window"])
def test_window_negative_raises(parameter):
    with pytest.raises(BadInput, match=f"^{parameter} must be >= 0, got -1"):
        Engine(MailFilter(), **{parameter: -1})
