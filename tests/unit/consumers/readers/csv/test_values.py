from datetime import UTC, datetime

import pytest

from streamnb.errors import ErrorCode, StreamnbError
from streamnb_consumers.decoders.dispatch import decode_record
from streamnb_consumers.readers.csv.values import TimeParser

TIMES = [datetime(2026, 3, day, 6, tzinfo=UTC).timestamp() for day in (2, 13)]


@pytest.fixture
def read_column(write_file, read_records):
    """Reads the cells as one feature column, and returns the number or the Rejection of each."""

    def read_column(*cells, delimiter=";", **options):
        write_file("table.csv", f"x{delimiter}label\n" + "".join(f'"{cell}"{delimiter}ham\n' for cell in cells))
        records = read_records("table.csv", **options)
        return [record.rejection or decode_record(record).features["x"] for record in records]

    return read_column


@pytest.mark.parametrize(
    "cells",
    [
        pytest.param(("0.5", "-1234.5", "1234"), id="decimal point"),
        pytest.param(("0,5", "-1234,5", "1234"), id="decimal comma"),
        pytest.param((".5", "-1,234.5", "1,234"), id="thousands comma"),
        pytest.param(("0,5", "-1.234,5", "1.234"), id="thousands point"),
        pytest.param(("0,50", "\u22121\u00a0234,5", "1\u202f234"), id="Unicode minus and spaces"),
        pytest.param(("5e-1", "(1234.5)", "1.234E3"), id="exponent and parentheses"),
        pytest.param(("\uff10\uff0e\uff15", "1234.5-", "1'234"), id="full width, trailing minus and apostrophe"),
    ],
)
def test_numbers_in_any_notation_parse_to_same_values(cells, read_column):
    assert read_column(*cells) == [0.5, -1234.5, 1234]


def test_decimal_mark_ambiguous_requires_option(read_column):
    with pytest.raises(StreamnbError, match=r"'1\.234' may mean 1\.234 or 1234; try --decimal"):
        read_column("1.234", "7")
    assert read_column("1.234", "7", decimal_mark=",") == [1234, 7]
    assert read_column("1.234", "7", delimiter=",") == [1.234, 7]


def test_number_ambiguous_after_sample_is_rejected(read_column):
    assert "may mean 1234 or 1.234" in read_column(*["7"] * 1500, "1,234")[-1].reason


@pytest.mark.parametrize("cell", ["inf", "1e999", "#DIV/0!", "about 5", "1_000", "1,5", "12%", "1.2.3"])
def test_number_invalid_is_rejected_with_cell_and_column(cell, read_column):
    rejection = read_column("0.5", "1.5", cell)[-1]
    assert rejection.code is ErrorCode.INVALID_FEATURE
    assert f"{cell!r} in column 'x'" in rejection.reason


@pytest.mark.parametrize(
    "cells",
    [
        pytest.param(("2026-03-02T06:00:00Z", "2026-03-13 11:30+05:30"), id="ISO 8601"),
        pytest.param(("02/03/2026 06:00", "13/03/2026 06:00"), id="day first"),
        pytest.param(("3/2/26 6:00 AM", "3/13/26 6:00 AM"), id="month first"),
        pytest.param(("02.03.2026 06:00:00", "13.03.2026 06:00:00"), id="dots"),
        pytest.param(("2026/03/02 06:00", "March 13, 2026 6:00"), id="year first and month name"),
        pytest.param(("Mon, 2 Mar 2026 01:00:00 EST", "Fri, 13 Mar 2026 07:00:00 +0100 (CET)"), id="RFC 5322"),
        pytest.param(("Mon, 2 Mar 2026 01:00:00 EST", "2026-03-13T06:00:00Z"), id="RFC 5322 and ISO 8601"),
        pytest.param(("46083.25", "46094,25"), id="spreadsheet serial date"),
        pytest.param(("1772431200", "1773381600000"), id="Unix seconds and milliseconds"),
    ],
)
def test_times_in_any_notation_parse_to_same_values(cells):
    assert list(map(TimeParser(cells, None).parse_time, cells)) == TIMES


def test_time_of_eight_digits_is_an_iso_date():
    assert TimeParser(["20260302"], None).parse_time("20260302") == TIMES[0] - 6 * 3600


@pytest.mark.parametrize(
    "cell", ["03/13/2026", "10:30", "soon", "9" * 400], ids=["other order", "no date", "text", "too many digits"]
)
def test_time_not_in_column_format_raises(cell):
    with pytest.raises(ValueError, match="not a date"):
        TimeParser(["13/03/2026"], None).parse_time(cell)


def test_date_order_ambiguous_omits_time_and_logs_option(write_file, read_events, caplog):
    write_file("table.csv", "date,body\n02/03/2026 06:00,a\n")
    assert read_events("table.csv") == [{"body": "a"}]
    assert caplog.text.count("--date-order") == 1
    assert read_events("table.csv", date_order="dmy") == [{"body": "a", "time": TIMES[0]}]
