"""Files that commands write."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import BinaryIO

from streamnb.errors import StreamnbError
from streamnb_consumers.records import Rejection, SourceRecord, encode_reject
from streamnb_consumers.terminal import print_status

_MAX_PRINTED_REJECTS = 20  # if there is a rejects file


def open_private(path: Path) -> BinaryIO:
    """Open a file for writing; a new one is readable only by its owner."""
    return open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600))


def check_output_paths(input_paths: Iterable[Path], output_paths: Iterable[Path | None]) -> None:
    """Raise StreamnbError if an output would overwrite an input or another output."""
    used_paths = [path for path in input_paths if path.is_file()]
    for output in output_paths:
        if output is None or (output.exists() and not output.is_file()):
            continue
        for other in used_paths:
            if output.resolve() == other.resolve() or (output.exists() and other.exists() and output.samefile(other)):
                raise StreamnbError(f"{output} would overwrite {other}; name another file")
        used_paths.append(output)


class RejectWriter:
    """Reports invalid records on standard error, and writes them whole to `file` if there is one."""

    def __init__(self, file: BinaryIO | None) -> None:
        self.count = 0
        self._file = file

    def write_reject(self, record: SourceRecord, rejection: Rejection) -> None:
        self.count += 1
        if self._file:
            self._file.write(encode_reject(record, rejection.reason) + b"\n")
            self._file.flush()
        if self.count <= _MAX_PRINTED_REJECTS or not self._file:
            print_status(f"{record.location}: {rejection.reason}")
        elif self.count == _MAX_PRINTED_REJECTS + 1:
            print_status(f"further rejects are only in {self._file.name}")


@contextmanager
def open_rejects(path: Path | None) -> Iterator[RejectWriter]:
    with nullcontext() if path is None else open_private(path) as file:
        yield RejectWriter(file)
