import base64
import gzip
import json
import os
import signal
import stat
import subprocess
import time
from pathlib import Path

import pytest

from dev.client import STREAMNB
from tests.support.events import generate_events

VALID_LINE = b'{"id": "good", "body": "lunch at noon", "label": "ham"}'


def parse_json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def write_log(name, events):
    Path(name).write_text("".join(json.dumps(event) + "\n" for event in events))


def test_replay_writes_predictions_in_order_and_summary_to_stderr(command, sample_log):
    result = command("replay", sample_log)
    messages = [
        event for event in parse_json_lines(sample_log.read_text()) if event.keys() & {"raw", "raw_base64", "subject"}
    ]
    assert result.exit_code == 0
    assert [prediction["id"] for prediction in parse_json_lines(result.stdout)] == [event["id"] for event in messages]
    assert f"{len(messages)}  predictions" in result.stderr
    assert "1  ids forgotten" in result.stderr


def test_replay_gzip_stdin_and_output_file_give_same_predictions(command, sample_log):
    expected = command("replay", sample_log).stdout
    Path("log.gz").write_bytes(gzip.compress(sample_log.read_bytes()))
    assert command("replay", "log.gz", "--output", "out").stdout == ""
    assert Path("out").read_text() == expected
    assert stat.S_IMODE(Path("out").stat().st_mode) == 0o600
    assert subprocess.check_output([*STREAMNB, "replay", "-"], input=sample_log.read_text(), text=True) == expected


def test_replay_two_runs_with_state_predict_as_one(command, sample_log):
    events = parse_json_lines(sample_log.read_text())
    write_log("first", events[:30])
    write_log("second", events[30:])
    halves = [command("replay", half, "--state", "state").stdout for half in ("first", "second")]
    assert "".join(halves) == command("replay", sample_log).stdout


def test_replay_invalid_lines_are_rejected_with_location_reason_and_bytes(command):
    invalid_lines = [b'{"id": "cut', b'{"body": 1}', b'{"raw_base64": "@"}', b"\xff\x1b[2J"]
    Path("log.jsonl").write_bytes(b"\n".join([invalid_lines[0], VALID_LINE, *invalid_lines[1:], VALID_LINE]))
    result = command("replay", "log.jsonl", "--rejects", "rejects")
    rejects = parse_json_lines(Path("rejects").read_text())
    assert result.exit_code == 1
    assert len(parse_json_lines(result.stdout)) == 2
    assert [reject["place"] for reject in rejects] == [f"log.jsonl:{line}" for line in (1, 3, 4, 5)]
    assert [base64.b64decode(reject["bytes_base64"]) for reject in rejects] == invalid_lines
    assert all(f"{reject['place']}: {reject['reason']}" in result.stderr for reject in rejects)


def test_replay_no_learn_leaves_state_unchanged(command, sample_log):
    command("replay", sample_log, "--state", "state")
    before = Path("state").read_bytes()
    write_log("new", [{"body": "claim your free cash prize", "label": "ham"}] * 3)
    predictions = parse_json_lines(command("replay", "new", "--state", "state", "--no-learn", "--explain").stdout)
    assert {(prediction["label"], prediction["model_version"]) for prediction in predictions} == {
        ("spam", predictions[0]["model_version"])
    }
    assert "cash" in [evidence["feature"] for evidence in predictions[0]["evidence"]]
    assert Path("state").read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.jsonl"], "missing.jsonl: the file does not exist"),
        (["log.jsonl", "--output", "log.jsonl"], "would overwrite"),
        (["log.jsonl", "--param", "alfa=1"], "has no parameter 'alfa'"),
        (["log.jsonl", "--param", "false_positive_rate=5"], "must be a float in (0, 1), got 5"),
        (["log.jsonl", "--no-learn", "--state", "absent.state"], "absent.state: No such file"),
        (["numbers.jsonl"], "--model binned"),
    ],
)
def test_replay_fatal_error_is_reported_once(arguments, message, command):
    Path("log.jsonl").write_bytes(VALID_LINE)
    write_log("numbers.jsonl", [{"features": {"x": 1}}] * 300)
    result = command("replay", *arguments)
    assert result.exit_code == 2
    assert result.stderr.count(message) == 1
    assert Path("log.jsonl").read_bytes() == VALID_LINE


def test_replay_reads_options_from_environment_and_config_file(command, sample_log, monkeypatch):
    Path("config.toml").write_text('model = "bernoulli"\nparam = ["alpha=0.5"]\n')
    expected = command("replay", sample_log, "--model", "bernoulli", "--param", "alpha=0.5").stdout
    assert command("replay", sample_log, "--config", "config.toml").stdout == expected
    monkeypatch.setenv("STREAMNB_MODEL", "multinomial")
    assert "MultinomialNB" in command("replay", sample_log, "--config", "config.toml").stderr


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_replay_signal_leaves_previous_state(signal_number, command, sample_log):
    command("replay", sample_log, "--state", "state")
    before = command("inspect", "state", "--json").stdout
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*STREAMNB, "replay", "-", "--state", "state"], **pipes) as process:
        process.stdin.write(VALID_LINE + b"\n")
        process.stdin.flush()
        assert json.loads(process.stdout.readline())["id"] == "good"
        process.send_signal(signal_number)
        assert b"Traceback" not in process.stderr.read()
    assert command("inspect", "state", "--json").stdout == before


def test_replay_closed_stdout_exits_without_message(command):
    write_log("log", generate_events(seed=1, count=5000))
    with subprocess.Popen([*STREAMNB, "replay", "log"], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 128 + signal.SIGPIPE


def test_replay_shows_progress_only_on_terminal():
    def capture_stderr(read_fd, write_fd):
        with subprocess.Popen(
            [*STREAMNB, "replay", "-"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=write_fd
        ) as process:
            for _ in range(2):
                process.stdin.write(VALID_LINE + b"\n")
                process.stdin.flush()
                process.stdout.readline()
                time.sleep(0.6)
            process.communicate()
        try:
            return os.read(read_fd, 4096)
        finally:
            os.close(read_fd)
            os.close(write_fd)

    assert b" events/s]" in capture_stderr(*os.openpty())
    assert b"\r" not in capture_stderr(*os.pipe())


@pytest.mark.parametrize("name", ["replay", "evaluate", "inspect", "publish", "worker"])
def test_help_has_example(name, command):
    assert f"streamnb {name} " in command(name, "--help").stdout.partition("Example")[2]
