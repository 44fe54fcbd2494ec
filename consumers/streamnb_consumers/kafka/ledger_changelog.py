"""Restores a worker's ledger shards from their changelog topic, and tracks how current the local copy is."""

import time
from collections.abc import Collection, Generator, Mapping
from contextlib import closing

from kafka import TopicPartition
from kafka.consumer.fetcher import ConsumerRecord

from streamnb.engine.ledger import Ledger
from streamnb.storage.database import StateDatabase
from streamnb.storage.formats import SavedKey
from streamnb_consumers.kafka.client import ClusterClient, assign_partitions
from streamnb_consumers.kafka.formats import GroupTopics, LocalCheckpoint, decode_ledger_key, decode_ledger_row
from streamnb_consumers.kafka.local_cache import read_local_checkpoint

_SAVE_INTERVAL_SECONDS = 30


class LedgerChangelog:
    """Keeps `ledger`, which is in `database`, equal to some partitions of the ledger topic with the id `topic_id`."""

    def __init__(
        self, client: ClusterClient, topics: GroupTopics, topic_id: str, database: StateDatabase, ledger: Ledger
    ) -> None:
        self._client, self._topics, self._database, self._ledger = client, topics, database, ledger
        local = read_local_checkpoint(database)
        if local is None or local.topic_id != topic_id:
            local = LocalCheckpoint(topic_id, offsets={}, up_to_date_at=0.0, has_unowned_rows=True)
        self._local = local
        self._saved_at = time.monotonic()

    def get_cached_shards(self) -> Collection[int]:
        return self._local.offsets.keys()

    def restore_shards(self, shards: Collection[int]) -> Generator[None]:
        """Make the ledger hold exactly `shards`. It yields after each short step, and may be closed at any of them."""
        local, started_at = self._local, time.time()
        end_offsets = self._client.get_end_offsets(TopicPartition(self._topics.ledger, shard) for shard in shards)
        valid_offsets = self._get_valid_offsets(end_offsets)
        local.has_unowned_rows |= valid_offsets != local.offsets
        local.offsets = valid_offsets
        if local.has_unowned_rows:
            yield from self._ledger.delete_rows_where(
                lambda message_id: self._topics.get_shard(message_id) not in valid_offsets
            )
            local.has_unowned_rows = False
        if not valid_offsets:  # no row is older than this restoration, even if it is interrupted
            local.up_to_date_at = started_at
        local.offsets = dict.fromkeys(shards, 0) | valid_offsets
        start_offsets = {
            partition: local.offsets[partition.partition]
            for partition, end_offset in end_offsets.items()
            if local.offsets[partition.partition] < end_offset
        }
        if start_offsets:
            with closing(self._client.connection.create_consumer()) as consumer:
                assign_partitions(consumer, start_offsets)
                for records in self._client.read_to_end(consumer):
                    self._apply_records(records)
                    yield
        local.up_to_date_at = started_at
        self.save_cache()

    def mark_committed(self, changelog_offsets: Mapping[int, int], *, is_restored: bool) -> None:
        """Register a commit. Even one without rows proves that no other worker has written to the restored shards."""
        self._local.offsets.update(changelog_offsets)
        if is_restored:
            self._local.up_to_date_at = time.time()
        if time.monotonic() - self._saved_at > _SAVE_INTERVAL_SECONDS:
            self.save_cache()

    def save_cache(self) -> None:
        """Commit the local database. It must hold no row that is uncommitted in Kafka."""
        self._ledger.flush()
        self._database.write_value(SavedKey.LOCAL_CHECKPOINT, self._local)
        self._database.commit()
        self._saved_at = time.monotonic()

    def _get_valid_offsets(self, end_offsets: Mapping[TopicPartition, int]) -> dict[int, int]:
        """The cached shards among `end_offsets` that can be updated incrementally, and the offset for each."""
        # Compaction removes a deletion's record after delete.retention.ms, so an older cache could miss a deletion.
        retention_seconds = int(self._client.get_topic_config(self._topics.ledger).get("delete.retention.ms", 0)) / 1000
        if not 0 <= time.time() - self._local.up_to_date_at < retention_seconds / 2:
            return {}
        offsets = self._local.offsets
        return {shard: offsets[shard] for (_, shard), end in end_offsets.items() if offsets.get(shard, end + 1) <= end}

    def _apply_records(self, records: list[ConsumerRecord]) -> None:
        for record in records:
            if record.value is None:
                key = decode_ledger_key(record.key)
                self._ledger.delete_row(key.message_id, key.digest)
            else:
                self._ledger.write_row(decode_ledger_row(record.value))
            self._local.offsets[record.partition] = record.offset + 1
