from datetime import datetime

import pytest

from benchlake.etl.formats import read_records
from benchlake.models.errors import UnreadableFileError
from tests.etl.formats.tool_files import ORIGIN


def read_times(*cells):
    text = "test,value,unit,time\n" + "".join(f't{row},1,s,"{cell}"\n' for row, cell in enumerate(cells))
    return [each.start_time for each in read_records(text.encode(), ORIGIN)]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("Tues, 3 Febr 2026 at 2:05 p.m.", "2026-02-03T14:05"),
        ("Thu Mar 26 14:05:00 UTC 2026", "2026-03-26T14:05"),
        ("26 Mar 2026 15:05 GMT+01", "2026-03-26T14:05"),
        ("26 Mar 2026 23:35:01,5 -0530", "2026-03-27T05:05:01.5"),
        ("31 Dec 2016 23:59:60", "2017-01-01"),
        ("2026/02/03", "2026-02-03"),
        ("03.02.26 12:30 AM", "2026-02-03T00:30"),
        ("1-Jan-70", "1970-01-01"),
        ("2/2/2026", "2026-02-02"),
    ],
)
def test_spelled_dates(cell, expected):
    assert read_times(cell) == [datetime.fromisoformat(expected).replace(tzinfo=ORIGIN.time.tzinfo)]


@pytest.mark.parametrize(
    "cell",
    [
        *("March 2026", "26 March", "26/03", "Thursday", "March 26 14:05", "26 of 2026", "1 Ju 2026"),
        *("26 Mar 2026 14:05 CET", "26 Mar 2026 14:05 +01:75", "26 Mar 2026 14:05 +25", "26 Mar 2026 13:05 PM"),
        *("2026/26/03", "03.26.2026", "45/03/26", "30 Feb 2026", "26 Mar 2026 14", "31 Dec 9999 23:00 -05"),
    ],
)
def test_nothing_is_guessed(cell):
    with pytest.raises(UnreadableFileError, match=r"line 2: .* it is not a date"):
        read_times(cell)


def test_one_cell_gives_the_order_of_the_column():
    assert read_times("01/02/2026", "13/02/2026")[0].month == 2
    assert read_times("01/02/2026", "02/13/2026")[0].month == 1


@pytest.mark.parametrize("cells", [("01/02/2026", "03/04/2026"), ("13/02/2026", "02/13/2026")])
def test_a_column_without_one_order_is_refused(cells):
    with pytest.raises(UnreadableFileError, match="ambiguous"):
        read_times(*cells)
