"""Writes samples of the current stored formats: `python -m dev.freeze tests/compatibility/format-N`."""

import gzip
import json
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import Any

from dev.broker import Broker
from dev.client import BrokerClient, WorkerProcess, wait_until
from streamnb.models.registry import MODELS
from streamnb.state import open_state
from streamnb_consumers.kafka.formats import TopicRole, get_topic_name

GROUP, INPUT_TOPIC, OUTPUT_TOPIC = "kept", "mail", "predictions"  # stored in the existing samples
WORKER_ARGUMENTS = ["--group", GROUP, "--topic", INPUT_TOPIC, "--output-topic", OUTPUT_TOPIC]
BROKER_CONFIG = {"log.retention.ms": -1}
_STORED_EVENT_COUNT = 30
_SAMPLE_LOG = Path(__file__).parents[1] / "examples" / "mail.jsonl"


def _write_state_samples(events: list[dict[str, Any]], work_directory: Path, output_directory: Path) -> None:
    """Write each model's state after the first events, and its predictions for the remaining ones."""
    stored_events, remaining_events = events[:_STORED_EVENT_COUNT], events[_STORED_EVENT_COUNT:]
    predictions = {}
    for model_name in MODELS:
        state_path = work_directory / model_name
        with open_state(state_path, model_name) as engine:
            for event in stored_events:
                engine.process(event)
        (output_directory / f"{model_name}.state.gz").write_bytes(gzip.compress(state_path.read_bytes()))
        with open_state(state_path) as engine:
            predictions[model_name] = list(map(engine.process, remaining_events))
    expected = {"later": remaining_events, "answers": predictions}  # the keys of the existing samples
    (output_directory / "expected.json.gz").write_bytes(gzip.compress(json.dumps(expected).encode()))


def _write_group_sample(events: list[dict[str, Any]], work_directory: Path, output_directory: Path) -> None:
    """Archive a broker's data directory, with a snapshot after half of the stored events and deltas after that."""
    middle = _STORED_EVENT_COUNT // 2
    snapshots_topic = get_topic_name(GROUP, TopicRole.SNAPSHOTS)
    with Broker(work_directory, config=BROKER_CONFIG) as broker:
        client = BrokerClient(broker.ports["PLAINTEXT"])
        client.create_topic(INPUT_TOPIC)
        arguments = [*WORKER_ARGUMENTS, "--bootstrap-servers", broker.address, "--shards", 2]
        for batch, snapshot_every in (events[:middle], 1), (events[middle:_STORED_EVENT_COUNT], 1000):
            client.send_events(INPUT_TOPIC, batch)
            with WorkerProcess(
                work_directory / "worker.log", [*arguments, "--snapshot-every", snapshot_every]
            ) as worker:
                worker.wait_until_running()
                client.wait_until_drained(GROUP, [INPUT_TOPIC])
                wait_until(
                    lambda: any(client.get_beginning_offsets(snapshots_topic).values()), "a snapshot is replaced"
                )
                worker.stop_gracefully()
        broker.process.terminate()
        broker.process.wait()
    with tarfile.open(output_directory / "broker.tar.xz", "w:xz") as archive:
        archive.add(broker.data_directory, "data", filter=lambda entry: None if "index" in entry.name else entry)


def main() -> None:
    output_directory = Path(sys.argv[1])
    output_directory.mkdir()
    events = list(map(json.loads, _SAMPLE_LOG.read_text().splitlines()))
    with tempfile.TemporaryDirectory() as work_directory:
        _write_state_samples(events, Path(work_directory), output_directory)
        _write_group_sample(events, Path(work_directory), output_directory)


if __name__ == "__main__":
    main()
