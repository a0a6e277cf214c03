import pytest

from benchlake.models.errors import UnreadableFileError
from tests.etl.formats.tool_files import read_all

TIDY = "test,build,time,value,unit\na,1,2026-03-26T14:05:00Z,1234.5,ms\nb,1,2026-04-02T00:00:00Z,2,ms\n"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffDay;\r\nTest;Build;Time;Value;Unit\r\na;1;26.03.2026 14:05;1.234,5;ms\r\n;\r\nb;1;2.4.26;2;ms\r\n",
        'test,build,time,value,unit\na,1.0,3/26/2026 2:05 PM,"1,234.5",ms\nb,1.0,4/2/2026 12:00 AM,2,ms\nThe end\n',
        "[draft]\ntest\tbuild\ttime\tvalue\tunit\na\t1\t26/03/2026 15:05+01:00\t1234.5\tms\nb\t1\t02/04/2026\t2\tms",
        'test,build,time,value,unit\na,1,"Thu, 26 Mar 2026 14:05:00 GMT",1234.5,ms\nb,1,"April 2nd, 2026",2,ms',
        "test,build,time,value,unit\na,1,1774533900,1234.5,ms\nb,1,46114,2,ms",
        "test,build,time,value,unit\na,1,2026/03/26 14:05,1234.5,ms\nb,1,20260402,2,ms",
    ],
)
def test_files_as_people_save_them(text):
    assert read_all(text) == read_all(TIDY)


def test_cells_with_several_values():
    results = read_all("test;params;samples;unit;tags;passed\na;n=1 m=x y;1,5 2,5;s;p q;yes\nb;;;;;FAIL")
    result = results["a[m=x y,n=1]"]
    assert (result.measurements[0].trials, result.tags, results["b"].passed) == ([1.5, 2.5], ["p", "q"], False)


@pytest.mark.parametrize(
    ("column", "cell", "cause"),
    [
        ("time", "01/02/2026", "ambiguous"),
        ("time", "31.02.2026", "not a date"),
        ("passed", "so so", "neither"),
        ("params", "8", "pairs"),
        ("samples", '"12,13"', "ambiguous"),
        ("samples", '"100,200,300"', "ambiguous"),
    ],
)
def test_refusals_name_the_line(column, cell, cause):
    with pytest.raises(UnreadableFileError, match=f"line 2: .*{cause}"):
        read_all(f"test,value,unit,{column}\na,1,s,{cell}")


@pytest.mark.parametrize("cell", ["[100,200,300]", "[100, 200, 300]", "[100.0,200.0,3e2]", "100, 200, 300"])
def test_commas_in_a_list_of_samples_part_them(cell):
    assert read_all(f'test,unit,samples\na,s,"{cell}"')["a"].measurements[0].trials == [100, 200, 300]


def test_a_long_gap_within_a_pair_is_passed_once():
    value = f"x{' ' * 100_000}y"
    assert read_all(f"test,value,unit,environment\na,1,s,m={value} n=1")["a"].environment == {"m": value, "n": "1"}
