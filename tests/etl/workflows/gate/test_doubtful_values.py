"""Values that the statistics alone would pass: far worse on a short trend, impossible, or from bad samples."""

import math

import pytest

from benchlake.etl.workflows.gate.summary import as_markdown
from tests.etl.workflows.gate.lakes import entry

NEW_CPU = {"environment": {"cpu": "New"}}


@pytest.mark.parametrize(("runs", "cpu"), [(1, "New"), (2, "New"), (6, "Old")])
@pytest.mark.parametrize(("unit", "level", "near", "far"), [("ms", 0.01, 20, 30), ("pps", 10, 5, 3)])
def test_a_short_trend_forgives_only_what_noise_or_a_cpu_explains(project, runs, cpu, unit, level, near, far):
    project.add(entry(unit=unit), times=runs, environment={"cpu": cpu})
    judged = project.check_files(entry(value=near, unit=unit, **NEW_CPU))
    assert (judged.status, judged.lacks_only_history) == ("nothing to judge", True)
    judged = project.add(entry(value=far, unit=unit, **NEW_CPU)).check()
    assert (judged.status, judged.series["ref_mean"].item()) == ("regression", pytest.approx(level, rel=0.01))
    assert project.check_files(entry(value=far, unit=unit, **NEW_CPU)).status != "regression"


def test_a_few_noisy_runs_do_not_hide_a_collapse(project):
    for value in (6, 10, 14):
        project.add(entry(value=value, unit="pps"))
    assert [project.check_files(entry(value=value, unit="pps")).status for value in (5, 1)] == ["pass", "regression"]


def test_more_than_history_is_lacking(project):
    project.add(entry("other"), job="other")
    assert not project.check_files(entry(), entry("breaks", passed=False)).lacks_only_history
    project.add(entry(), times=4)
    assert not project.check_files(entry(), job="mistyped").lacks_only_history
    assert not project.check_files(entry(), testbed="mistyped").lacks_only_history


@pytest.mark.parametrize(
    ("unit", "value", "status"),
    [("ms", 0, "regression"), ("ms", -1, "regression"), ("allocs", -1, "regression"), ("allocs", 0, "pass")],
)
def test_an_impossible_value_is_not_better(project, unit, value, status):
    judged = project.add(entry(unit=unit), times=5).check_files(entry(value=value, unit=unit))
    assert judged.status == status
    assert ("cannot be a measurement" in as_markdown(judged)) == (status == "regression")


def test_an_impossible_value_on_main_is_neither_a_level_nor_a_branchs_fault(project):
    project.add(entry(), entry("b"), times=5).add(entry(value=0), entry("b"), times=4)
    assert project.check_files(entry(), entry("b")).status == "pass"
    assert project.check_files(entry(value=0), entry("b")).tests["outcome"].to_list() == ["value already lost"]


def test_a_time_that_is_often_zero_may_be_zero(project):
    for value in (1, 0, 2, 0, 1):
        project.add(entry(value=value))
    assert project.check_files(entry(value=0)).status == "pass"


def test_samples_that_are_not_numbers_do_not_pass_unseen(project):
    damaged = entry(value=None, samples=[10, 10, math.inf, math.nan])
    judged = project.add(entry(), times=5).check_files(damaged)
    assert (judged.status, judged.gaps) == (
        "nothing to judge",
        ("parse on default: time: 2 of 4 samples are not numbers.",),
    )
    judged = project.add(damaged).check_files(damaged)
    assert judged.status == "pass"
    assert "2 of 4 samples" in as_markdown(judged)


def test_a_branch_is_told_that_it_lacks_mains_newest_gain(project):
    project.add(entry(), times=12).add(entry(value=5))
    behind, level = (project.check_files(entry(value=value)) for value in (10, 5))
    assert (behind.status, level.status) == ("pass", "pass")
    assert "### Worse than the main branch" in as_markdown(behind)
    assert "newest run" not in as_markdown(level)


def test_a_cost_that_was_stored_as_better_higher_is_judged_as_a_cost(project):
    project.add(entry(metric="lost_packets", unit="pps", better="higher"), times=5)
    statuses = [project.check_files(entry(metric="lost_packets", unit="pps", value=each)).status for each in (10, 20)]
    assert statuses == ["pass", "regression"]


def test_a_time_for_each_request_is_converted(project):
    project.add(entry(unit="ms/req"), times=5)
    assert project.check_files(entry(value=10_000, unit="us/request")).status == "pass"
    assert "| 20 ms/req |" in as_markdown(project.check_files(entry(value=20_000, unit="us/req")))
