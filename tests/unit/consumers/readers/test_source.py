import gzip
import json
import os
import threading
import tracemalloc
from pathlib import Path

import pytest

from streamnb.errors import ErrorCode, StreamnbError
from streamnb_consumers.decoders.dispatch import decode_record
from streamnb_consumers.readers.source import Source
from streamnb_consumers.readers.streams import zstd


def format_mail(day, body="text"):
    return f"Received: by mx; {day} Mar 2026 00:00 +0000\nDate: 1 Jan 1999 00:00 +0000\nSubject: {day}\n\n{body}\n"


def format_mbox(*mails):
    return "".join(f"From - Sun Nov  1 00:00:00 2026\n{mail}\n" for mail in mails)


def format_log(*events):
    return "".join(json.dumps({"body": "text", **event}) + "\n" for event in events)


def get_days(events):
    return [int(event["raw"].split("Subject: ")[1].split()[0]) for event in events]


def get_label_initials(records):
    return "".join(record.label[0] for record in records)


def create_pipe(name, content):
    os.mkfifo(name)
    threading.Thread(target=Path(name).write_text, args=[content], daemon=True).start()
    return name


def test_mailboxes_unsorted_are_merged_by_delivery_time(write_file, read_events, read_records):
    write_file("junk.gz", gzip.compress(format_mbox(*map(format_mail, (6, 1, 4))).encode()))
    for name, day in {"a": 5, "b": 2, "c": 3}.items():
        write_file(f"inbox/{name}.eml", format_mail(day))
    assert get_days(read_events("spam=junk.gz", "ham=inbox")) == [1, 2, 3, 4, 5, 6]
    assert get_label_initials(read_records("spam=junk.gz", "ham=inbox")) == "shhshs"


def test_mail_in_single_mbox_or_eml_arguments_keeps_order(write_file, read_events):
    later, earlier = format_mail(3), format_mail(1)
    assert get_days(read_events(write_file("mbox", format_mbox(later, earlier)))) == [3, 1]
    assert get_days(read_events(write_file("a.eml", later), write_file("b.eml", earlier))) == [3, 1]


def test_mailboxes_with_equal_times_are_merged_proportionally(write_file, read_records):
    write_file("junk", format_mbox(*["Subject: s\n"] * 2))
    write_file("inbox", format_mbox(*["Subject: h\n"] * 4))
    assert get_label_initials(read_records("spam=junk", "ham=inbox")) == "hshhsh"


def test_mailboxes_when_merged_are_not_loaded_into_memory(write_file):
    for name in ("junk", "inbox"):
        write_file(name, format_mbox(*[format_mail(index % 28 + 1, "x" * 100_000) for index in range(200)]))
    tracemalloc.start()
    record_count = sum(map(len, Source([(Path("junk"), "spam"), (Path("inbox"), "ham")]).read_batches()))
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert record_count == 400
    assert peak_bytes < Path("junk").stat().st_size / 2


def test_logs_with_some_times_are_merged_by_last_known_time(write_file, read_events):
    write_file("a.jsonl", format_log({"id": 1, "time": 10}, {"id": 3, "time": "1970-01-01T01:00:30+01:00"}, {"id": 4}))
    write_file("b.csv", "id,time,body\n2,20,text\n5,40,text\n")
    assert [int(event["id"]) for event in read_events("b.csv", "a.jsonl")] == [1, 2, 3, 4, 5]


def test_log_and_mbox_with_times_are_merged_by_time(write_file, read_records):
    write_file("log.jsonl", format_log({"time": "2026-03-02"}))
    write_file("mbox", format_mbox(format_mail(1), format_mail(3)))
    assert [record.location for record in read_records("log.jsonl", "mbox")] == ["mbox#1", "log.jsonl:1", "mbox#2"]


def test_logs_without_times_are_interleaved_only_if_labels_differ(write_file, read_events):
    write_file("a.jsonl", format_log({"id": 1}, {"id": 2}))
    write_file("b.jsonl", format_log({"id": 3}, {"id": 4}))
    assert [event["id"] for event in read_events("a.jsonl", "b.jsonl")] == [1, 2, 3, 4]
    assert [event["id"] for event in read_events("spam=a.jsonl", "ham=b.jsonl")] == [1, 3, 2, 4]


