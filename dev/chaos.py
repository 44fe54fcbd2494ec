"""Kills and suspends workers and restarts their broker under load, then checks the group's invariants."""

import json
import random
import shutil
import statistics
import sys
import tempfile
import time
from collections import defaultdict, deque
from contextlib import ExitStack, closing
from enum import StrEnum
from itertools import count, cycle, islice
from pathlib import Path
from typing import Any

import click

from dev.audit import find_invariant_violations
from dev.broker import Broker
from dev.client import BrokerClient, WorkerProcess, wait_until
from streamnb.events import convert_event
from streamnb.models.registry import MODELS
from streamnb_consumers.kafka.client import assign_partitions, poll_records
from streamnb_consumers.kafka.group import read_group_model
from tests.support.assertions import assert_probabilities_close
from tests.support.events import generate_events, is_message

_WORKER_COUNT = 3
_PARTITION_COUNT = 6
_EVENTS_PER_STEP = 10
_CONVERGENCE_TIMEOUT_SECONDS = 20
_PROBE_MESSAGE = {"subject": "probe", "body": "word50 word150 word250 word350 word450"}


class Fault(StrEnum):
    KILL = "kill"
    DOUBLE_KILL = "double kill"  # the second occurs while the group recovers from the first
    SUSPEND = "suspend"
    BROKER_RESTART = "broker restart"


_WORKER_FAULT_CYCLE = (Fault.KILL, Fault.SUSPEND, Fault.KILL, Fault.DOUBLE_KILL)


