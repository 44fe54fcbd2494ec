"""A worker's global store: the group's model and input offsets, as the latest snapshot plus the later deltas."""

import time
from collections.abc import Iterable

from kafka import KafkaConsumer
from kafka.consumer.fetcher import ConsumerRecord

from streamnb.engine.engine import Engine
from streamnb_consumers.kafka.client import ClusterClient, assign_partitions, poll_records
from streamnb_consumers.kafka.formats import GroupTopics, InputOffsets, Snapshot, decode_delta_record


class ModelReplica:
    """Applies the deltas topic to `engine`, which must have the model and the counters of `snapshot`."""

    def __init__(
        self, client: ClusterClient, consumer: KafkaConsumer, topics: GroupTopics, engine: Engine, snapshot: Snapshot
    ) -> None:
        self._client, self._consumer, self._partition = client, consumer, topics.deltas
        self.engine = engine
        self.input_offsets = snapshot.input_offsets
        self._applied_offsets = snapshot.applied_offsets  # a worker's own deltas are in its model before it reads them
        assign_partitions(consumer, {self._partition: snapshot.delta_offset})

    @property
    def delta_offset(self) -> int:
        """The next offset to read in the deltas topic."""
        return int(self._consumer.position(self._partition, timeout_ms=1000))

    @property
    def lag(self) -> int:
        return max(0, (self._consumer.highwater(self._partition) or 0) - self.delta_offset)

    def poll_deltas(self) -> None:
        """Apply the deltas that are already fetched, without blocking."""
        self._apply_records(poll_records(self._consumer, 0))

    def catch_up(self) -> None:
        """Apply every delta that has been written so far."""
        for records in self._client.read_to_end(self._consumer):
            self._apply_records(records)

    def mark_committed(self, delta_offsets: Iterable[int], input_offsets: InputOffsets) -> None:
        """Register this worker's own delta records, so that they are not applied a second time."""
        self._applied_offsets.update(delta_offsets)
        self._update_input_offsets(input_offsets)

    def create_snapshot(self) -> Snapshot:
        """The engine must have no uncommitted changes, and the snapshot must be encoded before it changes again."""
        model = self.engine.model.serialize_model()
        return Snapshot(
            self.delta_offset, self._applied_offsets, self.input_offsets, self.engine.counters, model, time.time()
        )

    def _apply_records(self, records: list[ConsumerRecord]) -> None:
        for record in records:
            if record.offset in self._applied_offsets:
                self._applied_offsets.remove(record.offset)
            else:
                delta_record = decode_delta_record(record.value)
                self.engine.apply_delta(delta_record.delta)
                self._update_input_offsets(delta_record.input_offsets)

    def _update_input_offsets(self, input_offsets: InputOffsets) -> None:
        for topic_id, offsets in input_offsets.items():
            self.input_offsets.setdefault(topic_id, {}).update(offsets)