def test_pipes_with_different_labels_are_interleaved(read_events):
    create_pipe("mbox", format_mbox(format_mail(3), format_mail(1)))
    create_pipe("eml", format_mail(2))
    assert get_days(read_events("spam=mbox", "ham=eml")) == [1, 2, 3]
    create_pipe("first", format_log({"id": 1}, {"id": 2}))
    create_pipe("second", format_log({"id": 3}, {"id": 4}))
    assert [event["id"] for event in read_events("spam=first", "ham=second")] == [1, 3, 2, 4]


@pytest.mark.parametrize(
    ("first_part", "second_part", "locations"),
    [
        pytest.param(b'{"body": "a"}\n{"bo', b'dy": "b"}\n', ["pipe:1", "pipe:2"], id="jsonl"),
        pytest.param(b'label,body\nham,a\nham,"b', b'"\n', ["pipe:2", "pipe:3"], id="csv"),
        pytest.param(b"From -\n\na\n\nFrom -\n", b"\nb\n", ["pipe#1", "pipe#2"], id="mbox"),
        pytest.param(*map(zstd.compress, (b'{"body": "a"}\n', b'{"body": "b"}\n')), ["pipe:1", "pipe:2"], id="zstd"),
    ],
)
@pytest.mark.timeout(30)
def test_pipe_when_slow_yields_complete_records_immediately(first_part, second_part, locations):
    os.mkfifo("pipe")
    first_batch_received = threading.Event()

    def write_parts():
        with Path("pipe").open("wb", buffering=0) as pipe:
            pipe.write(first_part)
            first_batch_received.wait()
            pipe.write(second_part)

    threading.Thread(target=write_parts, daemon=True).start()
    batches = Source([(Path("pipe"), None)]).read_batches()
    (first_record,) = next(batches)
    first_batch_received.set()
    ((second_record,),) = batches
    assert [first_record.location, second_record.location] == locations
    events = map(decode_record, (first_record, second_record))
    assert [event.body or event.get_raw_bytes().decode().strip() for event in events] == ["a", "b"]


def test_batches_of_large_input_are_bounded_in_count_and_bytes(write_file):
    write_file("small.jsonl", format_log(*[{}] * 1200))
    write_file("large.csv.gz", gzip.compress(b"body\n" + (b"x" * 400_000 + b"\n") * 12))
    assert [len(batch) for batch in Source([(Path("small.jsonl"), None)]).read_batches()] == [500, 500, 200]
    batch_sizes = [len(batch) for batch in Source([(Path("large.csv.gz"), None)]).read_batches()]
    assert (sum(batch_sizes), max(batch_sizes)) == (12, 3)


def test_id_salt_through_symlink_identifies_the_file(write_file, read_records):
    write_file("a/log.jsonl", format_log({}))
    write_file("b/log.jsonl", format_log({}))
    Path("link").symlink_to("a")
    direct, linked, other = read_records("a/log.jsonl", "link/log.jsonl", "b/log.jsonl")
    assert direct.id_salt == linked.id_salt != other.id_salt


def test_source_with_invalid_input_raises_before_reading(write_file):
    valid_input = Path(write_file("valid.jsonl", format_log({}))), None
    with pytest.raises(StreamnbError, match=r"absent\.jsonl: the file does not exist"):
        Source([valid_input, (Path("absent.jsonl"), None)])
    with pytest.raises(StreamnbError, match="no column"):
        Source([valid_input, (Path(write_file("invalid.csv", "a,b\nx,y\n")), None)])


def test_mail_deleted_after_listing_is_rejected(write_file):
    write_file("inbox/a.eml", format_mail(1))
    source = Source([(Path("inbox"), None)])
    Path("inbox/a.eml").unlink()
    (record,) = next(source.read_batches())
    assert record.rejection.code is ErrorCode.READ_FAILURE
    assert "No such file" in record.rejection.reason
