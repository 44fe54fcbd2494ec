"""A worker's membership of the consumer group: its partitions, and its position in each."""

from collections.abc import Collection, Mapping
from enum import Enum, auto
from queue import SimpleQueue
from typing import NamedTuple

from kafka import ConsumerRebalanceListener, TopicPartition, errors
from kafka.consumer.fetcher import ConsumerRecord

from streamnb_consumers.kafka.assignor import ShardAssignor
from streamnb_consumers.kafka.client import ClusterClient, poll_records
from streamnb_consumers.kafka.formats import InputOffsets


class ConsumerEvent(Enum):
    """Each invalidates the consumer's positions."""

    PARTITIONS_REVOKED = auto()
    PARTITIONS_ASSIGNED = auto()
    OFFSET_OUT_OF_RANGE = auto()


class SeekResult(NamedTuple):
    partition: TopicPartition
    stored_offset: int | None  # None if the group has never read the partition
    actual_offset: int


class GroupConsumer(ConsumerRebalanceListener):  # type: ignore[misc]
    """Reads the partitions that the group assigns. Newly assigned partitions are paused, and have no valid position."""

    def __init__(
        self,
        client: ClusterClient,
        group: str,
        topics: Collection[str],
        assignor: ShardAssignor,
        session_timeout: float,
    ) -> None:
        self._client, self._topics = client, topics
        self.topic_ids = self._get_topic_ids()
        self._consumer = client.connection.create_consumer(
            group_id=group,
            partition_assignment_strategy=[assignor],
            session_timeout_ms=int(session_timeout * 1000),
            heartbeat_interval_ms=500,  # how soon a worker detects a rebalance
            metadata_max_age_ms=5000,  # how soon it detects new partitions
        )
        self._events = SimpleQueue[ConsumerEvent]()
        self.partitions: set[TopicPartition] = set()
        self.group_metadata = self._consumer.group_metadata()

    @property
    def has_pending_event(self) -> bool:
        """Whether a rebalance has progressed since the last poll."""
        return not self._events.empty()

    def close(self) -> None:
        self._consumer.close(autocommit=False, timeout_ms=2000)

    def join_group(self) -> None:
        self._consumer.subscribe(list(self._topics), listener=self)
        # This loads the topics' metadata, without which a group's first leader would have no partitions to assign.
        self._consumer.beginning_offsets([TopicPartition(topic, 0) for topic in self._topics], timeout_ms=10_000)

    def poll_records(self, timeout_seconds: float) -> tuple[list[ConsumerRecord], list[ConsumerEvent]]:
        """The next records, and the events since the last poll. After any event, the records must be discarded."""
        try:
            records = poll_records(self._consumer, timeout_seconds)
        except errors.OffsetOutOfRangeError:
            records = []
            self._events.put(ConsumerEvent.OFFSET_OUT_OF_RANGE)
        events = [self._events.get() for _ in range(self._events.qsize())]
        # Copied after the events, so that they are no older than the last one. The client's I/O thread changes its own
        # copy when the worker is evicted, and a commit must use the generation in which its records were polled.
        self.group_metadata = self._consumer.group_metadata()
        self.partitions = self._consumer.assignment()
        return records, events

    def seek_partitions(self, input_offsets: InputOffsets) -> list[SeekResult]:
        """Seek each partition to its stored offset, or to the nearest one that exists."""
        self.topic_ids = self._get_topic_ids()
        beginning_offsets = self._client.get_beginning_offsets(self.partitions)
        end_offsets = self._client.get_end_offsets(self.partitions)
        results = []
        for partition in self.partitions:
            stored_offset = input_offsets.get(self.topic_ids[partition.topic], {}).get(partition.partition)
            actual_offset = min(max(stored_offset or 0, beginning_offsets[partition]), end_offsets[partition])
            self._consumer.seek(partition, actual_offset)
            results.append(SeekResult(partition, stored_offset, actual_offset))
        return results

    def pause_all_except(self, partitions: Collection[TopicPartition]) -> None:
        self._consumer.pause(*self.partitions.difference(partitions))
        self._consumer.resume(*partitions)

    def get_positions(self) -> dict[TopicPartition, int]:
        """The next offset to poll in each partition, which is past any transaction markers."""
        return {partition: self._consumer.position(partition, timeout_ms=0) for partition in self.partitions}

    def compute_lag(self, offsets: Mapping[TopicPartition, int]) -> dict[TopicPartition, int]:
        return {
            partition: max(0, (self._consumer.highwater(partition) or 0) - offsets[partition])
            for partition in self.partitions
        }

    def _get_topic_ids(self) -> dict[str, str]:
        return {topic: self._client.require_topic(topic).topic_id for topic in self._topics}

    # The client calls these on its I/O thread, where nothing may block.

    def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        self._events.put(ConsumerEvent.PARTITIONS_REVOKED)

    def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        self._consumer.pause(*assigned)
        for partition in assigned:
            self._consumer.seek(partition, 0)  # otherwise the client fetches the group's offsets, which can expire
        self._events.put(ConsumerEvent.PARTITIONS_ASSIGNED)
