import random
import tracemalloc
from itertools import chain, repeat

import pytest

from streamnb.errors import ErrorCode
from streamnb_consumers.readers.blocks import read_line_blocks, read_whole_block


def test_read_line_blocks_oversized_line_is_rejected_in_bounded_memory():
    chunks = chain([b"a\n"], (b"x" * size for size in [2**18] * 199), [b"x\nb\n"])
    tracemalloc.start()
    first, oversized, last = read_line_blocks(chunks, max_line_bytes=2**20)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (first.data, first.rejection, last.data, last.rejection) == (b"a\n", None, b"b\n", None)
    assert oversized.rejection.code is ErrorCode.EVENT_TOO_LARGE
    assert (oversized.size, set(oversized.data)) == (199 * 2**18 + 2, {ord("x")})
    assert peak_bytes < 2**22


@pytest.mark.parametrize("allow_bare_cr", [False, True], ids=["LF", "LF or CR"])
def test_read_line_blocks_any_chunking_splits_no_line(allow_bare_cr):
    rng = random.Random(1)
    for _ in range(300):
        chunks = [bytes(rng.choices(b"ab\r\n", k=rng.randint(1, 6))) for _ in range(8)]
        blocks = read_line_blocks(iter(chunks), allow_bare_cr=allow_bare_cr)
        assert [line for block in blocks for line in block.data.splitlines(True)] == b"".join(chunks).splitlines(True)


def test_read_whole_block_endless_input_is_rejected_with_prefix():
    block = read_whole_block(repeat(b"x" * 2**20))
    assert (block.rejection.code, block.data) == (ErrorCode.EVENT_TOO_LARGE, b"x" * 2**16)
