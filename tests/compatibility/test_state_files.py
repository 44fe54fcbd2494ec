"""Files that a release stored still open, whole. `dev.freeze` wrote the samples; they never change."""

import gzip
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from streamnb import load
from streamnb.models.registry import MODELS
from streamnb.state import open_state
from streamnb.storage.serialization import deserialize
from tests.support.assertions import assert_close, is_sum_of_rows


@pytest.fixture(params=sorted(Path(__file__).parent.glob("format-*")), ids=lambda directory: directory.name)
def sample_directory(request):
    return request.param


@pytest.fixture(params=MODELS)
def model_name(request):
    return request.param


@pytest.fixture
def state_path(sample_directory, model_name, tmp_path):
    (tmp_path / "state").write_bytes(gzip.decompress((sample_directory / f"{model_name}.state.gz").read_bytes()))
    return tmp_path / "state"


def read_tables(path):
    with closing(sqlite3.connect(path)) as connection:
        connection.row_factory = sqlite3.Row
        saved = {row["name"]: deserialize(row["value"]) for row in connection.execute("SELECT * FROM saved")}
        return saved, list(map(dict, connection.execute("SELECT * FROM ledger ORDER BY id, digest")))


def test_open_state_sample_gives_released_predictions(state_path, sample_directory, model_name):
    expected = json.loads(gzip.decompress((sample_directory / "expected.json.gz").read_bytes()))
    assert list(load(state_path).classes) == ["ham", "spam"]
    with open_state(state_path) as engine:
        assert is_sum_of_rows(engine.model, engine.ledger)
        assert_close(list(map(engine.process, expected["later"])), expected["answers"][model_name])


def test_open_state_sample_saves_same_keys_and_values(state_path):
    expected = read_tables(state_path)
    with open_state(state_path):
        pass
    assert_close(read_tables(state_path), expected)


def test_open_state_sample_maps_each_stored_name_to_its_attribute(state_path):
    saved, stored_rows = read_tables(state_path)
    with open_state(state_path, save=False) as engine:
        policy, counters = engine.retention_policy, engine.counters
        rows = sorted(engine.ledger, key=lambda row: (row.message_id, row.digest))
    assert saved["windows"] == {"learned": policy.learned_window, "waiting": policy.pending_window}
    assert saved["clocks"] == {
        "model_version": counters.model_version,
        "learned": counters.learned_count,
        "waiting": counters.pending_count,
    }
    assert stored_rows == [
        {
            "id": row.message_id,
            "digest": row.digest,
            "features": row.features,
            "label": row.label,
            "rank": row.label_priority,
            "guess": row.predicted_label,
            "serial": row.revision,
            "stamp": row.sequence_number,
            "weight": row.weight,
            "margin": row.margin,
            "rival": row.competing_label,
        }
        for row in rows
    ]
