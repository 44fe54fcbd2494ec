from contextlib import closing

import pytest

from streamnb.engine.ledger import Ledger, LedgerRow
from streamnb.storage.database import StateDatabase
from streamnb.storage.formats import SavedKey
from streamnb_consumers.kafka.formats import LocalCheckpoint
from streamnb_consumers.kafka.ledger_changelog import LedgerChangelog
from streamnb_consumers.kafka.local_cache import open_local_cache, read_local_checkpoint

RETENTION_SECONDS = 1000
END_OFFSET = 50


@pytest.fixture
def database():
    with closing(StateDatabase()) as database:
        yield database


@pytest.fixture
def ledger(database):
    """One row in each shard."""
    ledger = Ledger(database)
    for message_id in ("m2", "m3"):
        ledger.write_row(LedgerRow(message_id))
    return ledger


@pytest.fixture
def create_changelog(client, topics, database, ledger, clock):
    client.get_end_offsets.side_effect = lambda partitions: dict.fromkeys(partitions, END_OFFSET)
    client.get_topic_config.return_value = {"delete.retention.ms": str(RETENTION_SECONDS * 1000)}
    client.read_to_end.return_value = []

    def create_with_cache(topic_id="ledger-id", offset=40, age=0):
        checkpoint = LocalCheckpoint(topic_id, {0: offset, 1: offset}, clock.seconds - age, has_unowned_rows=False)
        database.write_value(SavedKey.LOCAL_CHECKPOINT, checkpoint)
        return LedgerChangelog(client, topics, "ledger-id", database, ledger)

    return create_with_cache


@pytest.mark.parametrize(
    ("cache", "expected_offset", "expected_ids"),
    [
        pytest.param({"age": RETENTION_SECONDS / 2 - 1}, 40, ["m2"], id="valid"),
        pytest.param({"age": RETENTION_SECONDS / 2}, 0, [], id="could_miss_a_deletion"),
        pytest.param({"age": -1}, 0, [], id="clock_moved_back"),
        pytest.param({"offset": END_OFFSET + 1}, 0, [], id="ahead_of_the_topic"),
        pytest.param({"topic_id": "deleted-id"}, 0, [], id="recreated_topic"),
    ],
)
def test_restore_shards_keeps_only_valid_cached_rows(
    create_changelog, client, ledger, cache, expected_offset, expected_ids
):
    list(create_changelog(**cache).restore_shards({1}))

    client.connection.create_consumer().seek.assert_called_once_with(("g-ledger", 1), expected_offset)
    assert [row.message_id for row in ledger] == expected_ids


def test_restore_shards_closed_during_deletion_saves_that_rows_remain(create_changelog, database):
    changelog = create_changelog()
    with closing(changelog.restore_shards({1})) as steps:
        next(steps)
    changelog.save_cache()

    checkpoint = read_local_checkpoint(database)
    assert (checkpoint.offsets, checkpoint.has_unowned_rows) == ({1: 40}, True)


@pytest.mark.parametrize(("is_restored", "expected_age"), [(True, 0), (False, 60)], ids=["restored", "restoring"])
def test_mark_committed_refreshes_only_a_restored_cache(create_changelog, database, clock, is_restored, expected_age):
    changelog = create_changelog()
    clock.seconds += 60
    changelog.mark_committed({1: 70}, is_restored=is_restored)

    checkpoint = read_local_checkpoint(database)
    assert (checkpoint.offsets, clock.seconds - checkpoint.up_to_date_at) == ({0: 40, 1: 70}, expected_age)


def test_open_local_cache_with_incomplete_checkpoint_replaces_the_file(tmp_path):
    with open_local_cache(tmp_path, "g") as database:
        database.write_value(SavedKey.LOCAL_CHECKPOINT, {"topic_id": "ledger-id"})
        database.commit()

    with open_local_cache(tmp_path, "g") as database:
        assert read_local_checkpoint(database) is None
