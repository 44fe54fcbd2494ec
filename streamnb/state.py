"""Opens the engine or the model that a file stores."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from streamnb.engine.engine import Engine
from streamnb.engine.state import RetentionPolicy, SequenceCounters
from streamnb.errors import StreamnbError
from streamnb.models.base import Model
from streamnb.models.registry import create_model, deserialize_model
from streamnb.storage.database import StateDatabase, StrPath
from streamnb.storage.formats import SavedKey
from streamnb.storage.serialization import convert_stored_value


@contextmanager
def open_state(
    path: StrPath | None,
    model: str | None = None,
    params: Mapping[str, Any] | None = None,
    *,
    window: int | None = None,
    waiting_window: int | None = None,
    save: bool = True,
) -> Iterator[Engine]:
    """Open the engine stored at `path`, or a new one. It is saved atomically if the block ends without an error.

    Parameters
    ----------
    path
        The state file. With None, nothing is stored.
    model, params
        A model's name, such as "multinomial", and its parameters. They default to the stored ones, and must match them.
    window, waiting_window
        As for `Engine`. They default to the stored ones.
    save
        With False, the file must exist, and the engine raises StreamnbError instead of applying an event.

    """
    is_created = path is not None and save and not Path(path).exists()
    with closing(StateDatabase(path, read_only=not save and path is not None)) as database, database.translate_errors():
        try:
            engine = _read_engine(database, model, params, window, waiting_window)
            if not save:
                database.set_read_only()
                engine.database.set_read_only()
            yield engine
            if save and path is not None:
                _write_engine(engine)
        except BaseException:
            if is_created and path is not None and database.is_empty:
                Path(path).unlink()
            raise


def load(path: StrPath) -> Model:
    """Read the model from a file that `Model.save` or `open_state` wrote."""
    with closing(StateDatabase(path, read_only=True)) as database:
        return _read_model(database, None, None)


def _read_model(database: StateDatabase, name: str | None, params: Mapping[str, Any] | None) -> Model:
    if document := database.read_value(SavedKey.MODEL):
        return deserialize_model(document, database.name, name, params)
    if database.is_read_only:
        raise StreamnbError(f"{database.name}: the file holds no model; train one first, or name another file")
    return create_model(name, params or {})


def _read_engine(
    database: StateDatabase,
    model_name: str | None,
    params: Mapping[str, Any] | None,
    window: int | None,
    waiting_window: int | None,
) -> Engine:
    model = _read_model(database, model_name, params)
    if (stored_policy := database.read_value(SavedKey.RETENTION_POLICY)) is None:
        # The file has no ledger yet, and a read-only one cannot be given one.
        ledger_database = None if database.is_read_only else database
        return Engine(model, window=window, waiting_window=waiting_window, database=ledger_database)
    policy = convert_stored_value(stored_policy, RetentionPolicy)
    return Engine(
        model,
        window=policy.learned_window if window is None else window,
        waiting_window=policy.pending_window if waiting_window is None else waiting_window,
        database=database,
        counters=convert_stored_value(database.read_value(SavedKey.SEQUENCE_COUNTERS), SequenceCounters),
    )


def _write_engine(engine: Engine) -> None:
    engine.ledger.flush()
    engine.database.write_value(SavedKey.MODEL, engine.model.serialize_model())
    engine.database.write_value(SavedKey.RETENTION_POLICY, engine.retention_policy)
    engine.database.write_value(SavedKey.SEQUENCE_COUNTERS, engine.counters)
    engine.database.commit()
