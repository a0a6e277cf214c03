from dataclasses import replace
from datetime import timedelta

import polars as pl
import pytest

from benchlake.etl.queries.trends.compliance import compliance
from benchlake.models.selection import Selection
from tests.raw_files import DAY_ZERO, RawFiles, mrr

# Every third day: the level 20 ended over 90 days before the end, and 9 began within the last week.
DAYS = [*range(0, 135, 3), *range(135, 141)]
LEVELS = {0: 20e6, 30: 12e6, 75: 10e6, 135: 9e6}


@pytest.fixture(scope="module")
def snapshot(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compliance")
    raw = RawFiles(folder / "raw")
    for day in DAYS:
        level = LEVELS[max(start for start in LEVELS if start <= day)]
        raw.add(day + 1, day=day, result=mrr(level * (1 + (day * 7 % 5 - 2) / 4000)))
    return raw.ingest(folder / "lake")


def figures(snapshot, **times):
    (row,) = compliance(snapshot, Selection((("metric", "mrr"),), **times)).to_dicts()
    names = ("short_term_percent", "long_term_percent", "regressions", "progressions")
    return pytest.approx([row["trend"] / 1e6, *(row[name] for name in names)], abs=0.1)


def test_the_trend_is_compared_with_last_week_and_the_best_of_three_months(snapshot):
    assert figures(snapshot) == [9, -10, -25, 2, 0]


def test_the_terms_count_back_from_the_end_of_the_selection(snapshot):
    assert figures(snapshot, until=DAY_ZERO + timedelta(days=60)) == [12, 0, -40, 1, 0]


def test_a_short_history_uses_its_earliest_trend(snapshot):
    assert figures(snapshot, until=DAY_ZERO + timedelta(days=5)) == [20, 0, 0, 0, 0]


def test_the_best_is_the_lowest_where_lower_is_better(snapshot):
    lower = replace(snapshot, stored_series=snapshot.stored_series.with_columns(better=pl.lit("lower", pl.Categorical)))
    (row,) = compliance(lower, Selection((("metric", "mrr"),))).to_dicts()
    assert row["long_term_percent"] == pytest.approx(-10, abs=0.1)


def test_an_empty_selection_has_no_rows(snapshot):
    assert compliance(snapshot, Selection((("area", "absent"),))).is_empty()
