"""Measures elapsed time without compilation."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter

from numba.core.event import install_timer


class Stopwatch:
    """Sums the duration of code blocks, minus the time in which numba compiles a kernel or loads it from its cache.

    A warm-up would not suffice: some kernels first run late in a stream, such as at the first eviction.
    """

    def __init__(self) -> None:
        self.seconds = 0.0

    @contextmanager
    def measure_block(self) -> Iterator[None]:
        start_time = perf_counter()  # first, so that subtracting a nested stopwatch also subtracts its overhead
        compile_seconds: list[float] = []
        with install_timer("numba:compiler_lock", compile_seconds.append):
            yield
        self.seconds += perf_counter() - start_time - sum(compile_seconds)
