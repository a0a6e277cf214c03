"""Every column and key of the plain formats is read, or refused by name. Only true repeats are merged."""

import csv
import io
import json
import math
import random
from datetime import UTC, datetime

import pytest

from benchlake.etl.formats import plain, read_records
from benchlake.models.errors import UnknownFormatError, UnreadableFileError
from tests.etl.formats.tool_files import ORIGIN, WRITTEN, values

ROW = {"test": "a", "value": 2, "unit": "s"}
SHA = "958fad81c4"


def as_json(rows, **top):
    return json.dumps({"benchlake": 1, **top, "results": rows})


def as_csv(rows):
    writer = csv.DictWriter(text := io.StringIO(), list({name: None for row in rows for name in row}))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def read(text):
    """Each result must come out of its own source again."""
    results = read_records(text.encode(), ORIGIN)
    for result in results:
        assert read_records(result.source.encode(), ORIGIN) == [result]
        assert plain.read_source(json.loads(result.source), ORIGIN) == result
    return results


@pytest.fixture(params=[as_json, as_csv])
def read_rows(request):
    return lambda *rows: read(request.param(list(rows)))


def test_synonyms_in_any_spelling(read_rows):
    (result,) = read_rows(
        {"Benchmark Name": "a", "Score": 2, "UNITS": "ms", "stdDev": 0.5, "git-sha": SHA, "Build #": 7, "Host": "h"}
        | {"Date": "2026-03-26", "Time": "14:05", "commit_date": "2026-03-20", "higherIsBetter": True, "Size": 8}
    )
    assert (result.test_id, result.commit, result.build, result.hosts) == ("a[size=8]", SHA, "7", ["h"])
    assert result.start_time == datetime(2026, 3, 26, 14, 5, tzinfo=UTC)
    assert result.commit_time == datetime(2026, 3, 20, tzinfo=UTC)
    assert result.measurements == [("time", 0.002, "s", "higher", 0.0005, None)]


@pytest.mark.parametrize(
    ("more", "test_id"),
    [
        ({"size": 8.0, "Threads": 2}, "a[size=8,threads=2]"),
        ({"Param: N": 0.125}, "a[N=0.125]"),
        ({"direction": "rx", "hash": "md5", "timeout": 1}, "a[direction=rx,hash=md5,timeout=1]"),
        ({"side": "left", "scenario": "cold", "python": "3.11"}, "a[python=3.11,scenario=cold,side=left]"),
        ({"stdev": 0.1, "iterations": 1873, "notes": "x", "trial": 1, "p99": 2.71, "error": 0.3, "samples": 25}, "a"),
        ({"name": "a", "env.cpu": "x", "detail.fan": 41.37}, "a"),
    ],
)
def test_which_columns_name_the_test(read_rows, more, test_id):
    (result,) = read_rows(ROW | more)
    assert (result.test_id, values(result), result.measurements[0].trials) == (test_id, {"time": 2}, None)


@pytest.mark.parametrize("name", ["date", "timestamp", "Start Time"])
def test_three_days_are_three_results_in_the_files_order(read_rows, name):
    results = read_rows(*(ROW | {name: f"2026-03-0{day}"} for day in (2, 1, 3)), ROW)
    assert [each.start_time.day for each in results[:3]] == [2, 1, 3]
    assert results[3].start_time == WRITTEN


def test_a_timestamp_outranks_the_date_beside_it(read_rows):
    (result,) = read_rows(ROW | {"date": "2026-03-26", "timestamp": 1774533900123})
    assert result.start_time == datetime(2026, 3, 26, 14, 5, 0, 123000, tzinfo=UTC)


@pytest.mark.parametrize("duration", [12.5, 45000, 1774533900])
def test_a_time_that_is_the_only_figure_is_the_value(read_rows, duration):
    (result,) = read_rows({"name": "a", "date": "2026-03-26", "time": duration, "unit": "s"})
    assert (values(result), result.start_time.day) == ({"time": duration}, 26)


