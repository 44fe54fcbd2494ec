"""A test named `test_upstream_*` fails once kafka-python has fixed a defect. Its workaround can then be deleted."""

import errno
import inspect
import socket
from contextlib import suppress
from unittest.mock import AsyncMock, Mock

import pytest
from kafka import KafkaAdminClient, errors
from kafka.net.compat import KafkaNetClient
from kafka.net.transport import KafkaSSLTransport, KafkaTCPTransport
from kafka.record.default_records import DefaultRecordBatch, DefaultRecordBatchBuilder

from streamnb_consumers.kafka import patches

for_each_transport = pytest.mark.parametrize("transport_class", [KafkaTCPTransport, KafkaSSLTransport])


def remove_patch(monkeypatch, patched_class, name):
    monkeypatch.setattr(patched_class, name, inspect.unwrap(getattr(patched_class, name)))


def read_record_with_latin1_header():
    builder = DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, 1000)
    builder.append(0, 0, None, b"value", [("cafe", b"")])
    return next(iter(DefaultRecordBatch(builder.build().replace(b"cafe", b"caf\xe9"))))


def read_response_followed_by_eof(transport_class):
    """Run a transport's read loop, and return what it delivers."""
    transport = transport_class.__new__(transport_class)
    with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()) as client:
        with server.accept()[0] as peer:
            peer.sendall(b"response")
        KafkaTCPTransport.__init__(transport, AsyncMock(), client)
        transport.set_protocol(Mock())
        transport._read, transport.abort = True, Mock()
        with suppress(StopIteration):
            transport._read_from_sock().send(None)
    transport.abort.assert_called_once()
    return [call.args[0] for call in transport.get_protocol().data_received.mock_calls]


@pytest.fixture
def closed_port_config():
    with socket.socket() as reserved_socket:
        reserved_socket.bind(("127.0.0.1", 0))
        yield {"bootstrap_servers": f"127.0.0.1:{reserved_socket.getsockname()[1]}", "bootstrap_timeout_ms": 500}


def test_upstream_consumer_still_raises_on_non_utf8_header_key(monkeypatch):
    remove_patch(monkeypatch, DefaultRecordBatch, "_read_msg")
    with pytest.raises(errors.CorruptRecordError, match="UnicodeDecodeError"):
        read_record_with_latin1_header()


def test_patch_header_decoding_replaces_invalid_bytes():
    patches.patch_header_decoding()
    record = read_record_with_latin1_header()
    assert (record.value, record.headers) == (b"value", [("caf\ufffd", b"")])


@for_each_transport
def test_upstream_transport_still_discards_bytes_read_with_eof(monkeypatch, transport_class):
    remove_patch(monkeypatch, transport_class, "_sock_recv")
    assert read_response_followed_by_eof(transport_class) == []


@for_each_transport
def test_patch_socket_receive_delivers_bytes_read_with_eof(transport_class):
    patches.patch_socket_receive()
    assert read_response_followed_by_eof(transport_class) == [b"response"]


def test_upstream_bootstrap_failure_still_only_logs_its_cause(closed_port_config):
    with patches.collect_connection_errors() as causes, pytest.raises(errors.KafkaTimeoutError) as raised:
        patches.create_client_without_leak(KafkaAdminClient, **closed_port_config)

    assert raised.value.__cause__ is None
    assert causes[0].args == (f"{errno.ECONNREFUSED} ECONNREFUSED",)


def test_upstream_failed_constructor_still_leaks_its_network_client(closed_port_config):
    network_clients = []

    def create_network_client(**config):
        network_clients.append(KafkaNetClient(**config))
        return network_clients[0]

    with pytest.raises(errors.KafkaTimeoutError):
        KafkaAdminClient(kafka_client=create_network_client, **closed_port_config)
    is_closed = network_clients[0]._manager.closed
    network_clients[0].close()
    assert not is_closed


def test_create_client_without_leak_on_failure_closes_the_network_client(monkeypatch):
    def create_failing_client(kafka_client):
        kafka_client()
        raise errors.KafkaTimeoutError

    monkeypatch.setattr(patches, "KafkaNetClient", Mock())
    with pytest.raises(errors.KafkaTimeoutError):
        patches.create_client_without_leak(create_failing_client)
    patches.KafkaNetClient().close.assert_called_once()
