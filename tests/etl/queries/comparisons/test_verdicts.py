"""Published figures, and how often chance alone gives a verdict."""

import re

import numpy as np
import polars as pl
import pytest

from benchlake.etl.queries.comparisons import Question, compare
from benchlake.etl.queries.comparisons.judging import judge_pairs
from benchlake.models.comparison import BETTER, WORSE
from benchlake.models.selection import Selection
from benchlake.models.settings import Settings
from tests.raw_files import RawFiles, id_of, mrr

JOB = "csit-vpp-perf-report-iterative-2302-{}"


@pytest.fixture(scope="module")
def without_trends(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    raw = RawFiles(folder / "raw")
    raw.add(job=JOB.format("2n-icx"))
    return raw.ingest(folder / "lake")


def side(values):
    columns = {"mean": values.mean(axis=1), "stdev": values.std(axis=1), "n": values.shape[1]}
    return pl.DataFrame(columns).with_columns(series_index=0, metric=pl.lit("mrr"), better=pl.lit("higher"))


def lab(kind):
    """Ten runs of each of 400 simulated tests."""
    rng = np.random.default_rng(0)
    normal = rng.standard_normal((400, 10))
    return {
        "unequal": 100 + normal * rng.lognormal(0.5, 0.7, (400, 1)),
        "heavy tails": 100 + 2 * rng.standard_t(3, (400, 10)),
        "rounded": np.round(rng.uniform(15, 60, (400, 1)) * (1 + 0.02 * normal)),
        "two bands": 100 + 0.3 * normal + 5 * rng.integers(2, size=(400, 10)),
    }[kind]


@pytest.mark.parametrize("kind", ["unequal", "heavy tails", "rounded", "two bands"])
def test_random_halves_seldom_give_a_verdict(without_trends, kind):
    values, alarms = lab(kind), 0
    for seed in range(200):
        halves = np.hsplit(np.random.default_rng(seed).permuted(values, axis=1), 2)
        alarms += judge_pairs(without_trends, *map(side, halves), 1.0)["verdict"].is_in([BETTER, WORSE]).any()
    assert alarms <= 0.08 * 200


def test_one_regression_is_found_among_many_rows(without_trends):
    ref, cmp = 100 + np.random.default_rng(0).standard_normal((2, 2000, 10))
    cmp[7] *= 0.95
    verdicts = judge_pairs(without_trends, side(ref), side(cmp), 1.0)["verdict"]
    assert (verdicts == WORSE).arg_true().to_list() == [7]


def test_the_tables_of_csits_talk(shared, tmp_path):
    text = (shared / "reference/csit-dashboard-talk.txt").read_text()
    table = np.array([line.split() for line in re.findall(r"^\d+b-1c-\S+((?:\t[\d.]+){6})", text, re.MULTILINE)], float)
    assert len(table) == 11
    raw = RawFiles(tmp_path / "raw")
    for number, figures in enumerate(table):
        for testbed, (mean, stdev) in (("2n-clx", figures[:2]), ("2n-icx", figures[2:4])):
            for build, value in enumerate([mean - stdev, mean + stdev], 1):
                raw.add(build, f"t{number}", job=JOB.format(testbed), result=mrr(float(value) * 1e6))
    question = Question(Selection((("testbed", "2n-clx"),)), Selection((("testbed", "2n-icx"),)))
    rows = compare(raw.ingest(tmp_path / "lake"), question, Settings()).rows
    for number, (ref, _, cmp, _, change, deviation) in enumerate(table):
        found = rows.row(by_predicate=pl.col("test_id") == id_of(f"t{number}"), named=True)
        rounding = 100 * cmp / ref * (0.005 / ref + 0.005 / cmp) + 0.005
        assert found["change_percent"] == pytest.approx(change, abs=rounding)
        if number not in (3, 4):  # Their printed deviations give 0.82 and 2.31, where the table has 0.52 and 2.52.
            assert found["change_stdev"] == pytest.approx(deviation, abs=rounding)
