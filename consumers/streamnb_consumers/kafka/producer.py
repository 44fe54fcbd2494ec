"""A transactional producer whose transactions have a timeout on the client side."""

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from threading import Thread
from typing import TypeVar

from kafka import ConsumerGroupMetadata, OffsetAndMetadata, TopicPartition, errors
from kafka.partitioner import murmur2
from kafka.producer.future import FutureRecordMetadata

from streamnb_consumers.kafka import patches
from streamnb_consumers.kafka.client import Connection
from streamnb_consumers.kafka.formats import ProducerRecord

ResultT = TypeVar("ResultT")


class TransactionalProducer:
    """After any error it must be closed, because the state of its transaction is unknown."""

    def __init__(self, connection: Connection, transactional_id: str, transaction_timeout: float) -> None:
        """Aborts any transaction that an earlier producer with this `transactional_id` left open."""
        self._response_timeout = 2 * transaction_timeout
        self._producer = connection.create_producer(
            transactional_id=transactional_id, transaction_timeout_ms=int(transaction_timeout * 1000)
        )
        self._added_partitions: dict[tuple[str, int], TopicPartition] = {}  # those in the open transaction
        self._partition_counts: dict[str, int] = {}
        try:
            self._producer.init_transactions()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        patches.force_close_producer(self._producer)

    def run_transaction(self, write_contents: Callable[[], ResultT]) -> ResultT:
        """Begin a transaction, call `write_contents`, and commit. After KafkaError, it may or may not be committed."""
        result = Future[ResultT]()

        def run_steps() -> None:
            try:
                self._added_partitions, self._partition_counts = {}, {}
                self._producer.begin_transaction()
                value = write_contents()
                self._producer.commit_transaction()
                result.set_result(value)
            except Exception as error:
                result.set_exception(error if isinstance(error, errors.KafkaError) else errors.KafkaError(error))

        # The client blocks indefinitely on an unreachable broker, so it runs on a thread that can be abandoned.
        Thread(target=run_steps, daemon=True).start()
        try:
            return result.result(self._response_timeout)
        except TimeoutError:
            raise errors.KafkaTimeoutError(f"a commit got no response in {self._response_timeout:g} s") from None

    def send_records(self, records: Iterable[ProducerRecord]) -> list[FutureRecordMetadata]:
        return [self._send_record(record) for record in records]

    def flush(self) -> None:
        self._producer.flush()

    def send_offsets(self, offsets: Mapping[TopicPartition, int], group_metadata: ConsumerGroupMetadata) -> None:
        """Add consumer offsets to the transaction. The broker rejects them if the group's generation has changed."""
        self._producer.send_offsets_to_transaction(
            {partition: OffsetAndMetadata(offset) for partition, offset in offsets.items()}, group_metadata
        )

    def _send_record(self, record: ProducerRecord) -> FutureRecordMetadata:
        topic, partition = record.topic, record.partition
        if partition is None:
            if topic not in self._partition_counts:
                self._partition_counts[topic] = len(self._producer.partitions_for(topic))
            partition = (murmur2(record.key) & 0x7FFFFFFF) % self._partition_counts[topic]  # Kafka's default
        if topic_partition := self._added_partitions.get((topic, partition)):
            return patches.append_unchecked(self._producer, topic_partition, record.key, record.value)
        self._added_partitions[topic, partition] = TopicPartition(topic, partition)
        return self._producer.send(topic, record.value, record.key, partition=partition)
