"""The docs' `sh` and `python` blocks run, in page order. `shell` marks commands that need the reader's own setup."""

import json
import mailbox
import os
import re
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest

from dev.broker import Broker
from streamnb import BadInput
from streamnb.errors import ErrorCode
from streamnb.events import Event, convert_event

PROJECT_ROOT = Path(__file__).parents[2]
PAGES = [PROJECT_ROOT / "README.md", *sorted((PROJECT_ROOT / "docs").glob("*.md"))]
BROKER_ADDRESS = "127.0.0.1:9092"
CAPTURE = {"capture_output": True, "text": True}


def extract_code(page, language):
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE))


@pytest.fixture
def working_directory(tmp_path, sample_log):
    (tmp_path / "examples").symlink_to(sample_log.parent)
    mailboxes = {"spam": mailbox.mbox(tmp_path / "Junk"), "ham": mailbox.Maildir(tmp_path / "Maildir")}
    for event in map(json.loads, sample_log.read_text().splitlines()):
        if {"body", "label"} <= event.keys():
            mailboxes[event["label"]].add(f"Subject: {event['subject']}\n\n{event['body']}\n".encode())
    mailboxes["spam"].close()
    (tmp_path / "new.eml").write_text("Subject: Cheap pills\n\nOrder now!\n")
    return tmp_path


@pytest.mark.parametrize("page", [page for page in PAGES if extract_code(page, "python")], ids=lambda page: page.name)
def test_python_examples_run(page, working_directory):
    run = subprocess.run([sys.executable, "-c", extract_code(page, "python")], cwd=working_directory, **CAPTURE)
    assert run.returncode == 0, run.stderr


@pytest.fixture
def script(request, tmp_path_factory):
    text = extract_code(request.param, "sh")
    if BROKER_ADDRESS not in text:
        yield text
        return
    request.getfixturevalue("require_java")
    with Broker(tmp_path_factory.mktemp("broker")) as broker:
        yield text.replace(BROKER_ADDRESS, broker.address)


@pytest.mark.parametrize(
    "script", [page for page in PAGES if extract_code(page, "sh")], indirect=True, ids=lambda p: p.name
)
def test_shell_examples_run(script, working_directory):
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    # Unlike a person, a script reaches its next command before the worker has started.
    script = script.replace(
        " &\n", " 2>worker.log &\nuntil grep -q 'working on' worker.log; do kill -0 $!; sleep 1; done\n"
    )
    cleanup = "trap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n"
    arguments = ["bash", "-e", "-o", "pipefail", "-c", cleanup + script]
    run = subprocess.run(arguments, cwd=working_directory, env=environment, **CAPTURE)
    assert run.returncode == 0, run.stderr
    assert "Traceback" not in run.stderr
    assert run.stdout or run.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_documented_commands_use_existing_options(page, command):
    for name, arguments in re.findall(
        r"(?m)(?:^|`|\| )streamnb (replay|evaluate|inspect|publish|worker)([^`\n]*)", page.read_text()
    ):
        assert set(re.findall(r"--[\w-]+", arguments)) <= set(re.findall(r"--[\w-]+", command(name, "--help").stdout))


def test_error_codes_are_documented():
    documented_codes = re.findall(
        r"(?m)^\| `(\w+)` \|", (PROJECT_ROOT / "docs" / "events.md").read_text().partition("## Rejects")[2]
    )
    assert sorted(documented_codes) == sorted(ErrorCode)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for name, section in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        if section:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert section in [re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-")) for heading in headings]


@pytest.mark.parametrize("value", [None, True, 1, 1.5, "a", ["a"], [1], {"a": "b"}, {"a": 1}, {"a": ["b"]}], ids=str)
def test_event_schema_accepts_same_values_as_convert_event(value):
    validator = jsonschema.Draft202012Validator(json.loads((PROJECT_ROOT / "docs" / "event.schema.json").read_text()))
    for field in Event.__struct_encode_fields__:
        try:
            accepted = bool(convert_event({field: value}))
        except BadInput:
            accepted = False
        assert validator.is_valid({field: value}) == accepted, field
