"""The uses of the producer's private names. tests/unit/consumers/kafka/test_patches.py has the other workarounds."""

import pytest
from kafka import TopicPartition, errors

from dev.client import wait_until
from streamnb_consumers.kafka import patches


@pytest.fixture
def producer(group):
    group.create_input()
    producer = group.connection.create_producer()
    yield producer
    patches.force_close_producer(producer)


def test_upstream_close_with_unsent_record_still_raises_and_leaves_its_thread(group, producer):
    producer._accumulator.muted.add(TopicPartition(group.input_topic, 0))
    producer.send(group.input_topic, b"unsent")

    with pytest.raises(errors.KafkaTimeoutError):
        producer.close(timeout=0)
    assert producer._sender.is_alive()
    patches.force_close_producer(producer)
    wait_until(lambda: not producer._sender.is_alive(), "the sender thread has exited")


def test_append_unchecked_writes_the_same_record_as_send(group, producer):
    futures = [
        producer.send(group.input_topic, b"value", b"key", partition=0),
        patches.append_unchecked(producer, TopicPartition(group.input_topic, 0), b"key", b"value"),
    ]
    producer.flush()

    sent, appended = group.read_records(group.input_topic)
    assert [future.get().offset for future in futures] == [0, 1]
    assert (appended.key, appended.value, appended.headers) == (sent.key, sent.value, sent.headers)
    assert appended.timestamp >= sent.timestamp
