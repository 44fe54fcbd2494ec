"""Merges the records of several readers, preserving the order within each."""

import heapq
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from operator import itemgetter

from streamnb_consumers.decoders.dispatch import get_record_time
from streamnb_consumers.readers.batching import split_into_batches
from streamnb_consumers.records import SourceRecord

ReaderFactory = Callable[[], Iterator[list[SourceRecord]]]  # each call reads the input from its start
_KeyedRecords = Iterator[tuple[float, SourceRecord | None]]

TIMESTAMP_SAMPLE_SIZE = 100  # an input is merged by time only if one of its first records has a time


def find_start_time(create_reader: ReaderFactory) -> float | None:
    times = map(get_record_time, islice(_read_records(create_reader), TIMESTAMP_SAMPLE_SIZE))
    return next((time for time in times if time is not None), None)


def merge_by_time(factories: Sequence[ReaderFactory], start_times: Sequence[float]) -> Iterator[list[SourceRecord]]:
    """A record without a time follows the previous record of its input."""

    def key_by_time(create_reader: ReaderFactory, time: float) -> _KeyedRecords:
        yield time, None  # a placeholder, so that the input is opened only when the merge reaches its start time
        for record in _read_records(create_reader):
            time = get_record_time(record) or time
            yield time, record

    return _merge_by_key([key_by_time(factory, time) for factory, time in zip(factories, start_times, strict=True)])


def merge_proportionally(factories: Sequence[ReaderFactory]) -> Iterator[list[SourceRecord]]:
    """Interleave the inputs in proportion to their lengths, so that they end together."""

    def key_by_position(create_reader: ReaderFactory) -> _KeyedRecords:
        record_count = sum(map(len, create_reader()))
        for index, record in enumerate(_read_records(create_reader)):
            yield (index + 0.5) / record_count, record

    return _merge_by_key([key_by_position(factory) for factory in factories])


def _read_records(create_reader: ReaderFactory) -> Iterator[SourceRecord]:
    return chain.from_iterable(create_reader())


def _merge_by_key(inputs: Sequence[_KeyedRecords]) -> Iterator[list[SourceRecord]]:
    return split_into_batches(record for _, record in heapq.merge(*inputs, key=itemgetter(0)) if record)
