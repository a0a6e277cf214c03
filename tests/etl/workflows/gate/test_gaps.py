"""What was not judged does not pass."""

import pytest

from benchlake.etl.ingest.context.ci import CiBuild
from benchlake.etl.workflows.gate.summary import as_markdown
from benchlake.models.errors import UsageError
from tests.etl.workflows.gate.lakes import entry
from tests.raw_files import ingest


def assert_not_passed(judged, reason):
    assert judged.status == "nothing to judge"
    assert reason in as_markdown(judged)


def add_rejected_file(project, build):
    project.store()
    (bad := project.folder / "bad.json").write_text('{"benchlake": 1, "resu')
    ingest(project.lake, bad, job="ci", build=build)


def test_a_build_with_a_rejected_file(project):
    assert project.add(entry(), times=5).check().status == "pass"
    add_rejected_file(project, "5")
    assert_not_passed(project.check(), "bad.json was rejected")


@pytest.mark.parametrize("branch", ["main", "master"])
def test_a_main_build_without_results_is_not_passed_over(project, branch):
    project.add(entry(), times=4).add(entry(), branch="topic")
    add_rejected_file(project, "main-5")
    judged = project.check(where={"branch": branch})
    assert (judged.subject, judged.status) == ("ci build main-5", "regression")
    assert project.check(where={"branch": "topic"}).subject == "ci build 5"


def test_most_series_are_too_few_to_judge(project):
    project.add(entry(), times=4)
    assert project.check_files(entry(), entry("new")).status == "pass"
    assert_not_passed(project.check_files(entry(), entry("new"), entry("newer")), "2 of the 3 series")


def test_a_series_of_unknown_noise_looks_much_worse(project):
    project.add(entry(), times=4).add(entry(), entry("young"))
    assert project.check_files(entry(), entry("young", 10.5)).status == "pass"
    assert_not_passed(project.check_files(entry(), entry("young", 20)), "look over 20% worse")


def test_one_testbed_has_a_new_cpu_model(project):
    same = entry(testbed="arm")
    project.add(same, entry(testbed="x86", environment={"cpu": "Old"}), times=4)
    project.add(same, entry(testbed="x86", environment={"cpu": "New"}))
    assert_not_passed(project.check(), "on the testbed x86 are too few")


def test_a_testbed_did_not_run(project):
    project.add(entry(testbed="arm"), entry(testbed="x86"), times=4)
    assert project.check_files(entry(), testbed="arm").status == "pass"
    assert_not_passed(project.check_files(entry(), testbed="amr"), "have one on arm, x86")
    assert_not_passed(project.add(entry(testbed="arm")).check(), "also ran on x86")
    assert project.check(where={"testbed": "arm"}).status == "pass"


def test_files_borrow_another_jobs_trend_only_beyond_doubt(project):
    project.add(entry(), entry("write"), times=4)
    assert_not_passed(project.check_files(entry(), entry("write"), job="typo"), "Give --job")
    assert project.check_files(entry(), entry("write"), job=None).status == "pass"
    assert project.check_files(entry(), job=None).tests["outcome"].to_list() == ["vanished"]
    project.add(entry(value=50), job="debug", times=4)
    assert_not_passed(project.check_files(entry(value=50), job=None), "ci, debug")


def test_an_older_build_does_not_pass_for_one_that_lacks_the_selected_test(project):
    project.add(entry(), entry("write"), times=5).add(entry())
    assert project.check(where={"test": "write"}).tests["outcome"].to_list() == ["vanished"]


def test_ci_chooses_its_own_commit_among_builds_that_ran_side_by_side(project):
    project.add(entry(), times=4).add(entry(value=20), commit="a" * 40, branch="slow").add(entry(), branch="other")
    assert project.check(ci=CiBuild(commit="a" * 40)).status == "regression"
    assert project.check(ci=CiBuild(commit="b" * 40)).subject == "ci build 6"
    assert project.check(where={"branch": "main"}).subject == "ci build 4"


def test_a_build_of_several_jobs_needs_one(project):
    project.add(entry(), entry(job="other"))
    with pytest.raises(UsageError, match="--job"):
        project.check(where={"build": "1"})


def test_a_doubling_is_not_taken_for_rounding(project):
    for _ in range(5):
        project.add(entry(value=None, samples=[1000], unit="ns"))
    assert project.check_files(entry(value=2000, unit="ns")).status == "regression"
