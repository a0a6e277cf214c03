import math

import pytest

from benchlake.etl.workflows.gate.check import CheckRequest
from benchlake.etl.workflows.gate.files import check_files
from benchlake.etl.workflows.gate.summary import as_markdown
from benchlake.models.settings import AlertRule, Settings
from tests.etl.formats import documents
from tests.etl.workflows.gate.lakes import entry
from tests.raw_files import RawFiles, mrr

STEADY = entry("steady")
CHANGES = [
    (entry(value=math.nan), "value lost", "time is missing, NaN or infinite"),
    (entry(value=math.inf, samples=[10, math.inf]), "value lost", "time is missing, NaN or infinite"),
    (entry(value=None), "value lost", "time is missing"),
    (entry(metric="elapsed"), "value lost", "the test now has elapsed in s"),
    (entry(metric="cpu_time"), "value lost", "time is missing"),
    (entry(metric="time", unit="ticks"), "unit changed", "from s to ticks"),
    (entry(value=20, better="higher"), "direction changed", "was better lower, and is now better higher"),
]


@pytest.mark.parametrize(("changed", "outcome", "reason"), CHANGES)
def test_a_value_that_cannot_be_compared_fails_the_build(project, changed, outcome, reason):
    project.add(STEADY, entry(), times=5)
    trials = {"samples": [10, 10.01, 9.99]}
    old = project.write("old.json", [STEADY | trials, entry(**trials)])
    new = project.write("new.json", [STEADY | trials, changed])
    judgements = [project.check_files(STEADY, changed), check_files(old, new, Settings(), CheckRequest())]
    project.add(STEADY, changed)
    for judged in [*judgements, project.check(subset=True), project.check(against="parent")]:
        assert (judged.status, judged.tests["outcome"].to_list()) == ("regression", [outcome])
        assert reason in as_markdown(judged)
        assert "better" not in judged.series["verdict"]


def test_a_patch_may_not_lose_a_value_in_any_repeat(tmp_path):
    raw = RawFiles(tmp_path)
    for repeat in range(3):
        lost = documents.mrr(avg=math.nan, values=[math.nan])
        raw.add(1, job="verify", tree=f"csit_parent/{repeat}", result=mrr(1e6 + repeat))
        raw.add(1, job="verify", tree=f"csit_current/{repeat}", result=lost if repeat == 1 else mrr(1e6 + repeat))
    assert check_files(str(tmp_path), str(tmp_path), Settings(), CheckRequest()).tests["outcome"].to_list() == [
        "value lost"
    ]


@pytest.mark.parametrize(("value", "status"), [(0.01, "pass"), (0.02, "regression")])
def test_another_spelling_is_judged(project, value, status):
    judged = project.add(entry(), times=5).check_files(entry(value=value, unit="secs"))
    assert (judged.status, judged.tests.height) == (status, 0)


def test_a_value_is_lost_on_a_new_cpu_model_too(project):
    project.add(entry(), times=4, environment={"cpu": "Old"}).add(entry(value=math.nan), environment={"cpu": "New"})
    assert project.check().status == "regression"


@pytest.mark.parametrize(
    "changed", [entry(value=math.nan), entry(metric="elapsed"), entry(metric="time", unit="ticks")]
)
def test_a_branch_passes_whether_it_was_cut_before_or_after_main_lost_a_value(project, changed):
    project.add(STEADY, entry(), times=5).add(STEADY, changed)
    assert [project.check_files(STEADY, each).status for each in (changed, entry())] == ["pass", "pass"]


def test_a_value_that_comes_and_goes_is_flaky(project):
    for value in (10, math.nan, 10, 10, math.nan, 10, math.nan):
        project.add(STEADY, entry(value=value))
    judged = project.check()
    assert (judged.status, judged.tests["outcome"].to_list()) == ("pass", ["flaky"])


def test_a_muted_metric_may_go(project):
    project.add(entry(), entry(metric="setup"), times=4).add(entry())
    assert project.check().status == "regression"
    assert project.check(Settings(alerts=(AlertRule({"metric": "setup"}, watch=False),))).status == "pass"


@pytest.mark.parametrize(("value", "status"), [(10, "pass"), (5, "regression")])
def test_a_history_that_took_its_direction_from_the_name_is_judged_by_the_unit(project, value, status):
    project.add(entry(metric="memory_read", unit="GB/s", better="lower"), times=5)
    judged = project.check_files(entry(metric="memory_read", unit="GB/s", value=value))
    assert (judged.status, judged.tests.height) == (status, 0)
