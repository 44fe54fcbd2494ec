import bz2
import gzip
import lzma
import random

import pytest

from streamnb.errors import ErrorCode, StreamnbError
from streamnb_consumers.readers.streams import zstd

COMPRESSORS = {
    "gz": gzip.compress,
    "bz2": lambda data: bz2.compress(data, 1),
    "xz": lambda data: lzma.compress(data, preset=0),
    "zst": lambda data: zstd.compress(data, options={zstd.CompressionParameter.checksum_flag: True}),
}
LINES = [b'{"body": "%s"}' % random.Random(seed).randbytes(100).hex().encode() for seed in range(3000)]
LOG = b"\n".join(LINES) + b"\n"


@pytest.mark.parametrize("extension", COMPRESSORS)
def test_compressed_streams_concatenated_without_extension_are_read(extension, write_file, read_records):
    compress = COMPRESSORS[extension]
    write_file("log", compress(LOG[:1000]) + compress(LOG[1000:]))
    assert [record.data for record in read_records("log")] == LINES


@pytest.mark.parametrize("extension", COMPRESSORS)
def test_compressed_log_truncated_keeps_complete_records(extension, write_file, read_records):
    compressed = COMPRESSORS[extension](LOG)
    *complete, last = read_records(write_file(f"log.jsonl.{extension}", compressed[: len(compressed) * 3 // 4]))
    assert len(complete) > 1000
    assert [record.data for record in complete] == LINES[: len(complete)]
    assert last.rejection.code is ErrorCode.READ_FAILURE
    assert "truncated" in last.rejection.reason
    assert last.location == f"log.jsonl.{extension}:{len(complete) + 1}"
    assert LINES[len(complete)].startswith(last.raw_bytes)


@pytest.mark.parametrize("extension", COMPRESSORS)
def test_compressed_log_corrupt_ends_with_rejection(extension, write_file, read_records):
    compressed = bytearray(COMPRESSORS[extension](LOG))
    compressed[-3000] ^= 0xFF
    rejection = read_records(write_file("log.jsonl", compressed))[-1].rejection
    assert rejection.code is ErrorCode.READ_FAILURE
    assert "corrupt" in rejection.reason


def test_compressed_log_corrupt_from_start_raises(write_file, read_records):
    with pytest.raises(StreamnbError, match=r"log\.gz: .*corrupt"):
        read_records(write_file("log.gz", b"\x1f\x8bnot gzip at all"))
