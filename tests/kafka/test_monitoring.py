"""A worker process's metrics and health, over HTTP."""

import signal
from urllib.error import HTTPError
from urllib.request import urlopen

from prometheus_client.parser import text_string_to_metric_families

from dev.broker import find_free_port
from dev.client import wait_until


def get_status(port, path):
    try:
        return urlopen(f"http://127.0.0.1:{port}{path}").status
    except HTTPError as error:
        return error.code


def get_metrics(port):
    families = text_string_to_metric_families(urlopen(f"http://127.0.0.1:{port}/metrics").read().decode())
    return {
        " ".join([sample.name.removeprefix("streamnb_"), *sample.labels.values()]): sample.value
        for family in families
        for sample in family.samples
    }


def generate_messages_then_labels(first_id, labels):
    message_ids = range(first_id, first_id + 400)
    yield from ({"id": message_id, "body": ("lunch", "pills")[message_id % 2]} for message_id in message_ids)
    yield from ({"id": message_id, "label": labels[message_id % 2]} for message_id in message_ids)


def test_metrics_after_labels_swap_count_commits_and_a_drift(group):
    port = find_free_port()

    def wait_for_metrics(event_count):
        wait_until(lambda: get_metrics(port)["events_total"] == event_count, "every event is counted")
        wait_until(lambda: get_metrics(port)[f"consumer_lag 0 {group.input_topic}"] == 0, "there is no lag")
        return get_metrics(port)

    group.create_input()
    group.start_worker_process("--metrics-port", port).wait_until_running()
    events = [*generate_messages_then_labels(0, "ab"), *generate_messages_then_labels(400, "ab")]
    group.send_input([*events, {"id": "unknown", "label": "a"}, b"{"])
    wait_until(lambda: "rejects_total invalid_json" in get_metrics(port), "the last record is counted")
    before = wait_for_metrics(1602)
    group.send_input([*generate_messages_then_labels(800, "ba"), b"{"])
    wait_until(lambda: get_metrics(port)["rejects_total invalid_json"] == 2, "the last record is counted")
    after = wait_for_metrics(2403)

    assert before["predictions_total"] == before["latency_seconds_count"] == before["learned_total"] == 800
    assert before["unknown_id_labels_total"] == before["rejects_total invalid_json"] == 1
    assert (before["rolling_accuracy"], before["drifts_total"]) == (1, 0)
    assert after["rolling_accuracy"] == 0.5
    assert after["drifts_total"] > 0


def test_health_of_idle_worker_follows_the_broker(group, broker):
    port = find_free_port()
    group.session_timeout = 3
    group.create_input()
    worker = group.start_worker_process("--metrics-port", port)
    worker.wait_until_running()
    wait_until(lambda: get_status(port, "/health") == 200, "the worker is healthy")
    broker.process.send_signal(signal.SIGSTOP)
    try:
        wait_until(lambda: get_status(port, "/health") == 503, "the worker is unhealthy")
        assert get_status(port, "/live") == 200
    finally:
        broker.process.send_signal(signal.SIGCONT)
    wait_until(lambda: get_status(port, "/health") == 200, "the worker is healthy again")
    assert worker.stop_gracefully() == 0
