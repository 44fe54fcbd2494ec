"""Maps a function over batches in several processes, preserving their order."""

import gc
import multiprocessing
import os
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from itertools import chain, islice
from threading import Thread
from typing import Any, TypeVar

from msgspec import msgpack

from streamnb.errors import StreamnbError

BatchT = TypeVar("BatchT")
ResultT = TypeVar("ResultT")

MAX_DEFAULT_JOBS = 4  # learning runs on one core, and cannot keep up with more
SERIAL_BATCH_COUNT = 3  # so that short runs start no process, and long ones fork with their kernels loaded
_worker_task: tuple[Callable[[Any], Any], type]  # in a child process: the function, and the type of a batch


def get_default_job_count() -> int:
    """The cores available to this process on Linux; elsewhere 1, since forking is unsafe there."""
    return min(len(os.sched_getaffinity(0)), MAX_DEFAULT_JOBS) if hasattr(os, "sched_getaffinity") else 1


def map_ordered(
    function: Callable[[BatchT], ResultT],
    batches: Iterable[BatchT],
    types: tuple[type[BatchT], type[ResultT]],
    job_count: int,
) -> Iterator[tuple[BatchT, ResultT]]:
    """Yield each batch with its result. Several jobs read a few batches ahead, and exchange them as MessagePack."""
    batch_type, result_type = types
    batches = iter(batches)
    for batch in islice(batches, SERIAL_BATCH_COUNT if job_count > 1 else None):
        yield batch, function(batch)
    if next_batches := list(islice(batches, 1)):
        try:
            for batch, future in _submit_batches(function, chain(next_batches, batches), batch_type, job_count):
                yield batch, msgpack.decode(future.result(), type=result_type)
        except BrokenExecutor:
            raise StreamnbError("a reading process was killed, perhaps for lack of memory; try --jobs 1") from None


def _submit_batches(
    function: Callable[[BatchT], object], batches: Iterable[BatchT], batch_type: type[BatchT], job_count: int
) -> Iterator[tuple[BatchT, Future[bytes]]]:
    pending: deque[tuple[BatchT, Future[bytes]]] = deque()
    gc.freeze()  # otherwise a collection in any of the processes would touch, and so copy, every shared object
    context = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(job_count, context, _initialize_worker, (function, batch_type)) as pool:
        for batch in batches:
            pending.append((batch, pool.submit(_run_task, msgpack.encode(batch))))
            if len(pending) > 2 * job_count:
                yield pending.popleft()
        yield from pending


def _initialize_worker(function: Callable[[Any], Any], batch_type: type) -> None:
    global _worker_task
    _worker_task = function, batch_type
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run_task(batch: bytes) -> bytes:
    function, batch_type = _worker_task
    return msgpack.encode(function(msgpack.decode(batch, type=batch_type)))
