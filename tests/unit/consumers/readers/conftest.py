import json
import logging
from pathlib import Path

import pytest

from streamnb_consumers.decoders.dispatch import decode_record, encode_record_as_json
from streamnb_consumers.readers.options import ReaderOptions
from streamnb_consumers.readers.source import Source


@pytest.fixture(autouse=True)
def _use_temporary_directory(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    caplog.set_level(logging.INFO, "streamnb")


@pytest.fixture
def write_file():
    def write_file(name, content):
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    return write_file


@pytest.fixture
def read_records():
    """Each argument is PATH or LABEL=PATH."""

    def read_records(*arguments, **options):
        parts = [argument.rpartition("=") for argument in arguments]
        source = Source([(Path(path), label or None) for label, _, path in parts], ReaderOptions(**options))
        return [record for batch in source.read_batches() for record in batch]

    return read_records


@pytest.fixture
def read_events(read_records):
    """The events as `publish` would send them, as dicts. Asserts that the reader rejects no record."""

    def read_events(*arguments, **options):
        records = read_records(*arguments, **options)
        assert [record.rejection for record in records if record.rejection] == []
        return [json.loads(encode_record_as_json(record, decode_record(record))) for record in records]

    return read_events
