"""The throughput of each input format and of `evaluate`, relative to `replay` of JSON Lines, on one core."""

import csv
import json
import mailbox
import tempfile
from base64 import b64decode
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from typing import Any

from benchmarks.command import run_streamnb
from benchmarks.corpora import read_events
from benchmarks.tables import Row, print_table

_COPY_COUNT = 3
_ROUND_COUNT = 3
_STARTUP_MESSAGE_COUNT = 20

Events = list[dict[str, Any]]


def _replicate_events(events: Events) -> Events:
    """Copies of `events` with distinct ids and mail headers, so that none is a duplicate."""
    copies = [{**event, "id": f"{copy_index}-{event['id']}"} for copy_index in range(_COPY_COUNT) for event in events]
    for event in copies:
        if "features" not in event:
            raw = event.get("raw") or b64decode(event.pop("raw_base64")).decode("latin-1")
            event["raw"] = f"X-Copy: {event['id']}\n{raw}"
    return copies


def _write_jsonl_and_csv(stem: Path, events: Events) -> None:
    stem.with_suffix(".jsonl").write_text("".join(json.dumps(event) + "\n" for event in events))
    rows = [{name: value for name, value in event.items() if name != "features"} for event in events]
    rows = [{**row, **event.get("features", {})} for row, event in zip(rows, events, strict=True)]
    with stem.with_suffix(".csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def _write_mailboxes(directory: Path, events: Events) -> None:
    """Write an mbox file and a Maildir for each label."""
    for label in ("spam", "ham"):
        mails = [event["raw"].encode() for event in events if event["label"] == label]
        mbox = mailbox.mbox(directory / f"{label}.mbox")
        mailbox.Maildir(directory / label)
        for index, mail in enumerate(mails):
            mbox.add(mail)
            (directory / label / "cur" / f"{index}:2,S").write_bytes(mail)  # Maildir.add would fsync each file
        mbox.close()


def _compare_commands(commands: dict[str, str], message_count: int, startup_command: str) -> Iterator[Row]:
    """Each command's best round, less that of `startup_command`. The first of `commands` is the reference."""
    rounds = [
        [run_streamnb(*command.split()).seconds for command in (startup_command, *commands.values())]
        for _ in range(_ROUND_COUNT)
    ]
    startup_seconds, *best_seconds = (min(durations) for durations in zip(*rounds, strict=True))
    rates = [message_count / (seconds - startup_seconds) for seconds in best_seconds]
    for name, rate in zip(commands, rates, strict=True):
        yield [name, f"{rate:,.0f}", f"{rate / rates[0]:.2f}"]


def _measure_formats(data_directory: Path) -> Iterator[Row]:
    mail_events = _replicate_events(read_events(data_directory, "spamassassin"))
    numeric_events = _replicate_events(read_events(data_directory, "spambase"))
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        for stem, events in {"mail": mail_events, "numeric": numeric_events}.items():
            _write_jsonl_and_csv(Path(directory, stem), events)
            _write_jsonl_and_csv(Path(directory, f"startup-{stem}"), events[:_STARTUP_MESSAGE_COUNT])
        _write_mailboxes(Path(directory), mail_events)
        commands = {
            "`replay`, mail as JSON Lines": "replay mail.jsonl",
            "`replay`, two mbox files": "replay spam=spam.mbox ham=ham.mbox",
            "`replay`, two Maildirs": "replay spam=spam ham=ham",
            "`replay`, mail as CSV": "replay mail.csv",
            "`evaluate`": "evaluate mail.jsonl",
            "`evaluate --report`": "evaluate mail.jsonl --report report.html",
        }
        yield from _compare_commands(commands, len(mail_events), "replay startup-mail.jsonl")
        commands = {
            "`replay --model gaussian`, 57 features as JSON Lines": "replay numeric.jsonl --model gaussian",
            "`replay --model gaussian`, 57 features as CSV": "replay numeric.csv --model gaussian",
        }
        yield from _compare_commands(commands, len(numeric_events), "replay startup-numeric.jsonl --model gaussian")


def main(data_directory: Path) -> None:
    print_table(["command"], ["messages per second", "relative throughput"], _measure_formats(data_directory))
