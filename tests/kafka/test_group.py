"""Several workers share one model and one configuration."""

from contextlib import ExitStack, closing
from threading import Event

import pytest

from dev.audit import read_ledger_rows
from dev.chaos import ChaosTest
from dev.client import wait_until
from streamnb.engine.encoding import EncodedEvent, LabelPriority
from streamnb.errors import StreamnbError
from streamnb_consumers.kafka.formats import GroupTopics, Handoff, encode_handoff_record
from streamnb_consumers.kafka.group import ConfigOverrides, create_group, read_group_config, read_group_model
from streamnb_consumers.kafka.ledger_changelog import LedgerChangelog
from tests.support.events import generate_events, is_message


def test_chaos_short_run_violates_no_invariant(broker, tmp_path):
    test = ChaosTest(broker, tmp_path, "chaos", "multinomial", 1, ["--session-timeout", 3, "--snapshot-every", 200])

    assert test.run_test(event_count=4000, worker_fault_count=3, restart_count=1) == []


@pytest.mark.parametrize("model", ["filter", "bernoulli", "qda"])
def test_labels_on_another_topic_during_rebalances_reach_their_messages(group, model):
    events, label_topic = list(generate_events(seed=5, count=1200)), f"{group.name}.labels"
    group.input_topics.append(label_topic)
    group.create_input(5)
    group.create_topic(label_topic)

    def send_batch(batch):
        group.send_events(label_topic, [event for event in batch if not is_message(event)])
        group.send_input(filter(is_message, batch))

    with group.run_worker_thread(model) as first_metrics:
        send_batch(events[:300])
        with group.run_worker_thread(), group.run_worker_thread():
            send_batch(events[300:600])
            group.drain_input()
            send_batch(events[600:900])
        send_batch(events[900:])
        group.drain_input()
        assert group.find_invariant_violations(events, model) == []
    assert first_metrics.totals["handoffs"]


def test_input_partitions_added_later_are_read_from_their_beginning(group):
    events = list(filter(is_message, generate_events(seed=6, count=200)))
    group.create_input()
    with group.run_worker_thread():
        group.send_input(events[:50])
        with group.connection.create_admin() as admin:
            admin.create_partitions({group.input_topic: 3})
        wait_until(lambda: len(group.get_partitions(group.input_topic)) == 3, "the partitions exist")
        group.send_input(events[50:], partition=2)
        group.drain_input()
        assert group.find_invariant_violations(events) == []


def test_label_after_pending_handoffs_does_not_overtake_them(group):
    group.create_input()
    group.send_input([{"id": "m", "body": "hello"}])
    group.run_until_drained(shard_count=1)
    earlier_label = EncodedEvent("m", "earlier", LabelPriority.HUMAN + LabelPriority.STANDALONE)
    record = encode_handoff_record(GroupTopics(group.name, 1), Handoff("other/0/0", earlier_label))
    group.send_events(record.topic, [record.value] * 30_000)  # more than one poll returns
    group.send_input([{"id": "m", "label": "later"}])
    group.run_until_drained()

    assert [row.label for row in read_ledger_rows(group, group.name)] == ["later"]


def test_worker_restoring_its_ledger_still_predicts(group, monkeypatch):
    events = list(generate_events(seed=7, count=300))
    restore_shards, may_restore = LedgerChangelog.restore_shards, Event()

    def restore_after_signal(changelog, shards):
        while not may_restore.wait(0.01):
            yield
        yield from restore_shards(changelog, shards)

    group.create_input(2)
    group.send_input(events[:150], partition=0)
    group.run_until_drained()
    monkeypatch.setattr(LedgerChangelog, "restore_shards", restore_after_signal)
    with group.run_worker_thread() as metrics:
        group.send_input(events[150:], partition=0)
        wait_until(lambda: len(group.read_predictions()) == sum(map(is_message, events)), "every message is predicted")
        assert metrics.totals["learned"] == 0
        may_restore.set()
        group.drain_input()
        assert group.find_invariant_violations(events) == []


def test_worker_without_partitions_stays_healthy_and_takes_over(group):
    events = list(generate_events(seed=8, count=100))
    group.create_input()
    with ExitStack() as first_worker:
        first_worker.enter_context(group.run_worker_thread(shard_count=1))
        with group.run_worker_thread() as second, group.run_worker_thread() as third:
            group.send_input(events[:50])
            group.drain_input()
            first_worker.close()
            group.send_input(events[50:])
            group.drain_input()
            assert group.find_invariant_violations(events) == []
            wait_until(lambda: not second.get_health_error() and not third.get_health_error(), "both are healthy")


def test_create_group_twice_returns_the_first_config(group):
    with group.open_cluster_client() as client:
        assert read_group_config(client, group.name) is None
        create_group(client, group.name, ConfigOverrides(window=100, shard_count=2))
        config = create_group(client, group.name, ConfigOverrides(window=5, shard_count=3))

    assert (config.retention_policy.learned_window, config.shard_count) == (100, 2)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        pytest.param({"model": "gaussian"}, "model='MultinomialNB', not 'GaussianNB'", id="model"),
        pytest.param({"params": {"alpha": 3.0}}, "alpha=2.0, not 3.0", id="params"),
        pytest.param({"window": 5}, "--window 100, not 5", id="window"),
        pytest.param({"waiting_window": 5}, "--waiting-window 6000000, not 5", id="waiting_window"),
        pytest.param({"shard_count": 5}, "--shards 2, not 5", id="shard_count"),
    ],
)
def test_worker_with_conflicting_overrides_raises_with_the_difference(group, overrides, message):
    group.create_input()
    with group.open_cluster_client() as client:
        create_group(client, group.name, ConfigOverrides("multinomial", {"alpha": 2.0}, window=100, shard_count=2))

    with pytest.raises(StreamnbError, match=message):
        group.run_until_drained(**overrides)


def test_read_group_model_in_newer_format_raises(group):
    group.create_topic(group.get_topic("settings"))
    with closing(group.connection.create_producer()) as producer:
        producer.send(group.get_topic("settings"), b"?", b"streamnb-2")

    with pytest.raises(StreamnbError, match="upgrade streamnb"):
        read_group_model(group.connection, group.name)


def test_worker_with_recreated_state_topic_raises(group):
    group.create_input()
    group.run_until_drained()
    group.delete_topic(group.get_topic("ledger"))
    group.create_topic(group.get_topic("ledger"), 12, {"cleanup.policy": "compact"})

    with pytest.raises(StreamnbError, match="-ledger was deleted"):
        group.run_until_drained()


def test_worker_with_retention_on_state_topic_raises(group):
    group.create_input()
    group.create_topic(group.get_topic("deltas"))

    with pytest.raises(StreamnbError, match=r"-deltas has retention\.ms=604800000"):
        group.run_until_drained()
