"""Connects to a cluster, administers its topics, and reads partitions to their end offsets."""

import logging
import ssl
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from threading import Event
from typing import Any, NamedTuple

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, OffsetSpec, TopicPartition, errors
from kafka.admin import ConfigResource
from kafka.consumer.fetcher import ConsumerRecord

from streamnb.errors import StreamnbError
from streamnb_consumers.kafka import patches
from streamnb_consumers.kafka.deadline import ProgressDeadline
from streamnb_consumers.kafka.error_translation import BootstrapError, raise_if_fatal

DEFAULT_MAX_MESSAGE_BYTES = 1_048_588  # Kafka's
PRODUCER_BATCH_BYTES = 2**18
CATCH_UP_POLL_SECONDS = 0.02  # the poll timeout while reading up to known end offsets
_BOOTSTRAP_TIMEOUT_MS = 6000
_COMMON_CONFIG = {"metrics_enabled": False, "allow_auto_create_topics": False}
_PRODUCER_CONFIG = {"linger_ms": 50, "batch_size": PRODUCER_BATCH_BYTES, "retry_backoff_ms": 10, "max_block_ms": 20_000}
_CONSUMER_CONFIG = {
    "isolation_level": "read_committed",
    "enable_auto_commit": False,
    "auto_offset_reset": "none",
    "max_poll_records": 20_000,
    "fetch_max_bytes": 2**23,
    "max_partition_fetch_bytes": 2**23,
    "fetch_max_wait_ms": 100,  # one fetch per broker is in flight, so waiting on idle partitions delays the others
    "retry_backoff_ms": 20,
}
_logger = logging.getLogger("streamnb")


@dataclass(frozen=True)
class Connection:
    """A cluster's bootstrap servers and credentials, and the factory of its clients."""

    servers: tuple[tuple[str, int], ...]
    ssl_context: ssl.SSLContext | None = None
    sasl_mechanism: str | None = None
    username: str | None = None
    password: str | None = field(default=None, repr=False)

    @property
    def address(self) -> str:
        return ",".join(f"[{host}]:{port}" if ":" in host else f"{host}:{port}" for host, port in self.servers)

    def create_admin(self) -> KafkaAdminClient:
        return self._create_client(KafkaAdminClient, {"request_timeout_ms": 15_000})

    def create_producer(self, **config: Any) -> KafkaProducer:
        """A producer that accumulates large batches until it is flushed."""
        return self._create_client(KafkaProducer, _COMMON_CONFIG | _PRODUCER_CONFIG | config)

    def create_consumer(self, **config: Any) -> KafkaConsumer:
        """A consumer of committed records that never resets or commits an offset automatically."""
        patches.patch_header_decoding()
        return self._create_client(KafkaConsumer, _COMMON_CONFIG | _CONSUMER_CONFIG | config)

    def _create_client(self, client_class: Any, config: Mapping[str, Any]) -> Any:
        patches.patch_socket_receive()
        plaintext_protocol, tls_protocol = (
            ("SASL_PLAINTEXT", "SASL_SSL") if self.sasl_mechanism else ("PLAINTEXT", "SSL")
        )
        with patches.collect_connection_errors() as connection_errors:
            try:
                return patches.create_client_without_leak(
                    client_class,
                    bootstrap_servers=self.address.split(","),
                    client_id="streamnb",
                    security_protocol=tls_protocol if self.ssl_context else plaintext_protocol,
                    ssl_context=self.ssl_context,
                    sasl_mechanism=self.sasl_mechanism,
                    sasl_plain_username=self.username,
                    sasl_plain_password=self.password,
                    bootstrap_timeout_ms=_BOOTSTRAP_TIMEOUT_MS,
                    reconnect_backoff_max_ms=1000,
                    **config,
                )
            except errors.KafkaError as error:
                causes = [*connection_errors, error]
        for cause in causes:
            raise_if_fatal(cause, self.address)
        raise BootstrapError(causes[0])


class TopicMetadata(NamedTuple):
    topic_id: str  # a topic that is deleted and recreated gets a new one
    partition_count: int


