"""A branch is not blamed for what its base already had."""

import numpy as np
import polars as pl
import pytest

from benchlake.etl.workflows.gate.measures import judge_series
from benchlake.etl.workflows.gate.summary import as_markdown
from benchmarks.suites.gate import NOISES, as_points, simulated_runs
from tests.etl.workflows.gate.lakes import entry


def worse(values):
    """The tests that a branch is blamed for, of rates whose last column is the branch's."""
    judged = judge_series(*as_points(np.array(values, float)), "trend", pl.DataFrame.clear, is_branch=True)
    return judged.filter(verdict="worse")["row"].to_list()


@pytest.mark.parametrize("noise", [0, 0.003])
@pytest.mark.parametrize("runs", [4, 7, 30])
@pytest.mark.parametrize(
    ("newest", "passing", "failing"),
    [
        ([80], [100, 90, 80], [75, 96]),
        ([80, 80], [100, 96, 80], [75]),
        ([90, 70], [100, 90, 70], [65]),
        ([10], [100], [80]),
        ([50, 100], [100], [90, 50]),
        ([130], [100], [90]),
    ],
)
def test_a_branch_must_be_worse_than_the_trend_and_its_base(noise, runs, newest, passing, failing):
    main = np.array([100] * runs + newest) * (1 + noise * np.sin(2 * np.arange(runs + len(newest))))
    assert [value for value in passing + failing if worse([[*main, value]])] == failing


def test_a_regression_of_every_test_on_main_seldom_fails_a_branch():
    failed = 0
    for seed in range(12):
        values = simulated_runs(seed, NOISES["Gaussian"])
        values[:, -2:] *= 0.9
        failed += bool(worse(values))
        values[0, -1] *= 0.93
        assert 0 in worse(values)
    assert failed <= 1


def test_main_is_blamed_until_its_regression_is_confirmed_and_its_branches_are_not(project):
    project.add(entry(), times=8).add(entry(value=13), times=2)
    assert project.check().status == "regression"
    assert project.check_files(entry(value=15)).status == "regression"
    judged = project.add(entry(value=13), branch="topic").check()
    assert (judged.status, judged.series["inherited"].to_list()) == ("pass", [True])
    assert "Already worse on the main branch" in as_markdown(judged)


def test_failed_and_vanished_tests_on_main_are_not_a_branchs(project):
    now = [entry(), entry("breaks", passed=False)]
    project.add(entry(), entry("breaks"), entry("goes"), times=4).add(*now)
    assert (project.check().status, project.check_files(*now).status) == ("regression", "pass")
