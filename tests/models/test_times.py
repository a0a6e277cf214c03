from datetime import UTC, datetime

import pytest

from benchlake.models.times import parse_time


@pytest.mark.parametrize(
    "text",
    [
        "2017-01-01T00:00:00.123456Z",
        "2017-01-01t00:00:00.123456z",
        "2017-01-01 00:00:00.123456",
        "2017-01-01T00:00:00.123456999-00:00",
        "2017-01-01T05:30:00.123456+05:30",
        "2016-12-31T16:00:00.123456-0800",
        "2016-12-31T23:59:60.123456Z",
    ],
)
def test_spellings_of_one_time(text):
    time = parse_time(text)
    assert time == datetime(2017, 1, 1, 0, 0, 0, 123456, tzinfo=UTC)
    assert time.tzinfo is UTC


@pytest.mark.parametrize(
    "text",
    ["", "now", "2026-03-26", "2026-02-30T00:00:00Z", "2026-01-01T00:00:00+25:00", "9999-12-31T23:59:59-01:00"],
)
def test_anything_else_is_refused(text):
    with pytest.raises(ValueError, match="not an RFC 3339 time"):
        parse_time(text)
