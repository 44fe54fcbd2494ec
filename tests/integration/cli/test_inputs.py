from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from streamnb_consumers.cli.input_options import add_input_options
from streamnb_consumers.decoders.dispatch import decode_record


@click.command()
@add_input_options
def print_events(source):
    for batch in source.read_batches():
        for record in batch:
            event = decode_record(record)
            click.echo(f"{record.location} {event.label} {event.body}")


@pytest.fixture(autouse=True)
def _write_input_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("a.jsonl", "b.jsonl", "day=1.log"):
        Path(name).write_text('{"body": "hi", "label": "own"}')
    Path("table.txt").write_bytes("caf\u00e9;ham".encode("cp1252"))


@pytest.mark.parametrize(
    ("arguments", "expected_lines"),
    [
        pytest.param("a.jsonl", ["a.jsonl:1 own hi"], id="no label"),
        pytest.param("spam=a.jsonl b.jsonl --label ham", ["a.jsonl:1 spam hi", "b.jsonl:1 ham hi"], id="default label"),
        pytest.param("spam=*.jsonl", ["a.jsonl:1 spam hi", "b.jsonl:1 spam hi"], id="glob pattern"),
        pytest.param("day=1.log spam=day=1.log", ["day=1.log:1 own hi", "day=1.log:1 spam hi"], id="= in file name"),
        pytest.param(
            "table.txt --format csv --no-header --column Body=1 --column label=2 --encoding cp1252",
            ["table.txt:1 ham caf\u00e9"],
            id="CSV options",
        ),
    ],
)
def test_arguments_valid_select_files_and_labels(arguments, expected_lines):
    assert CliRunner().invoke(print_events, arguments, catch_exceptions=False).stdout.splitlines() == expected_lines


def test_tilde_after_label_expands_to_home_directory(tmp_path):
    assert CliRunner().invoke(print_events, ["spam=~/a.jsonl"]).stdout == f"{tmp_path}/a.jsonl:1 spam hi\n"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        pytest.param("--encoding klingon", "not a text encoding", id="unknown codec"),
        pytest.param("--encoding base64", "not a text encoding", id="binary codec"),
        pytest.param("--column v1=label", "FIELD=NAME", id="unknown field"),
        pytest.param("--column body=a --column body=b", "given twice", id="repeated field"),
    ],
)
def test_option_invalid_is_usage_error(options, message):
    result = CliRunner().invoke(print_events, f"a.jsonl {options}")
    assert result.exit_code == 2
    assert message in result.stderr