@pytest.mark.parametrize(
    ("said", "message"),
    [
        ({"status": "FAILED"}, ""),
        ({"status": "Timed out"}, "Timed out"),
        ({"outcome": "error", "error": "disk full"}, "error"),
        ({"result": "crashed"}, "crashed"),
        ({"error": "disk full"}, "disk full"),
        ({"success": False, "message": "boom"}, "boom"),
        ({"failed": True}, ""),
        ({"timeout": True}, ""),
        ({"exit_code": 137}, "Exit status 137"),
    ],
)
def test_a_failure_is_never_a_pass(read_rows, said, message):
    (result,) = read_rows(ROW | said)
    assert (result.passed, result.measurements, result.message) == (False, [], message)


def test_a_skipped_test_has_no_result(read_rows):
    results = read_rows(ROW | {"status": "skipped", "value": 0}, ROW | {"test": "b", "status": "ok", "exit_code": 0})
    assert [(each.test_id, each.passed) for each in results] == [("b", True)]


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ({"name": "b"}, "`name` 'b' disagrees with `test`"),
        ({"units": "ms"}, "`units` 'ms' disagrees with `unit`"),
        ({"passed": True, "status": "failed"}, "`status` 'failed' disagrees with `passed`"),
        ({"date": "2026-03-01", "timestamp": "2026-03-26T10:00:00Z"}, "`date` .* disagrees with `timestamp`"),
        ({"status": "flaky"}, "`status` 'flaky' is neither"),
        ({"status": 0}, "`status` '?0'? is neither"),
        ({"error": 137}, "`error` '?137'? is neither"),
        ({"time": 12.5}, "`time` .* name a measured time `value`"),
        ({"time": 12500}, "`time` .* name a measured time `value`"),
        ({"time": "00:01:12"}, "`time` .* name a measured time `value`"),
        ({"memory_mb": 512}, "`memory_mb` .* looks measured"),
        ({"temperature": 41.37}, "`temperature` .* looks measured"),
        ({"report": "https://example.org/1"}, "`report` .* every run"),
    ],
)
def test_refusals_name_the_column(read_rows, more, cause):
    with pytest.raises(UnreadableFileError, match=cause):
        read_rows(ROW | more)


def test_a_column_that_would_shatter_a_history_is_refused(read_rows):
    rows = [ROW | {"build": build, "size": size, "runner": f"r{build}"} for build in range(5) for size in (1, 2)]
    with pytest.raises(UnreadableFileError, match=r"`runner` .* from run to run.* `detail\.runner`"):
        read_rows(*rows)
    steady = [row | {"runner": "old" if row["build"] < 3 else "new"} for row in rows]
    assert len({each.test_id for each in read_rows(*steady)}) == 4


def test_rows_of_one_day_may_each_have_a_time_and_a_size(read_rows):
    assert len(read_rows(*(ROW | {"size": size, "time": f"2026-03-26T10:0{size}:00Z"} for size in range(6)))) == 6


@pytest.mark.parametrize(
    ("column", "one", "other", "named"),
    [
        ("sha", SHA, "a" * 10, "commit"),
        ("commit", SHA, None, "commit"),
        ("release", "1.0", "1.1", "release"),
        ("version", "1", "2", "version"),
        ("host", "x", "y", "hosts"),
        ("tags", "x", "y", "tags"),
        ("time", "2026-03-01", "2026-03-02", "time"),
        ("env.cpu", "x", "y", "environment.cpu"),
        ("env.cpu", "x", None, "environment.cpu"),
        ("iterations", 1000, 2000, "iterations"),
        ("notes", "warm", "cold", "notes"),
        ("message", "warm", "cold", "message"),
    ],
)
def test_rows_of_one_build_that_differ_are_not_averaged(read_rows, column, one, other, named):
    with pytest.raises(UnreadableFileError, match=f"differ in `{named}`"):
        read_rows(ROW | {"build": 1, column: one}, ROW | {"build": 1, column: other})


def test_numbered_repeats_are_samples_with_their_own_times(read_rows):
    rows = [ROW | {"build": 1, "value": n, "rep": n, "iterations": n, "time": f"2026-03-0{n}"} for n in (3, 1, 2)]
    (result,) = read_rows(*rows)
    assert (result.measurements[0].trials, result.start_time.day) == ([3, 1, 2], 1)