class ClusterClient:
    """An open admin connection. Its waits raise StopRequested once `stop_event` is set."""

    def __init__(self, connection: Connection, stop_event: Event | None = None) -> None:
        self.connection = connection
        self._stop_event = stop_event or Event()
        self._admin = connection.create_admin()

    def close(self) -> None:
        self._admin.close()

    def create_deadline(self) -> ProgressDeadline:
        return ProgressDeadline(self._stop_event)

    def find_topic(self, topic: str) -> TopicMetadata | None:
        (description,) = self._admin.describe_topics([topic])
        error_class = errors.for_code(description["error_code"])
        if error_class is errors.UnknownTopicOrPartitionError:
            return None
        if error_class is errors.InvalidTopicError:
            raise StreamnbError(f"{topic!r} is not a valid topic name; use letters, digits, '.', '_' and '-'")
        if error_class is not errors.NoError:
            raise error_class(topic)
        return TopicMetadata(description["topic_id"], len(description["partitions"]))

    def require_topic(self, topic: str) -> TopicMetadata:
        if metadata := self.find_topic(topic):
            return metadata
        raise StreamnbError(f"{self.connection.address} has no topic {topic!r}; check --topic, or create the topic")

    def ensure_topic(
        self, topic: str, partition_count: int | None, config: Mapping[str, object] | None = None
    ) -> TopicMetadata:
        """Create `topic` unless it exists. What is not specified takes the cluster's default."""
        if metadata := self.find_topic(topic):
            return metadata
        request = {
            "num_partitions": partition_count or -1,
            "configs": {key: str(value) for key, value in (config or {}).items()},
        }
        (response,) = self._admin.create_topics({topic: request}, raise_errors=False)["topics"]
        if not response["error_code"]:
            _logger.info("created the topic %s", topic)
        elif response["error_code"] != errors.TopicAlreadyExistsError.errno:
            cause = response["error_message"]
            raise StreamnbError(f"the topic {topic} could not be created ({cause}); create it manually")
        self._admin.wait_for_topics([topic])
        return self.ensure_topic(topic, partition_count, config)

    def get_topic_config(self, topic: str) -> dict[str, str]:
        """The topic's configuration; empty without the DescribeConfigs ACL."""
        entries = self._admin.describe_configs([ConfigResource("TOPIC", topic)], config_filter="all")["topic"][topic]
        return {key: entry["value"] for key, entry in entries.items()}

    def get_beginning_offsets(self, partitions: Iterable[TopicPartition]) -> dict[TopicPartition, int]:
        return self._list_offsets(partitions, OffsetSpec.EARLIEST)

    def get_end_offsets(self, partitions: Iterable[TopicPartition]) -> dict[TopicPartition, int]:
        """The high watermarks. The last stable offset would omit committed records that follow an open transaction."""
        return self._list_offsets(partitions, OffsetSpec.LATEST)

    def delete_records(self, before_offsets: Mapping[TopicPartition, int]) -> None:
        self._admin.delete_records(dict(before_offsets))

    def read_to_end(self, consumer: KafkaConsumer) -> Iterator[list[ConsumerRecord]]:
        """Yield each poll's records, possibly none, up to the current end offsets. It waits for open transactions."""
        end_offsets = self.get_end_offsets(consumer.assignment())
        deadline = self.create_deadline()
        previous_offsets: dict[TopicPartition, int] = {}
        while True:
            offsets = {partition: consumer.position(partition, timeout_ms=1000) for partition in end_offsets}
            if not (lagging := [partition for partition, end in end_offsets.items() if offsets[partition] < end]):
                return
            if offsets != previous_offsets:
                previous_offsets = offsets
                deadline.reset_deadline()
            deadline.check_deadline(f"reading {lagging[0].topic} made no progress", "look for a hanging transaction")
            yield poll_records(consumer, CATCH_UP_POLL_SECONDS)

    def _list_offsets(self, partitions: Iterable[TopicPartition], spec: OffsetSpec) -> dict[TopicPartition, int]:
        responses = self._admin.list_partition_offsets(dict.fromkeys(partitions, spec))
        return {partition: response.offset for partition, response in responses.items()}


def poll_records(consumer: KafkaConsumer, timeout_seconds: float) -> list[ConsumerRecord]:
    return [record for records in consumer.poll(timeout_seconds * 1000).values() for record in records]


def assign_partitions(consumer: KafkaConsumer, start_offsets: Mapping[TopicPartition, int]) -> None:
    consumer.assign(list(start_offsets))
    for partition, offset in start_offsets.items():
        consumer.seek(partition, offset)
