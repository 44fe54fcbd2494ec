"""Time, memory, state size and accuracy on streams of up to a million distinct mails."""

import json
import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.accuracy import compute_ranking_error
from benchmarks.command import run_streamnb
from benchmarks.corpora import generate_mails, write_log
from benchmarks.peers import compute_log_odds
from benchmarks.tables import Row, print_table

_MESSAGE_COUNTS = (100_000, 300_000, 1_000_000)
_WINDOWS = (100_000, 10_000)
_TAIL_MESSAGE_COUNT = 50_000  # the ranking error is that of the end of the stream
_STARTUP_MESSAGE_COUNT = 20


def _measure_streams(directory: Path) -> Iterator[Row]:
    startup_log_path, full_log_path, log_path = directory / "startup-log", directory / "full-log", directory / "log"
    state_path, output_path = directory / "state", directory / "predictions"
    write_log(startup_log_path, generate_mails(_STARTUP_MESSAGE_COUNT))
    write_log(full_log_path, generate_mails(max(_MESSAGE_COUNTS)))
    startup_seconds = min(run_streamnb("replay", startup_log_path).seconds for _ in range(3))
    for message_count in _MESSAGE_COUNTS:
        with full_log_path.open() as lines, log_path.open("w") as log_file:
            log_file.writelines(islice(lines, message_count))
        for window in _WINDOWS:
            state_path.unlink(missing_ok=True)
            usage = run_streamnb("replay", log_path, "--state", state_path, "--output", output_path, "--window", window)
            yield [
                f"{message_count:,}",
                f"{window:,}",
                f"{(usage.seconds - startup_seconds) / message_count * 1e6:.0f}",
                f"{usage.peak_megabytes:.0f}",
                f"{state_path.stat().st_size / 1e6:.0f}",
                f"{run_streamnb('replay', startup_log_path, '--state', state_path, '--no-learn').seconds:.1f}",
                f"{_compute_tail_error(log_path, output_path, message_count):.2f}",
            ]


def _compute_tail_error(log_path: Path, output_path: Path, message_count: int) -> float:
    start_index = message_count - _TAIL_MESSAGE_COUNT
    with log_path.open() as events, output_path.open() as predictions:
        mails = [(b"", json.loads(line)["label"]) for line in islice(events, start_index, None)]
        scores = [
            compute_log_odds(json.loads(line)["probabilities"]) for line in islice(predictions, start_index, None)
        ]
    return compute_ranking_error(mails, np.array(scores))


def main(data_directory: Path) -> None:
    columns = [
        "messages",
        "window",
        "µs per message",
        "peak memory, MB",
        "state, MB",
        "seconds to open the state",
        f"1 - AUC of the last {_TAIL_MESSAGE_COUNT:,}, %",
    ]
    with tempfile.TemporaryDirectory() as directory:
        print_table([], columns, _measure_streams(Path(directory)))
