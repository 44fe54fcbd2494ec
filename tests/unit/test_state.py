import sqlite3
import stat
from contextlib import closing

import pytest

from streamnb import Engine, MailFilter, StreamnbError, load
from streamnb.engine.results import ModelDelta
from streamnb.models.registry import MODELS, create_model
from streamnb.state import open_state
from streamnb.storage.serialization import serialize
from tests.support.assertions import assert_close
from tests.support.events import generate_events

PRIVATE_MAIL = {
    "id": "m",
    "from": "whistleblower@example.org",
    "subject": "confidential",
    "body": "swordfish",
    "label": "ham",
}


@pytest.fixture
def state_path(tmp_path):
    with open_state(tmp_path / "state") as engine:
        engine.process(PRIVATE_MAIL)
    return tmp_path / "state"


@pytest.mark.parametrize("name", MODELS)
def test_open_state_two_runs_predict_as_one(name, tmp_path):
    events, halves = list(generate_events(seed=3, count=400)), []
    with open_state(tmp_path / "state", name, window=60, waiting_window=30) as engine:
        halves += map(engine.process, events[:200])
    with open_state(tmp_path / "state") as engine:
        halves += map(engine.process, events[200:])
    assert_close(halves, list(map(Engine(create_model(name, {}), window=60, waiting_window=30).process, events)))


def test_open_state_error_leaves_previous_file(state_path):
    before = state_path.read_bytes()
    with pytest.raises(KeyboardInterrupt), open_state(state_path) as engine:
        for event in generate_events(seed=1, count=1000):
            engine.process(event)
        raise KeyboardInterrupt
    assert state_path.read_bytes() == before


def test_open_state_error_in_first_run_leaves_no_file(tmp_path):
    with pytest.raises(KeyboardInterrupt), open_state(tmp_path / "state"):
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


def test_open_state_read_only_does_not_block_writer(state_path):
    with open_state(state_path, save=False), open_state(state_path) as learner:
        learner.process({"body": "pills", "label": "spam"})
    assert list(load(state_path).classes) == ["ham", "spam"]


def test_state_file_is_private_and_holds_no_mail_text(state_path):
    assert stat.S_IMODE(state_path.stat().st_mode) == 0o600
    with open_state(state_path, save=False) as engine:
        model_bytes = repr(engine.database.read_value("model")).encode()
    for word in (b"whistleblower", b"confidential", b"swordfish"):
        assert word not in state_path.read_bytes() + model_bytes


def test_state_file_forgotten_features_are_overwritten(state_path):
    with open_state(state_path) as engine:
        (row,) = engine.ledger
        assert row.features in state_path.read_bytes()
        engine.process({"id": "m", "forget": True})
    assert row.features not in state_path.read_bytes()


def test_open_state_other_settings_raise_with_difference(tmp_path):
    with open_state(tmp_path / "state", "multinomial", {"alpha": 0.5}):
        pass
    with pytest.raises(StreamnbError, match=r"alpha=0\.5, not 2"), open_state(tmp_path / "state", None, {"alpha": 2}):
        pass
    with pytest.raises(StreamnbError, match="'MultinomialNB', not 'GDA'"), open_state(tmp_path / "state", "gda"):
        pass


def test_open_state_protect_may_change(state_path):
    with open_state(state_path, None, {"protect": "ham"}):
        pass
    assert load(state_path).protect == "ham"


def test_open_state_saved_model_continues_learning(tmp_path):
    model = MailFilter()
    model.learn_one(PRIVATE_MAIL, "ham")
    model.save(tmp_path / "model")
    with open_state(tmp_path / "model") as engine:
        engine.process({"body": "pills", "label": "spam"})
    assert list(load(tmp_path / "model").classes) == ["ham", "spam"]


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("PRAGMA user_version = 99", "upgrade streamnb"),
        ("PRAGMA application_id = 1", "another program's database"),
        ("UPDATE saved SET value = substr(value, 1, 40)", "damaged"),
    ],
)
def test_load_invalid_file_raises_with_cause(statement, cause, state_path):
    with closing(sqlite3.connect(state_path, isolation_level=None)) as connection:
        connection.execute(statement)
    with pytest.raises(StreamnbError, match=cause):
        load(state_path)


def test_open_state_other_file_is_unchanged(tmp_path):
    (notes := tmp_path / "notes").write_text("not a state\n" * 100)
    with pytest.raises(StreamnbError, match="name a file that streamnb saved"), open_state(notes):
        pass
    assert notes.read_text() == "not a state\n" * 100


@pytest.mark.parametrize("has_ledger", [True, False], ids=["state", "saved model"])
def test_open_state_read_only_refuses_writes(has_ledger, state_path):
    if not has_ledger:
        load(state_path).save(state_path)
    before = state_path.read_bytes()
    with open_state(state_path, save=False) as engine:
        for event in [{"body": "pills", "label": "spam"}, {"body": "pills"}, {"id": "m", "forget": True}]:
            with pytest.raises(StreamnbError, match="read-only"):
                engine.process(event)
        with pytest.raises(StreamnbError, match="read-only"):
            engine.apply_delta(ModelDelta(pending_count=1))
        with pytest.raises(sqlite3.OperationalError, match="readonly"):
            engine.ledger.delete_row("m", b"")
        assert engine.model.get_summary()["messages"] == {"ham": 1}
    assert state_path.read_bytes() == before


def test_open_state_missing_counter_raises(state_path):
    counters = serialize({"model_version": 1, "waiting": 0})
    with closing(sqlite3.connect(state_path, isolation_level=None)) as connection:
        connection.execute("UPDATE saved SET value = ? WHERE name = 'clocks'", (counters,))
    with pytest.raises(StreamnbError, match=r"damaged .*`learned`"), open_state(state_path):
        pass


def test_open_state_unknown_model_name_raises_with_choices():
    with pytest.raises(StreamnbError, match=r"one of filter, .* got 'bayes'"), open_state(None, "bayes"):
        pass
