"""Reads the decompressed bytes of a file or pipe as they arrive."""

import bz2
import gzip
import lzma
import re
import select
import sys
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BufferedIOBase, BufferedReader, FileIO, RawIOBase
from typing import Any

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

STDIN = "-"
CHUNK_BYTES = 2**20
READ_ERRORS = (EOFError, OSError, UnicodeError, lzma.LZMAError, zlib.error, zstd.ZstdError)
_FIRST_CHUNK_TIMEOUT_SECONDS = 0.1  # a pipe's format is detected from its first chunk, so that one waits for more data
_ZSTD_READ_BYTES = 1024
_MAGIC_BYTES = 8
_COMPRESSION_MAGIC = re.compile(
    rb"(?P<gzip>\x1f\x8b)|(?P<bz2>BZh\d[1\x17])|(?P<xz>\xfd7zXZ\0)|(?P<zstd>\x28\xb5\x2f\xfd|[P-_]\x2a\x4d\x18)"
)


class _ShortReader(RawIOBase):
    """Limits ZstdFile's reads, which otherwise wait for 128 KiB from a pipe and lose as much before a corrupt byte."""

    def __init__(self, file: BufferedReader) -> None:
        self._file = file

    def read(self, size: int = -1) -> bytes:
        return self._file.read1(min(size, _ZSTD_READ_BYTES))


_DECOMPRESSORS: dict[str | None, Callable[[Any], BufferedIOBase]] = {
    "gzip": gzip.open,
    "bz2": bz2.open,
    "xz": lzma.open,
    "zstd": lambda file: zstd.open(_ShortReader(file)),
}


@contextmanager
def open_input(path: str) -> Iterator[tuple[BufferedIOBase, BufferedIOBase]]:
    """Yield the file and a stream of its decompressed content. If it is not compressed, they are the same object."""
    # Unlike open(), this makes no isatty system call, which matters for the many files of a Maildir.
    with BufferedReader(FileIO(sys.stdin.fileno() if path == STDIN else path, closefd=path != STDIN)) as file:
        magic = _COMPRESSION_MAGIC.match(file.peek(_MAGIC_BYTES))
        yield file, _DECOMPRESSORS[magic.lastgroup](file) if magic else file


def is_compressed(path: str) -> bool:
    with open_input(path) as (file, stream):
        return stream is not file


def read_chunks(path: str) -> Iterator[bytes]:
    """Yield about CHUNK_BYTES at a time, or what a slow pipe has delivered. READ_ERRORS follow all readable data."""
    with open_input(path) as (file, stream):
        is_pipe, deadline = not file.seekable(), time.monotonic() + _FIRST_CHUNK_TIMEOUT_SECONDS
        buffered: list[bytes] = []
        byte_count = 0
        try:
            while data := stream.read1(CHUNK_BYTES):
                buffered.append(data)
                byte_count += len(data)
                if byte_count >= CHUNK_BYTES or (is_pipe and not _wait_until_readable(file, deadline)):
                    yield b"".join(buffered)
                    buffered, byte_count = [], 0
        except READ_ERRORS:
            if buffered:
                yield b"".join(buffered)
            raise
        if buffered:
            yield b"".join(buffered)


def _wait_until_readable(pipe: BufferedIOBase, deadline: float) -> bool:
    readable, _, _ = select.select([pipe], [], [], max(deadline - time.monotonic(), 0))
    return bool(readable)
