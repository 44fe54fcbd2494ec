import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from dev.client import STREAMNB
from streamnb import StreamnbError
from streamnb_consumers.parallel import map_ordered
from tests.support.events import generate_events

pytestmark = pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")


@pytest.fixture
def log_path(tmp_path):
    lines = [json.dumps(event) if number % 700 else "invalid" for number, event in enumerate(generate_events(1, 6000))]
    (tmp_path / "log.jsonl").write_text("\n".join(lines))
    return tmp_path / "log.jsonl"


def test_replay_several_jobs_give_same_predictions_rejects_and_state(command, log_path):
    def run_replay(jobs):
        result = command("replay", log_path, "--jobs", jobs, "--rejects", "rejects", "--state", jobs)
        return result.exit_code, result.stdout, Path("rejects").read_text(), command("inspect", jobs, "--json").stdout

    assert run_replay(3) == run_replay(1)


def test_map_ordered_child_results_keep_order():
    results = list(map_ordered(lambda number: (-number, os.getpid()), range(50), (int, tuple), job_count=2))
    assert [(number, negated) for number, (negated, _) in results] == [(number, -number) for number in range(50)]
    assert results[0][1][1] == os.getpid() != results[-1][1][1]


def test_map_ordered_killed_child_raises():
    with pytest.raises(StreamnbError, match="--jobs 1"):
        list(map_ordered(lambda number: number == 20 and os._exit(1), range(50), (int, bool), job_count=2))


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
def test_replay_signal_ends_all_children(signal_number, log_path):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*STREAMNB, "replay", log_path, "--jobs", "2"], **pipes) as process:
        for _ in range(2000):  # past the serial batches
            process.stdout.readline()
        process.send_signal(signal_number)
        assert b"Traceback" not in process.communicate(timeout=60)[1]  # the pipes close only when every child has ended
