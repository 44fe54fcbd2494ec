"""The file in which a worker keeps its ledger shards between runs."""

import fcntl
import logging
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from streamnb.engine.ledger import Ledger
from streamnb.errors import StreamnbError
from streamnb.storage.database import StateDatabase
from streamnb.storage.formats import SavedKey
from streamnb.storage.serialization import convert_stored_value
from streamnb_consumers.kafka.formats import LocalCheckpoint
from streamnb_consumers.outputs import open_private

_logger = logging.getLogger("streamnb")


@contextmanager
def open_local_cache(directory: Path | None, group: str) -> Iterator[StateDatabase]:
    """Lock and open the group's file in `directory`. Without a directory, the file is temporary."""
    if directory is None:
        with closing(_open_database(None)) as database, database.translate_errors():
            yield database
        return
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    path = directory / f"{group}.cache"
    with open_private(directory / f"{group}.lock") as lock_file:
        try:
            fcntl.flock(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise StreamnbError(f"{directory} is in use by another worker; give each its own --state-dir") from None
        with closing(_open_or_replace_database(path)) as database, database.translate_errors():
            try:
                yield database
            except sqlite3.DatabaseError as error:
                if not getattr(error, "sqlite_errorname", "").startswith("SQLITE_CORRUPT"):
                    raise
                path.unlink()
                raise StreamnbError(f"{path} was corrupt, and has been deleted; restart the worker") from None


def read_local_checkpoint(database: StateDatabase) -> LocalCheckpoint | None:
    value = database.read_value(SavedKey.LOCAL_CHECKPOINT)
    return None if value is None else convert_stored_value(value, LocalCheckpoint)


def _open_or_replace_database(path: Path) -> StateDatabase:
    try:
        return _open_database(path)
    except StreamnbError:
        _logger.warning("%s is unreadable, so its shards will be restored from Kafka", path)
        path.unlink()
        return _open_database(path)


def _open_database(path: Path | None) -> StateDatabase:
    database = StateDatabase(path)
    read_local_checkpoint(database)  # raises if it is corrupt
    Ledger(database)  # creates the table, which is committed so that a rollback keeps it
    database.commit()
    return database
