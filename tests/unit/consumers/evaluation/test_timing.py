from time import perf_counter, sleep

import numba

from streamnb_consumers.evaluation.timing import Stopwatch


def test_stopwatch_sums_blocks_and_excludes_every_compilation():
    stopwatch, start_time = Stopwatch(), perf_counter()
    for _ in range(2):
        with stopwatch.measure_block():
            sleep(0.005)
            for _ in range(5):
                numba.njit(lambda x: x + 1)(1)
    assert 0.01 <= stopwatch.seconds < (perf_counter() - start_time) / 2
