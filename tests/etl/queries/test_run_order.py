from datetime import UTC, datetime, timedelta
from itertools import accumulate

import polars as pl
import pytest

from benchlake.etl.queries.trends.run_order import HistoryRun, run_places, times_tell_apart

START = datetime(2026, 1, 1, tzinfo=UTC)
DAY = 86_400


def runs_of(text):
    """Runs a day apart, from words such as `a1:x`: job a, build 1, commit x."""
    rows = []
    for index, word in enumerate(text.split()):
        name, _, code = word.partition(":")
        time = START + timedelta(days=index)
        rows.append(HistoryRun(index, name[0], name[1:], code or None, time, time))
    return pl.DataFrame(rows)


@pytest.mark.parametrize(
    ("runs", "by_commit", "expected"),
    [
        ("a9 a10 a2", False, "a9 a10 a2"),
        ("a1:x a2:x a3:y a4:x", False, "a1 a2 a3 a4"),
        ("a1:x a2:x a3:y a4:x a5", True, "a1+a2 a3 a4 a5"),
        ("a1 a2 a3 b1 b3 b4", False, "a1+b1 a2 a3+b3 b4"),
        ("a1:x b7:x b8:y a2:z b9:z", False, "a1+b7 b8 a2+b9"),
        ("a1:x b1:y", False, "a1 b1"),
        ("a1:x a2:y b1:y b2:x", True, "a1 a2+b1 b2"),
    ],
)
def test_each_job_keeps_its_order_and_jobs_meet_at_the_same_code(runs, by_commit, expected):
    places = run_places(runs_of(runs), by_commit=by_commit)
    assert " ".join("+".join(run.job + run.build for run in place.runs) for place in places) == expected


@pytest.mark.parametrize(
    ("gaps", "expected"),
    [
        pytest.param([], True, id="one run"),
        pytest.param([DAY] * 9, True, id="nightly"),
        pytest.param([600, 3600, 7200, DAY, 9 * DAY], True, id="bursts of commits"),
        pytest.param([1] * 9, False, id="an import"),
        pytest.param([1] * 9 + [DAY] * 3, False, id="an import and three nights"),
        pytest.param([1] * 3 + [DAY] * 9, True, id="a small import and nine nights"),
        pytest.param([120] * 200 + [DAY] * 30, False, id="a backfill and a month"),
    ],
)
def test_whether_times_tell_runs_apart(gaps, expected):
    times = [START + timedelta(seconds=seconds) for seconds in accumulate(gaps, initial=0)]
    assert times_tell_apart(pl.DataFrame({"job": "a", "first_time": times})) is expected
