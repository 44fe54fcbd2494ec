"""Creates a group's topics and configuration, validates them, and reads the group's model."""

from collections.abc import Mapping
from contextlib import closing, suppress
from typing import Any

import msgspec
from kafka import TopicPartition, errors

from streamnb.engine.engine import Engine
from streamnb.engine.state import RetentionPolicy, SequenceCounters, resolve_retention_policy
from streamnb.errors import StreamnbError
from streamnb.models.base import Model
from streamnb.models.registry import create_model, deserialize_model
from streamnb.storage.database import StateDatabase
from streamnb.storage.formats import ModelDocument
from streamnb.storage.serialization import serialize
from streamnb_consumers.kafka import formats
from streamnb_consumers.kafka.client import DEFAULT_MAX_MESSAGE_BYTES, ClusterClient, Connection, assign_partitions
from streamnb_consumers.kafka.error_translation import translate_errors
from streamnb_consumers.kafka.formats import MAX_PAYLOAD_BYTES, GroupConfig, GroupTopics, Snapshot, TopicRole
from streamnb_consumers.kafka.model_replica import ModelReplica
from streamnb_consumers.kafka.snapshots import read_latest_snapshot

DEFAULT_SHARD_COUNT = 12
_MIN_MESSAGE_BYTES = 10**6  # the lowest max.message.bytes that fits MAX_PAYLOAD_BYTES with an id and a label
_HOUR_MS = 3_600_000
_DAY_MS = 24 * _HOUR_MS
_SEGMENT_CONFIG = {"segment.bytes": 2**26, "segment.ms": 6 * _HOUR_MS}  # a broker deletes only whole segments
_INFINITE_RETENTION = {"cleanup.policy": "delete", "retention.ms": -1, "retention.bytes": -1}
_COMPACT_POLICY = {"cleanup.policy": "compact"}
_COMPACTION_CONFIG = _COMPACT_POLICY | {"max.compaction.lag.ms": _DAY_MS, "delete.retention.ms": 2 * _DAY_MS}
_REJECTS_RETENTION = {"cleanup.policy": "delete", "retention.ms": 7 * _DAY_MS}


class ConfigOverrides(msgspec.Struct, frozen=True):
    """The settings that a worker requests. An omitted one is the group's, or the default for a new group."""

    model: str | None = None
    params: dict[str, Any] = {}
    window: int | None = None
    waiting_window: int | None = None
    shard_count: int | None = None


def read_group_config(client: ClusterClient, group: str) -> GroupConfig | None:
    """The first record of the settings topic, or None if the group does not exist."""
    topic = formats.get_topic_name(group, TopicRole.SETTINGS)
    if not client.find_topic(topic):
        return None
    with closing(client.connection.create_consumer()) as consumer:
        assign_partitions(consumer, client.get_beginning_offsets([TopicPartition(topic, 0)]))
        record = next((records[0] for records in client.read_to_end(consumer) if records), None)
    if record is None:
        return None
    if record.key != formats.FORMAT_KEY:
        format_name = formats.FORMAT_KEY.decode()
        raise StreamnbError(f"{topic} is not in the format {format_name}; upgrade streamnb, or change --group")
    return formats.decode_group_config(record.value)


def require_group_config(client: ClusterClient, group: str) -> GroupConfig:
    if config := read_group_config(client, group):
        return config
    raise StreamnbError(f"{client.connection.address} has no group {group!r}; check --group, or start a worker first")


def create_group(client: ClusterClient, group: str, overrides: ConfigOverrides) -> GroupConfig:
    """Create a group, and return its configuration. If workers do so concurrently, the first to write decides it."""
    model = create_model(overrides.model, overrides.params)
    if (model_bytes := len(serialize(model.serialize_model()))) > MAX_PAYLOAD_BYTES:
        raise StreamnbError(
            f"the model's parameters must be at most {MAX_PAYLOAD_BYTES:,} bytes, got {model_bytes:,}; use smaller ones"
        )
    retention_policy = resolve_retention_policy(model, overrides.window, overrides.waiting_window)
    topics, topic_ids = create_group_topics(client, group, overrides.shard_count or DEFAULT_SHARD_COUNT)
    config = GroupConfig(topics.shard_count, retention_policy, model.serialize_model(), topic_ids)
    write_group_config(client, topics, config)
    return require_group_config(client, group)


def create_group_topics(client: ClusterClient, group: str, shard_count: int) -> tuple[GroupTopics, dict[str, str]]:
    """Create the missing state topics, and return their ids too. An existing ledger topic overrides `shard_count`."""
    ledger_topic = formats.get_topic_name(group, TopicRole.LEDGER)
    ledger = client.ensure_topic(ledger_topic, shard_count, _COMPACTION_CONFIG | _SEGMENT_CONFIG)
    topics = GroupTopics(group, ledger.partition_count)
    topic_ids = {topics.ledger: ledger.topic_id}
    partition_counts = {topics.handoffs: topics.shard_count, topics.deltas.topic: 1, topics.snapshots.topic: 1}
    for topic, expected_count in partition_counts.items():
        topic_ids[topic], count = client.ensure_topic(topic, expected_count, _INFINITE_RETENTION | _SEGMENT_CONFIG)
        if count < expected_count:
            raise StreamnbError(f"{topic} must have {expected_count} partitions like {ledger_topic}, got {count}")
    client.ensure_topic(topics.settings.topic, 1, _INFINITE_RETENTION)
    return topics, topic_ids


