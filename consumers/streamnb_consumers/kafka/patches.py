"""Workarounds for kafka-python 3.0. Every use of its private names is in this module.

Each workaround for a defect has a test that fails once kafka-python no longer needs it.
"""

import functools
import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from kafka import KafkaProducer, TopicPartition
from kafka.net.compat import KafkaNetClient
from kafka.net.transport import KafkaSSLTransport, KafkaTCPTransport
from kafka.record.default_records import DefaultRecordBatch


class _LenientBytes(bytearray):
    """Bytes whose slices decode with replacement characters instead of raising UnicodeDecodeError."""

    def __getitem__(self, index: Any) -> Any:
        item = super().__getitem__(index)
        return _LenientBytes(item) if isinstance(index, slice) else item

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)


@functools.cache
def patch_header_decoding() -> None:
    """A broker accepts a header key that is not UTF-8, and the consumer then raises at that offset on every poll."""
    read_record = DefaultRecordBatch._read_msg

    @functools.wraps(read_record)
    def read_record_leniently(batch: Any) -> Any:
        try:
            return read_record(batch)
        except UnicodeDecodeError:
            batch._buffer = _LenientBytes(batch._buffer)
            return read_record(batch)

    DefaultRecordBatch._read_msg = read_record_leniently


@functools.cache
def patch_socket_receive() -> None:
    """The client discards bytes that it reads together with EOF, such as the response to a failed authentication."""
    for transport_class in KafkaTCPTransport, KafkaSSLTransport:
        transport_class._sock_recv = _defer_receive_error(transport_class._sock_recv)


def _defer_receive_error(receive: Callable[[Any], Any]) -> Callable[[Any], Any]:
    @functools.wraps(receive)
    def receive_data_first(transport: Any) -> tuple[bytes, Exception | None]:
        data, error = receive(transport)
        return data, None if data else error  # the next read gets the EOF again

    return receive_data_first


@contextmanager
def collect_connection_errors() -> Iterator[list[Exception]]:
    """A client that cannot bootstrap raises only a timeout. The causes are in the arguments of its log records."""
    connection_errors: list[Exception] = []

    def collect_errors(record: logging.LogRecord) -> bool:
        connection_errors.extend(argument for argument in record.args or () if isinstance(argument, Exception))
        return True

    logger = logging.getLogger("kafka.net.manager")
    logger.addFilter(collect_errors)
    try:
        yield connection_errors
    finally:
        logger.removeFilter(collect_errors)


def create_client_without_leak(client_class: Callable[..., Any], **config: Any) -> Any:
    """A client whose constructor raises leaks its I/O thread and sockets. This closes them."""
    with ExitStack() as cleanup:

        def create_network_client(**network_config: Any) -> KafkaNetClient:
            network_client = KafkaNetClient(**network_config)
            cleanup.callback(network_client.close)
            return network_client

        client = client_class(kafka_client=create_network_client, **config)
        cleanup.pop_all()
        return client


def append_unchecked(producer: KafkaProducer, partition: TopicPartition, key: bytes | None, value: bytes | None) -> Any:
    """`send` without its checks, which double the producer's CPU time. `partition` must be in the open transaction."""
    return producer._accumulator.append(partition, None, key, value, [])[0]


def force_close_producer(producer: KafkaProducer) -> None:
    """Close a producer immediately. With unsent records, `close(timeout=0)` raises and its sender thread continues."""
    producer._closed = True
    producer._sender.force_close()
    producer.close()
