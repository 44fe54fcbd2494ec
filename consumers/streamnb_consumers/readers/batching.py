"""Groups records into batches of bounded size."""

from collections.abc import Iterable, Iterator

from streamnb_consumers.records import SourceRecord

MAX_BATCH_RECORDS = 500
BATCH_BYTES = 2**20  # a batch ends with the record that reaches this size


def split_into_batches(records: Iterable[SourceRecord]) -> Iterator[list[SourceRecord]]:
    """A reader calls this once for each block that it reads, so that no batch waits for a slow pipe."""
    batch: list[SourceRecord] = []
    byte_count = 0
    for record in records:
        batch.append(record)
        byte_count += len(record.data)
        if byte_count >= BATCH_BYTES or len(batch) >= MAX_BATCH_RECORDS:
            yield batch
            batch, byte_count = [], 0
    if batch:
        yield batch
