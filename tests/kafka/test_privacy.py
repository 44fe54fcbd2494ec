"""No state holds mail text, and a forgotten message is erased."""

import zstandard

from dev.client import wait_until
from streamnb_consumers.kafka.formats import decode_snapshot
from streamnb_consumers.kafka.snapshots import SnapshotPolicy
from tests.support.events import generate_events

PRIVATE_MESSAGE = {"id": "to-be-forgotten", "body": "very private words", "label": "ham"}
DELETION = {"id": PRIVATE_MESSAGE["id"], "forget": True}


def test_state_in_topics_and_cache_has_no_mail_text(group, tmp_path):
    def read_values(role):
        return [record.value for record in group.read_records(group.get_topic(role)) if record.value]

    group.create_input()
    group.snapshot_policy = SnapshotPolicy(1, min_interval_seconds=float("inf"))  # a snapshot would delete records
    with group.run_worker_thread(shard_count=2, state_directory=tmp_path), group.run_worker_thread():
        group.send_input([{**PRIVATE_MESSAGE, "id": f"message{index}"} for index in range(20)])
        group.drain_input()
    state = {role: b"".join(read_values(role)) for role in ("ledger", "handoffs", "deltas")}
    group.snapshot_policy = SnapshotPolicy(1, min_interval_seconds=3600)
    with group.run_worker_thread(state_directory=tmp_path):
        chunks = wait_until(lambda: read_values("snapshots"), "a snapshot is written")
    state["snapshots"] = zstandard.decompress(b"".join(chunks))
    state["cache"] = (tmp_path / f"{group.name}.cache").read_bytes()

    assert decode_snapshot(chunks).counters.learned_count == 20
    assert [name for name, data in state.items() if b"ham" not in data] == []
    assert [name for name, data in state.items() if b"private" in data] == []


def test_forgotten_message_in_idle_shard_is_erased_from_the_brokers_disk(group, broker, tmp_path):
    events, ledger_topic = list(generate_events(seed=9, count=300)), group.get_topic("ledger")
    group.snapshot_policy = SnapshotPolicy(50_000, min_interval_seconds=1, max_interval_seconds=1)

    def is_on_disk(data):
        try:
            return any(data in path.read_bytes() for path in broker.data_directory.glob(f"{ledger_topic}-*/*.log"))
        except FileNotFoundError:  # the broker is replacing a segment
            return True

    group.create_input()
    group.send_input([*events[:100], PRIVATE_MESSAGE])
    group.run_until_drained(shard_count=1, state_directory=tmp_path / "stale")
    record = next(record for record in group.read_records(ledger_topic) if PRIVATE_MESSAGE["id"].encode() in record.key)
    assert is_on_disk(record.value)
    group.alter_topic_config(ledger_topic, {"max.compaction.lag.ms": 500, "delete.retention.ms": 500})
    group.send_input([DELETION])
    with group.run_worker_thread():
        wait_until(lambda: not is_on_disk(record.key) and not is_on_disk(record.value), "the row is compacted away")

    # The stale cache still has the row, and the changelog no longer has its deletion.
    later_events = [{"id": PRIVATE_MESSAGE["id"], "label": "spam"}, DELETION, *events[100:]]
    group.send_input(later_events)
    group.run_until_drained(state_directory=tmp_path / "stale")
    assert group.find_invariant_violations([*events[:100], PRIVATE_MESSAGE, DELETION, *later_events]) == []
