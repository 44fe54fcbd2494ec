"""One commit: what its transaction contains, the order of its steps, and the offsets that result."""

from collections.abc import Mapping
from typing import NamedTuple

from kafka import ConsumerGroupMetadata, TopicPartition, errors

from streamnb.engine.results import ChangeSet
from streamnb_consumers.kafka.formats import (
    GroupTopics,
    InputOffsets,
    ProducerRecord,
    encode_delta_records,
    encode_ledger_records,
)
from streamnb_consumers.kafka.producer import TransactionalProducer
from streamnb_consumers.monitoring import BatchStats


class CommittedOffsets(NamedTuple):
    consumer_offsets: dict[TopicPartition, int]  # the next offset to read, for each partition that advanced
    input_offsets: InputOffsets  # the same, by topic id
    changelog_offsets: dict[int, int]  # the offset after the last row written, by shard
    delta_offsets: list[int]  # of each delta record
    record_offsets: list[int]  # of each record passed to `add_record`


class Checkpoint:
    """Accumulates the effects of a batch, and commits all of them or none.

    Parameters
    ----------
    topic_ids
        The ids of the consumed topics, by name.
    previous_offsets
        The consumer offsets that are already committed.

    """

    def __init__(
        self, topics: GroupTopics, topic_ids: Mapping[str, str], previous_offsets: Mapping[TopicPartition, int]
    ) -> None:
        self._topics, self._topic_ids, self._previous_offsets = topics, topic_ids, previous_offsets
        self._changes = ChangeSet()
        self._records: list[ProducerRecord] = []
        self._offsets: dict[tuple[str, int], int] = {}  # plain tuples, which are faster to create for every record
        self.byte_count = 0  # of features and record values, which are all that can be large
        self.stats = BatchStats()

    @property
    def is_empty(self) -> bool:
        """Whether a commit would change nothing. Ledger and model changes always come with an advanced offset."""
        return not self._records and not self._get_advanced_offsets()

    def add_changes(self, changes: ChangeSet) -> None:
        self._changes.rows.update(changes.rows)
        self._changes.delta.updates += changes.delta.updates
        self._changes.delta.pending_count += changes.delta.pending_count
        self.byte_count += changes.feature_bytes

    def add_record(self, record: ProducerRecord) -> None:
        self._records.append(record)
        self.byte_count += len(record.value or b"")

    def store_offset(self, topic: str, partition: int, next_offset: int) -> None:
        self._offsets[topic, partition] = next_offset

    def commit(self, producer: TransactionalProducer, group_metadata: ConsumerGroupMetadata) -> CommittedOffsets:
        """Commit in one transaction, provided that `group_metadata` has the group's current generation."""
        # An evicted member has generation -1, which the broker accepts without a check.
        if group_metadata.generation_id <= 0:
            raise errors.CommitFailedError("this worker is no longer a member of the group")
        consumer_offsets = self._get_advanced_offsets()
        input_offsets = self._index_by_topic_id(consumer_offsets)
        changelog_records = encode_ledger_records(self._topics, self._changes.rows)
        delta_records = encode_delta_records(self._topics, self._changes.delta, input_offsets) if input_offsets else []
        # The broker checks the generation only together with an offset, so a placeholder is sent if there is none.
        stored_offsets = {TopicPartition(*partition): offset for partition, offset in self._offsets.items()}
        fenced_offsets = stored_offsets or {self._topics.settings: 1}

        def write_contents() -> CommittedOffsets:
            futures = [producer.send_records(records) for records in (changelog_records, delta_records, self._records)]
            # The records reach the logs before the generation is checked. So if this transaction commits, any later
            # owner of its partitions finds them before the end offsets, and waits for them.
            producer.flush()
            # `get` raises for a record that expired unsent. The client would commit without it.
            changelog_metadata, delta_metadata, record_metadata = (
                [future.get() for future in record_futures] for record_futures in futures
            )
            producer.send_offsets(fenced_offsets, group_metadata)
            return CommittedOffsets(
                consumer_offsets,
                input_offsets,
                changelog_offsets={metadata.partition: metadata.offset + 1 for metadata in changelog_metadata},
                delta_offsets=[metadata.offset for metadata in delta_metadata],
                record_offsets=[metadata.offset for metadata in record_metadata],
            )

        return producer.run_transaction(write_contents)

    def _index_by_topic_id(self, offsets: Mapping[TopicPartition, int]) -> InputOffsets:
        input_offsets: InputOffsets = {}
        for (topic, partition), offset in offsets.items():
            input_offsets.setdefault(self._topic_ids[topic], {})[partition] = offset
        return input_offsets

    def _get_advanced_offsets(self) -> dict[TopicPartition, int]:
        return {
            TopicPartition(*partition): offset
            for partition, offset in self._offsets.items()
            if offset != self._previous_offsets.get(partition)
        }
