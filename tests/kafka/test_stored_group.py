"""A group that a release stored can be continued. `dev.freeze` wrote the samples, which never change."""

import gzip
import json
import shutil
import tarfile
from pathlib import Path

import pytest

from dev.broker import Broker
from dev.client import BrokerClient, WorkerProcess
from dev.freeze import BROKER_CONFIG, GROUP, INPUT_TOPIC, OUTPUT_TOPIC, WORKER_ARGUMENTS
from tests.support.assertions import assert_close

SAMPLE_DIRECTORIES = sorted((Path(__file__).parents[1] / "compatibility").glob("format-*"))


@pytest.mark.parametrize("sample_directory", SAMPLE_DIRECTORIES, ids=lambda directory: directory.name)
def test_worker_on_stored_group_gives_the_stored_predictions(require_java, sample_directory, tmp_path):
    expected = json.loads(gzip.decompress((sample_directory / "expected.json.gz").read_bytes()))
    broker = Broker(tmp_path, config=BROKER_CONFIG)  # the sample is a whole data directory, so it needs its own broker
    shutil.rmtree(broker.data_directory)
    with tarfile.open(sample_directory / "broker.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    with broker:
        client = BrokerClient(broker.ports["PLAINTEXT"])
        stored_count = len(client.read_records(OUTPUT_TOPIC))
        client.send_events(INPUT_TOPIC, expected["later"])
        arguments = [*WORKER_ARGUMENTS, "--bootstrap-servers", broker.address]
        with WorkerProcess(tmp_path / "worker.log", arguments) as worker:
            worker.wait_until_running()
            client.wait_until_drained(GROUP, [INPUT_TOPIC])
            assert worker.stop_gracefully() == 0
        assert_close(client.read_json(OUTPUT_TOPIC)[stored_count:], list(filter(None, expected["answers"]["filter"])))
