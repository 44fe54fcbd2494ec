"""The SQLite file of a saved model, a state or a worker's cache."""

import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from streamnb.errors import StreamnbError
from streamnb.storage.formats import APPLICATION_ID, FORMAT_VERSION, SAVED_TABLE_SCHEMA, ModelDocument, SavedKey
from streamnb.storage.serialization import deserialize, serialize

StrPath = str | os.PathLike[str]

_REMEDIES = {
    "SQLITE_BUSY": "another run is using it, so wait for that one to end",
    "SQLITE_CORRUPT": "restore it from a backup, or replay the logs into a new state",
    "SQLITE_FULL": "free some disk space (TMPDIR names the directory for temporary files)",
    "SQLITE_NOTADB": "name a file that streamnb saved, or a new one",
}


class StateDatabase:
    """An open file, always inside a transaction. Without a `path`, a temporary file that is deleted on closing."""

    def __init__(self, path: StrPath | None = None, *, read_only: bool = False) -> None:
        self.name = "the temporary ledger" if path is None else os.fspath(path)
        self.is_read_only = read_only
        if path is not None and not read_only and not Path(path).exists():
            Path(path).touch(mode=0o600)
        self._begin_statement = "BEGIN" if read_only else "BEGIN IMMEDIATE"
        # Not mode=ro: a reader must be able to roll back the journal of a writer that was killed.
        uri = "" if path is None else f"{Path(path).resolve(strict=True).as_uri()}?mode=rw"
        with self.translate_errors():
            self.connection = sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False)
            self.connection.executescript(
                f"""
                PRAGMA trusted_schema = OFF;
                PRAGMA page_size = 16384;
                PRAGMA cache_size = -49152;
                PRAGMA secure_delete = {path is not None};
                PRAGMA query_only = {read_only};
                {self._begin_statement};
                """
            )
            self.is_empty = self._query_scalar("SELECT count(*) FROM sqlite_schema") == 0
            if not self.is_empty:
                self._check_format()
            elif not read_only:
                self.connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                self.connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
                self.connection.execute(SAVED_TABLE_SCHEMA)

    def read_value(self, key: SavedKey) -> Any:
        """The value stored under `key`, or None."""
        if self.is_empty:
            return None
        with self.translate_errors():
            row = self.connection.execute("SELECT value FROM saved WHERE name = ?", (key,)).fetchone()
        return row and deserialize(row[0])

    def write_value(self, key: SavedKey, value: object) -> None:
        self.check_writable()
        self.connection.execute("REPLACE INTO saved (name, value) VALUES (?, ?)", (key, serialize(value)))
        self.is_empty = False

    def check_writable(self) -> None:
        if self.is_read_only:
            raise StreamnbError(f"{self.name}: the state is open read-only; open it with save=True to change it")

    def set_read_only(self) -> None:
        """Refuse all further writes, and end the transaction, whose lock would block another process's writes."""
        self.connection.executescript("PRAGMA query_only = ON")  # executescript commits first
        self.is_read_only = True

    def commit(self) -> None:
        self.connection.execute("COMMIT")
        self.connection.execute(self._begin_statement)

    def rollback(self) -> None:
        self.connection.rollback()
        self.connection.execute(self._begin_statement)

    def close(self) -> None:
        """Close the file, discarding uncommitted changes."""
        self.connection.close()

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        """Raise SQLite's errors as StreamnbError, with the file name and a remedy."""
        try:
            yield
        except sqlite3.DatabaseError as error:
            remedy = _REMEDIES.get(getattr(error, "sqlite_errorname", ""), "check the path, the disk and permissions")
            raise StreamnbError(f"{self.name}: {error}; {remedy}") from None

    def _query_scalar(self, query: str) -> Any:
        return self.connection.execute(query).fetchone()[0]

    def _check_format(self) -> None:
        if self._query_scalar("PRAGMA application_id") != APPLICATION_ID:
            raise StreamnbError(f"{self.name}: another program's database; {_REMEDIES['SQLITE_NOTADB']}")
        if (version := self._query_scalar("PRAGMA user_version")) > FORMAT_VERSION:
            raise StreamnbError(f"{self.name}: format {version} is newer than {FORMAT_VERSION}; upgrade streamnb")


def write_model_file(path: StrPath, document: ModelDocument) -> None:
    """Atomically replace the file at `path` with one that holds only a model."""
    target_path = Path(path).resolve()
    with tempfile.TemporaryDirectory(dir=target_path.parent, prefix=".streamnb-") as directory:
        temporary_path = Path(directory, target_path.name)
        with closing(StateDatabase(temporary_path)) as database, database.translate_errors():
            database.write_value(SavedKey.MODEL, document)
            database.commit()
        temporary_path.replace(target_path)
