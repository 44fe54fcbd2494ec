import gzip
import mailbox

import msgspec
import pytest

from streamnb.events import RawMailEvent
from streamnb_consumers.decoders.dispatch import decode_record
from streamnb_consumers.records import SourceRecord

MAIL = b"From: a@example.org\nMessage-ID: <1@example.org>\nSubject: hi\n\nFrom here on\n>From there\ncaf\xc3\xa9\n"
ENVELOPE = b"From a@example.org Mon Mar  2 09:00:00 2026\n"


def test_mail_in_any_storage_format_yields_same_event(write_file, read_events):
    mbox = mailbox.mbox("mbox")
    mbox.add(MAIL)
    mbox.close()
    mailbox.Maildir("maildir").add(MAIL)
    quoted = MAIL.replace(b"\n>From", b"\n>>From").replace(b"\nFrom here", b"\n>From here")
    thunderbird = b"From - Mon Mar  2 09:00:00 2026\nX-Mozilla-Status: 0001\nX-Mozilla-Keys: junk\n   \n%s\n" % quoted
    takeout = b"From 17@xxx Mon Mar 02 09:00:00 +0000 2026\nX-GM-THRID: 17\nX-Gmail-Labels: Spam,\n Unread\n" + quoted
    events = read_events(
        "mbox",
        "maildir",
        write_file("a.eml", MAIL),
        write_file("windows.EML", b"\xef\xbb\xbf" + MAIL.replace(b"\n", b"\r\n")),
        write_file("b.eml.gz", gzip.compress(MAIL)),
        write_file("no-extension", MAIL.rstrip()),
        write_file("Junk", thunderbird.replace(b"\n", b"\r\n")),
        write_file("All mail.mbox", takeout),
    )
    expected = events[0]["id"], MAIL.decode().replace(">From", "From")
    assert [(event["id"], event["raw"]) for event in events] == [expected] * 8


def test_eml_file_empty_is_a_message(write_file, read_records):
    (record,) = read_records(write_file("a.eml", b""))
    assert decode_record(record).has_mail


@pytest.mark.parametrize("arguments", [["spam=mbox"], ["a.eml"], ["spam=mbox", "ham=a.eml"]], ids=" ".join)
def test_mail_from_file_to_event_stays_bytes_without_json(arguments, write_file, read_records, monkeypatch):
    mail = b"Subject: caf\xe9\n\ntext\n"
    write_file("mbox", ENVELOPE + mail)
    write_file("a.eml", ENVELOPE + mail)
    monkeypatch.setattr(msgspec, "json", None)
    records = read_records(*arguments)
    transferred = msgspec.msgpack.encode(records)  # as the pipeline sends them to a child process
    assert transferred.count(ENVELOPE + mail) == transferred.count(b"Subject") == len(arguments)
    for record in msgspec.msgpack.decode(transferred, type=list[SourceRecord]):
        event = decode_record(record)
        assert (type(event), event.raw_bytes, event.raw, event.raw_base64) == (RawMailEvent, mail, None, None)


def test_mbox_read_alone_parses_no_delivery_time(write_file, read_records, monkeypatch):
    monkeypatch.setattr("streamnb_consumers.decoders.mail.parsedate_tz", None)
    (record,) = read_records(write_file("mbox", ENVELOPE + b"Subject: hi\n"))
    assert decode_record(record).raw_bytes == b"Subject: hi\n"
