import json
import mailbox
import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest


def test_evaluate_mailboxes_writes_private_report_and_replay_classifies_new_mail(command):
    mailboxes = {"win a free cash prize": mailbox.mbox("Junk"), "notes of the meeting": mailbox.Maildir("Inbox")}
    for text, box in mailboxes.items():
        for day in range(1, 21):
            box.add(f"Date: {day} Mar 2026 09:00 +0000\nSubject: {text}\n\n{text} {day}\n")
        box.close()
    result = command("evaluate", "spam=Junk", "ham=Inbox", "--report", "report.html")
    assert result.exit_code == 0
    assert result.stdout.startswith("40 messages scored: 20 ham, 20 spam\n")
    assert "sorted" not in result.stderr
    assert "spam=Junk, ham=Inbox" in Path("report.html").read_text()
    assert stat.S_IMODE(Path("report.html").stat().st_mode) == 0o600
    assert command("replay", "spam=Junk", "ham=Inbox", "--state", "state").exit_code == 0
    Path("new.eml").write_text("Subject: a free prize\n\nwin cash\n")
    assert json.loads(command("replay", "new.eml", "--state", "state", "--no-learn").stdout)["label"] == "spam"


def test_evaluate_param_applies_only_to_models_that_accept_it(command, sample_log):
    def compute_log_losses(*options):
        result = command("evaluate", sample_log, "--model", "gaussian", "--model", "multinomial", "--json", *options)
        return {model["model"]: model["log_loss"] for model in json.loads(result.stdout)["models"]}

    default, tuned = compute_log_losses(), compute_log_losses("--param", "shrinkage=1000")
    assert default["gaussian"] != tuned["gaussian"]
    assert default["multinomial"] == tuned["multinomial"]


def test_evaluate_invalid_event_is_rejected_and_others_are_scored(command, sample_log):
    Path("log.jsonl").write_text(sample_log.read_text() + "not JSON\n")
    result = command("evaluate", "log.jsonl", "--rejects", "rejects", "--json")
    document = json.loads(result.stdout)
    assert (result.exit_code, document["rejected"], document["models"][0]["scored"]) == (1, 1, 58)
    assert "invalid JSON" in json.loads(Path("rejects").read_text())["reason"]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("absent.jsonl --report old.html", "does not exist"),
        ("numbers.csv --report old.html", "--model"),
        ("numbers.csv --report old.html --param color=red", "no parameter 'color'"),
        ("numbers.csv --report numbers.csv", "would overwrite"),
        ("numbers.csv --report absent/report.html", "no such directory"),
    ],
)
def test_evaluate_fatal_error_changes_no_file(arguments, expected, command):
    files = {"numbers.csv": "links,label\n1,ham\n9,spam\n", "old.html": "old"}
    for name, text in files.items():
        Path(name).write_text(text)
    result = command("evaluate", *arguments.split())
    assert result.exit_code == 2
    assert expected in result.stderr
    assert {name: Path(name).read_text() for name in files} == files


def test_evaluate_stdin_with_closed_stdout_writes_report(sample_log, tmp_path):
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    arguments = [Path(sys.executable).with_name("streamnb"), "evaluate", "-", "--report", tmp_path / "report.html"]
    process = subprocess.run(arguments, input=sample_log.read_bytes(), stdout=write_descriptor, stderr=subprocess.PIPE)
    os.close(write_descriptor)
    assert process.returncode == 141
    assert b"Traceback" not in process.stderr
    assert "messages scored" in (tmp_path / "report.html").read_text()