@pytest.mark.parametrize("seed", range(30))
def test_values_are_only_ever_averaged_with_their_true_repeats(read_rows, seed):
    rng = random.Random(seed)
    choices = {"size": (1, 2), "build": (1, 2), "sha": ("abc", "def"), "host": "xy", "release": "12", "notes": "pq"}
    choices |= {"date": ("2026-03-01", "2026-03-02"), "branch": ("main", "fix"), "tag": "uv", "testbed": "mn"}
    names = rng.sample(sorted(choices), 2)
    rows = [{name: rng.choice(choices[name]) for name in names} for _ in range(4)]
    try:
        results = read_rows(*(ROW | row | {"value": number} for number, row in enumerate(rows)))
    except UnreadableFileError as error:
        assert "differ in `" in str(error)
        return
    groups = [each.measurements[0].trials or [each.measurements[0].value] for each in results]
    assert groups == [
        [n for n, row in enumerate(rows) if row == each] for at, each in enumerate(rows) if each not in rows[:at]
    ]


@pytest.mark.parametrize("number", [math.nan, math.inf, "NaN", "-inf"])
def test_what_is_not_finite_is_told_from_what_is_empty(read_rows, number):
    broken, empty = read_rows(ROW | {"value": number}, ROW | {"test": "b", "value": None})
    assert (broken.damage, empty.damage) == (["time has no finite value"], ["an entry has no value"])


def test_the_top_of_a_file_speaks_for_its_results():
    rows = [{"name": "a", "value": 1, "parameters": {"n": 1}, "status": "ok"}, {"name": "b", "value": 2}]
    first, second = read(as_json(rows, units="ms", params={"m": 2}, status="failed", sha=SHA, description="x"))
    assert (first.test_id, values(first), first.commit) == ("a[m=2,n=1]", {"time": 0.001}, SHA)
    assert (second.test_id, second.passed) == ("b[m=2]", False)


@pytest.mark.parametrize("top", [{"compiler": "gcc"}, {"machine": {"cpu": "x"}}, {"name": "suite"}, {"value": 1}])
def test_an_unknown_key_at_the_top_is_refused(top):
    with pytest.raises(UnreadableFileError, match=f"`{next(iter(top))}`"):
        read(as_json([ROW], **top))


def test_a_stored_source_stays_one_result_though_its_rows_differ():
    source = json.loads(as_json([ROW | {"commit": "a"}, ROW | {"commit": "b", "value": 4}], build=1, time=5.0))
    assert values(plain.read_source(source, ORIGIN)) == {"time": 3}


@pytest.mark.parametrize(
    "text",
    [json.dumps([{"name": "a", "value": 2, "unit": "s", "range": "1%"}]), ",test,value,unit,\n0,a,2,s,\n1,a,2,s,"],
)
def test_a_bare_list_and_pandas_row_numbers(text):
    assert [(each.test_id, values(each)) for each in read(text)] == [("a", {"time": 2})]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("benchmark,latency_ms\na,12", "no `value` among `benchmark`, `latency_ms`"),
        ("name,iterations,real_time,time_unit,cpu_time\na,5,1.5,ns,1.25", "`cpu_time`"),
        ("date,commit,value,unit\n2026-03-01,abc,1,s", "no `test`"),
        ("test,time,score_x,unit\na,1774533900,12,ms", "no `value`"),
        ("test,duration,rate,unit\na,10,1200,rps", "no `value`"),
        ("name,value\na,1\nb,2.5", "no `unit`"),
        ("test,value,,unit\na,1,x,s", "column 3 has no name"),
    ],
)
def test_results_that_lack_a_column_are_not_passed_over(text, cause):
    with pytest.raises(UnreadableFileError, match=cause) as refusal:
        read(text)
    assert not isinstance(refusal.value, UnknownFormatError)


@pytest.mark.parametrize(
    "text",
    [
        "name,value\nthreads,4\nmode,fast",
        "name,age,city\nAnn,31,Oslo",
        "series,value\na,1",
        "We ran each test, time permitting.\ntest, time, and see",
        '[{"name": "PATH", "value": "/bin"}]',
    ],
)
def test_other_tables_are_not_results(text):
    with pytest.raises(UnknownFormatError):
        read(text)
