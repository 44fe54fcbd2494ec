"""A worker's state directory is only a cache."""

import stat
from unittest.mock import Mock

import pytest

from streamnb.errors import StreamnbError
from streamnb_consumers.kafka import ledger_changelog
from tests.support.events import generate_events

EVENTS = list(generate_events(seed=9, count=300))


def test_cache_that_is_current_avoids_restoration_and_is_private(group, tmp_path, monkeypatch):
    directory = tmp_path / "cache"
    decode_ledger_row = Mock(wraps=ledger_changelog.decode_ledger_row)
    monkeypatch.setattr(ledger_changelog, "decode_ledger_row", decode_ledger_row)
    group.create_input()
    for batch in (EVENTS[:150], EVENTS[150:]):
        group.send_input(batch)
        group.run_until_drained(state_directory=directory)

    decode_ledger_row.assert_not_called()
    assert group.find_invariant_violations(EVENTS) == []
    assert not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in [directory, *directory.iterdir()])


def test_cache_that_is_behind_is_updated(group, tmp_path):
    group.create_input()
    for batch, directory in [(EVENTS[:100], tmp_path), (EVENTS[100:200], None), (EVENTS[200:], tmp_path)]:
        group.send_input(batch)
        group.run_until_drained(state_directory=directory)

    assert group.find_invariant_violations(EVENTS) == []


def test_cache_of_deleted_group_with_same_name_is_discarded(group, tmp_path):
    group.create_input()
    group.send_input([{"id": f"m{index}", "forget": True} for index in range(80, 110)])
    group.run_until_drained(state_directory=tmp_path)
    for role in ("settings", "ledger", "handoffs", "deltas", "snapshots"):
        group.delete_topic(group.get_topic(role))
    group.delete_topic(group.input_topic)
    group.create_input()
    for batch, directory in [(EVENTS[:150], None), (EVENTS[150:], tmp_path)]:
        group.send_input(batch)
        group.run_until_drained(state_directory=directory)

    assert group.find_invariant_violations(EVENTS) == []


def test_cache_that_is_corrupt_is_replaced(group, tmp_path):
    (tmp_path / f"{group.name}.cache").write_bytes(b"not a database" * 1000)
    group.create_input()
    group.send_input(EVENTS)
    group.run_until_drained(state_directory=tmp_path)

    assert group.find_invariant_violations(EVENTS) == []


def test_cache_used_by_another_worker_raises(group, tmp_path):
    group.create_input()
    with group.run_worker_thread(state_directory=tmp_path), pytest.raises(StreamnbError, match="its own --state-dir"):
        group.run_until_drained(state_directory=tmp_path)