class ChaosTest:
    """One run. Every worker gets `worker_arguments`, and has its log and state in `directory`."""

    def __init__(
        self, broker: Broker, directory: Path, group: str, model_name: str, seed: int, worker_arguments: list[object]
    ) -> None:
        self._broker, self._directory, self._group = broker, directory, group
        self._model_name, self._seed = model_name, seed
        self._mail_topic, self._label_topic, self._output_topic = (
            f"{group}.{suffix}" for suffix in ("mail", "labels", "predictions")
        )
        self._worker_arguments = [
            *("--bootstrap-servers", broker.address, "--group", group, "--model", model_name, *worker_arguments),
            *("--topic", self._mail_topic, "--topic", self._label_topic, "--output-topic", self._output_topic),
        ]
        self._client = BrokerClient(broker.ports["PLAINTEXT"])
        self._rng, self._unique_numbers = random.Random(seed), count()
        self._workers: dict[int, WorkerProcess] = {}
        self._connections = ExitStack()
        self._queued_events = deque[dict[str, Any]]()
        self._sent_events: list[dict[str, Any]] = []
        self._predictions: dict[str, bytes] = {}
        self.recovery_seconds = defaultdict[Fault, list[float]](list)  # until every partition has a new prediction

    def run_test(self, event_count: int, worker_fault_count: int, restart_count: int) -> list[str]:
        """Return the invariant violations."""
        faults = [*[Fault.BROKER_RESTART] * restart_count, *islice(cycle(_WORKER_FAULT_CYCLE), worker_fault_count)]
        self._rng.shuffle(faults)
        events = list(generate_events(self._seed, event_count))
        for topic in (self._mail_topic, self._label_topic, self._output_topic):
            self._client.create_topic(topic, _PARTITION_COUNT)
        try:
            for worker_index in range(_WORKER_COUNT):
                self._start_worker(worker_index)
            self._open_connections()
            for index, fault in enumerate(faults):
                for worker in self._workers.values():
                    worker.wait_until_running()
                start, end = (step * event_count // len(faults) for step in (index, index + 1))
                self._queued_events.extend(events[start:end])
                self._apply_load(self._rng.uniform(0.3, 1.5))
                seconds = self._inject_fault(fault, self._rng.randrange(_WORKER_COUNT))
                self.recovery_seconds[fault].append(seconds)
                print(f"{index + 1}/{len(faults)} {fault}: recovered in {seconds:.1f} s", flush=True)
            self._send_queued_events(len(self._queued_events))
            self._producer.flush()
            self._wait_until_drained()
            return self._find_replica_divergence() + find_invariant_violations(
                self._client, self._group, self._output_topic, self._model_name, self._sent_events
            )
        finally:
            self._connections.close()
            for worker in self._workers.values():
                worker.kill()

    def _inject_fault(self, fault: Fault, worker_index: int) -> float:
        """Return the recovery time in seconds."""
        if fault is Fault.BROKER_RESTART:
            self._send_queued_events(len(self._queued_events) // 2)
            self._connections.close()
            self._broker.kill()
            self._broker.start()
            self._open_connections()
        elif fault is Fault.SUSPEND:
            self._workers[worker_index].suspend_process()
        else:
            self._replace_worker(worker_index)
            if fault is Fault.DOUBLE_KILL:
                self._apply_load(self._rng.uniform(0, 10))
                self._replace_worker((worker_index + 1) % _WORKER_COUNT)
        start_time = time.monotonic()
        self._probe_partitions()  # a suspended worker's partitions get predictions only after its eviction
        seconds = time.monotonic() - start_time
        self._workers[worker_index].resume_process()
        return seconds

    def _get_state_directory(self, worker_index: int) -> Path:
        return self._directory / f"state-{worker_index}"

    def _start_worker(self, worker_index: int) -> None:
        log_path = self._directory / f"worker-{next(self._unique_numbers)}.log"
        arguments = [*self._worker_arguments, "--state-dir", self._get_state_directory(worker_index)]
        self._workers[worker_index] = WorkerProcess(log_path, arguments)

    def _replace_worker(self, worker_index: int) -> None:
        """Kill a worker and start another, which has lost the state directory half of the time."""
        self._check_workers_alive()
        self._workers[worker_index].kill()
        if self._rng.random() < 0.5:
            shutil.rmtree(self._get_state_directory(worker_index))
        self._start_worker(worker_index)

    def _check_workers_alive(self) -> None:
        for worker in self._workers.values():
            worker.check_alive()

    def _open_connections(self) -> None:
        connection = self._client.connection
        self._producer = self._connections.enter_context(closing(connection.create_producer(linger_ms=5)))
        self._output_consumer = self._connections.enter_context(closing(connection.create_consumer()))
        assign_partitions(self._output_consumer, dict.fromkeys(self._client.get_partitions(self._output_topic), 0))

    def _send_event(self, event: dict[str, Any], partition: int | None = None) -> None:
        topic, key = (self._mail_topic, None) if is_message(event) else (self._label_topic, event["id"].encode())
        self._producer.send(topic, json.dumps(event).encode(), key, partition=partition)
        self._sent_events.append(event)

    def _send_queued_events(self, max_count: int) -> None:
        for _ in range(min(max_count, len(self._queued_events))):
            self._send_event(self._queued_events.popleft())

    def _run_load_step(self) -> None:
        self._check_workers_alive()
        self._send_queued_events(_EVENTS_PER_STEP)
        for record in poll_records(self._output_consumer, 0):
            self._predictions[record.key.decode()] = record.value

    def _apply_load(self, seconds: float) -> None:
        end_time = time.monotonic() + seconds
        wait_until(lambda: self._run_load_step() or time.monotonic() > end_time, "the load period ends")

    def _wait_until_drained(self) -> None:
        self._client.wait_until_drained(self._group, [self._mail_topic, self._label_topic])

    def _probe_partitions(self) -> list[dict[str, float]]:
        """Send the same message to every partition, and so to every worker. Return the predicted probabilities."""
        message_ids = [f"probe{next(self._unique_numbers)}" for _ in range(_PARTITION_COUNT)]
        for partition, message_id in enumerate(message_ids):
            self._send_event({"id": message_id, **_PROBE_MESSAGE}, partition)
        wait_until(
            lambda: self._run_load_step() or self._predictions.keys() >= set(message_ids), "every probe is predicted"
        )
        return [json.loads(self._predictions[message_id])["probabilities"] for message_id in message_ids]

    def _find_replica_divergence(self) -> list[str]:
        model, _, _ = read_group_model(self._client.connection, self._group)
        expected = model.predict_proba_encoded(model.extractor.extract_features(convert_event(_PROBE_MESSAGE)))

        def has_converged() -> bool:
            try:
                for probabilities in self._probe_partitions():
                    assert_probabilities_close(probabilities, expected)
            except AssertionError:
                return False
            return True

        try:
            wait_until(has_converged, "the replicas converge", _CONVERGENCE_TIMEOUT_SECONDS)
        except TimeoutError:
            return ["the workers' models differ"]
        finally:
            self._wait_until_drained()
        return []


@click.command()
@click.option("--model", "model_name", type=click.Choice(list(MODELS)), default="multinomial", show_default=True)
@click.option("--events", "event_count", default=100_000, show_default=True)
@click.option("--faults", "fault_count", default=50, show_default=True, help="Worker kills and suspensions.")
@click.option("--restarts", "restart_count", default=3, show_default=True, help="Broker restarts.")
@click.option("--seed", default=1, show_default=True)
def main(model_name: str, event_count: int, fault_count: int, restart_count: int, seed: int) -> None:
    """Inject faults into three workers with default timeouts, and check the invariants. It takes about 12 minutes."""
    directory = Path(tempfile.mkdtemp(prefix="streamnb-chaos-"))
    print(f"Logs are in {directory}, which is deleted if the test passes.", flush=True)
    with Broker(directory) as broker:
        test = ChaosTest(broker, directory, "chaos", model_name, seed, ["--snapshot-every", 5000])
        violations = test.run_test(event_count, fault_count, restart_count)
    for fault, seconds in test.recovery_seconds.items():
        print(f"{fault}, {len(seconds)} times: median {statistics.median(seconds):.1f} s, max {max(seconds):.1f} s")
    if violations:
        sys.exit("FAILED: " + "; ".join(violations))
    shutil.rmtree(directory)
    print(f"{event_count:,} events: no prediction lost or duplicated, and the ledger and the model are consistent.")


if __name__ == "__main__":
    main()
