import msgspec
import pytest

from streamnb.errors import BadInput, ErrorCode
from streamnb.events import Event
from streamnb_consumers.decoders.dispatch import decode_record, encode_record_as_json, get_record_time
from streamnb_consumers.records import ParsedRow, RecordFormat, Rejection, SourceRecord

CSV_ROW = ParsedRow(Event(label="ham", sender="a", time=5.0), ("time", "label", "from"))
RECORDS = {
    RecordFormat.JSON: SourceRecord("log:1", "log:1", b'{"label": "ham", "from": "a", "time": 5}'),
    RecordFormat.MAIL: SourceRecord("a.eml", "a.eml", b"From: a\n", format=RecordFormat.MAIL),
    RecordFormat.CSV_ROW: SourceRecord("t:2", "t:2", b"5,ham,a", format=RecordFormat.CSV_ROW, parsed_row=CSV_ROW),
}


@pytest.fixture(params=RecordFormat, ids=lambda record_format: record_format.name)
def record(request):
    return RECORDS[request.param]


def test_record_with_label_overrides_it_without_changing_the_record(record):
    labelled = msgspec.structs.replace(record, label="spam")
    assert decode_record(labelled).label == "spam"
    assert msgspec.json.decode(encode_record_as_json(labelled, decode_record(labelled)))["label"] == "spam"
    assert decode_record(record).label != "spam"


def test_record_after_messagepack_round_trip_decodes_to_same_event(record):
    received = msgspec.msgpack.decode(msgspec.msgpack.encode(record), type=SourceRecord)
    assert decode_record(received) == decode_record(record)


def test_record_with_rejection_raises_and_has_no_time(record):
    rejected = msgspec.structs.replace(record, rejection=Rejection(ErrorCode.READ_FAILURE, "truncated"))
    with pytest.raises(BadInput, match="truncated") as error:
        decode_record(rejected)
    assert error.value.code is ErrorCode.READ_FAILURE
    assert get_record_time(rejected) is None


def test_json_of_json_record_is_unchanged():
    record = RECORDS[RecordFormat.JSON]
    assert encode_record_as_json(record, decode_record(record)) == record.data


def test_json_of_csv_row_keeps_field_order():
    record = RECORDS[RecordFormat.CSV_ROW]
    assert encode_record_as_json(record, decode_record(record)) == b'{"time":5.0,"label":"ham","from":"a"}'


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        pytest.param(b'{"time": 5}', 5, id="Unix seconds"),
        pytest.param(b'{"time": "1970-01-01T00:01:00"}', 60, id="ISO 8601 without zone"),
        pytest.param(b'{"time": "soon"}', None, id="invalid time"),
        pytest.param(b"{}", None, id="no time"),
        pytest.param(b"{", None, id="invalid JSON"),
    ],
)
def test_time_of_json_record_is_unix_seconds_or_none(data, expected):
    assert get_record_time(SourceRecord("log:1", "log:1", data)) == expected