def create_rejects_topic(client: ClusterClient, topics: GroupTopics) -> None:
    """Create it unless it exists. It holds no state, so it may be deleted while the group is stopped."""
    client.ensure_topic(topics.rejects, 1, _REJECTS_RETENTION | _SEGMENT_CONFIG)


def write_group_config(client: ClusterClient, topics: GroupTopics, config: GroupConfig) -> None:
    record = formats.encode_config_record(topics, config)
    with closing(client.connection.create_producer(linger_ms=0, enable_idempotence=False)) as producer:
        producer.send(record.topic, record.value, record.key, partition=record.partition).get()


def check_overrides(group: str, config: GroupConfig, overrides: ConfigOverrides) -> None:
    """Raise StreamnbError, naming the difference, if `overrides` conflict with the group's configuration."""
    deserialize_group_model(group, config.initial_model, overrides)
    for option, requested, stored in [
        ("--window", overrides.window, config.retention_policy.learned_window),
        ("--waiting-window", overrides.waiting_window, config.retention_policy.pending_window),
        ("--shards", overrides.shard_count, config.shard_count),
    ]:
        if requested not in (None, stored):
            raise StreamnbError(f"the group {group} has {option} {stored}, not {requested}; omit the option")


def check_topic_ids(client: ClusterClient, topics: GroupTopics, config: GroupConfig) -> None:
    """Raise StreamnbError if a state topic was deleted or recreated."""
    for topic, expected_id in config.topic_ids.items():
        if not (metadata := client.find_topic(topic)) or metadata.topic_id != expected_id:
            state_topics = ", ".join([topics.settings.topic, *config.topic_ids])
            raise StreamnbError(f"{topic} was deleted with its state; to reset the group, delete {state_topics}")


def check_topic_configs(client: ClusterClient, topics: GroupTopics, config: GroupConfig) -> None:
    """Raise StreamnbError if an internal topic would delete state, or would reject a worker's largest record."""
    exceptions: dict[str, Mapping[str, object]] = {topics.ledger: _COMPACT_POLICY, topics.rejects: {}}
    for topic in (topics.rejects, topics.settings.topic, *config.topic_ids):
        actual = client.get_topic_config(topic)
        for key, expected in exceptions.get(topic, _INFINITE_RETENTION).items():
            if key in actual and actual[key] != str(expected):
                raise StreamnbError(f"{topic} has {key}={actual[key]}, and would lose state; set it to {expected}")
        if (max_bytes := int(actual.get("max.message.bytes", DEFAULT_MAX_MESSAGE_BYTES))) < _MIN_MESSAGE_BYTES:
            raise StreamnbError(
                f"{topic} has max.message.bytes={max_bytes}; set it to {DEFAULT_MAX_MESSAGE_BYTES} or more"
            )


def deserialize_group_model(group: str, document: ModelDocument, overrides: ConfigOverrides) -> Model:
    return deserialize_model(document, f"the group {group}", overrides.model, overrides.params)


def create_group_engine(
    group: str, config: GroupConfig, overrides: ConfigOverrides, snapshot: Snapshot, database: StateDatabase
) -> Engine:
    """An engine in the state of `snapshot`, with its ledger in `database`."""
    return Engine(
        deserialize_group_model(group, snapshot.model, overrides),
        window=config.retention_policy.learned_window,
        waiting_window=config.retention_policy.pending_window,
        database=database,
        counters=snapshot.counters,
        track_changes=True,
    )


def read_group_model(connection: Connection, group: str) -> tuple[Model, RetentionPolicy, SequenceCounters]:
    """Read the model with everything that the group has committed so far, without joining the group."""
    with translate_errors(connection.address), closing(ClusterClient(connection)) as client:
        config = require_group_config(client, group)
        topics = GroupTopics(group, config.shard_count)
        check_topic_ids(client, topics, config)
        with suppress(errors.OffsetOutOfRangeError):  # a new snapshot replaced the records being read
            return _restore_model(client, topics, config)
        return _restore_model(client, topics, config)


def _restore_model(
    client: ClusterClient, topics: GroupTopics, config: GroupConfig
) -> tuple[Model, RetentionPolicy, SequenceCounters]:
    with closing(client.connection.create_consumer()) as consumer, closing(StateDatabase()) as database:
        snapshot = read_latest_snapshot(client, consumer, topics, config)
        engine = create_group_engine(topics.group, config, ConfigOverrides(), snapshot, database)
        ModelReplica(client, consumer, topics, engine, snapshot).catch_up()
        return engine.model, engine.retention_policy, engine.counters
