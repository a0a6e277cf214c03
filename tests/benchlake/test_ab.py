"""`ab` in real git repositories."""

import json
import shutil
import sys

import pytest
from typer.testing import CliRunner

from benchlake import BenchlakeError
from benchlake.cli import app
from benchlake.etl.git.command import git
from benchlake.etl.workflows.ab.stopwatch import CPU_TIME, TIME, UNQUEUED_TIME, times_of

NUMBER = ("--number", "lower", "--max-pairs", 12, "--profiler", "none", "--", "cat", "cost")
# Stands in for a profiler: each commit has its profile in a file.
PROFILER = ("--profiler", "cp stacks {profile}")
needs_valgrind = pytest.mark.skipif(not shutil.which("valgrind"), reason="valgrind is not installed")


class Project:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        git(folder, "init", "-b", "main")

    def commit(self, subject="Change", **files):
        for name, text in files.items():
            (self.folder / name).write_text(f"{text}\n")
        git(self.folder, "add", ".")
        git(self.folder, "-c", "user.name=Test", "-c", "user.email=test@localhost", "commit", "-m", subject)

    def ab(self, *arguments, span="HEAD~..HEAD"):
        words = ["ab", span, "--repo", self.folder, "--work-dir", self.folder.parent / "work", *arguments]
        return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)

    def report(self, *arguments, **options):
        return json.loads(self.ab("--json", *arguments, **options).stdout)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


def results(**times):
    return "test,value,unit,better\n" + "\n".join(f"{test},{value},s,lower" for test, value in times.items())


def stacks(escape):
    return f"main;parse 9000\nmain;escape {escape}"


def test_a_regression_names_its_test_and_its_function(project, tmp_path):
    project.commit(out=results(render=1, parse=1, old=1), stacks=stacks(1000))
    project.commit("Escape <b>more</b> for @all", out=results(render=1.3, parse=1, fresh=1), stacks=stacks(4000))
    (project.folder / "out").write_text("unsaved work")
    done = project.ab(*PROFILER, "--max-pairs", 12, "--summary", tmp_path / "summary.md", "--", "cat out")
    assert (done.exit_code, done.stdout.splitlines()[0]) == (3, "## Regression")
    for text in (
        "| render | time | 1 s | 1.3 s | +30.0% |",
        "| 12 | escape |",
        "| old | vanished |",
        "| fresh | new |",
    ):
        assert text in done.stdout
    assert r"Escape \<b\>more\</b\> for `@all`" in done.stdout
    assert (tmp_path / "summary.md").read_text() == done.stdout + "\n"
    assert (project.folder / "out").read_text() == "unsaved work"
    assert len(git(project.folder, "worktree", "list").splitlines()) == 1
    assert not list((tmp_path / "work").iterdir())


def test_a_pass_says_what_it_could_have_seen_and_too_few_pairs_give_none(project):
    project.commit(cost=100)
    project.commit(cost=100.5)
    passed = project.ab(*NUMBER)
    assert (passed.exit_code, "of over 1.0% would have been seen" in passed.stdout) == (0, True)
    short = project.ab("--number", "lower", "--max-pairs", 2, "--", "cat cost")
    assert (short.exit_code, short.stdout.splitlines()[0]) == (4, "## Cannot tell")
    assert project.report("--least-percent", 0.2, *NUMBER)["status"] == "regression"


def test_three_dots_compare_with_where_the_branch_parted(project):
    project.commit(cost=2)
    git(project.folder, "branch", "topic")
    project.commit(cost=1)
    git(project.folder, "switch", "topic")
    project.commit(notes="harmless")
    assert project.report(*NUMBER, span="main..topic")["series"][0]["change_percent"] == pytest.approx(100)
    assert project.ab(*NUMBER, span="main...topic").exit_code == 0


def test_a_commit_that_does_not_build_never_passes(project):
    project.commit(cost=1, build="true")
    project.commit(build="echo no such header >&2; false")
    broken = project.ab("--build", "sh build", *NUMBER)
    assert (broken.exit_code, "no such header" in broken.stdout) == (3, True)
    assert project.ab("--build", "sh build", *NUMBER, span="HEAD..HEAD~").exit_code == 4
    with pytest.raises(BenchlakeError, match="neither commit"):
        project.ab("--build", "false", *NUMBER)


def test_a_benchmark_that_needs_no_commit_does_not_pass(project, tmp_path):
    project.commit(cost=1)
    project.commit(cost=2)
    done = project.ab("--build", f"cp cost {tmp_path}/installed", *NUMBER[:-1], tmp_path / "installed")
    assert (done.exit_code, "installed copy" in done.stdout) == (4, True)


def test_a_profiler_that_fails_costs_only_the_cause(project):
    project.commit(cost=1)
    project.commit(cost=2)
    report = project.report(*PROFILER, *NUMBER[:4], *NUMBER[6:])
    assert (report["status"], report["suspect"]) == ("regression", None)
    assert report["notes"][0].startswith("There is no profile")


@pytest.mark.parametrize(
    ("span", "options", "message"),
    [
        ("main", (), "not a range"),
        ("...HEAD", (), "names no base"),
        ("HEAD..", ("--profiler", "gprof"), "not known"),
        ("HEAD..", ("--instructions", "--timed"), "counts the whole command"),
        ("HEAD..", ("--least-percent", "inf"), "must be numbers"),
    ],
)
def test_wrong_usage_is_explained(project, span, options, message):
    project.commit(cost=1)
    with pytest.raises(BenchlakeError, match=message):
        project.ab(*options, "--", "true", span=span)


@pytest.mark.slow
def test_a_sleep_is_caught_and_called_waiting(project):
    project.commit(pause=0.01)
    project.commit(pause=0.05)
    report = project.report("--", "sleep $(cat pause)")
    assert (report["status"], report["series"][0]["metric"]) == ("regression", "time")
    assert "waiting" in report["cause"]


@pytest.mark.parametrize("command", ["sleep 0.02", "cd . && sleep 0.02 2>&1", ["sleep", "0.02"]])
def test_the_time_without_queueing_includes_sleep(tmp_path, command):
    times = {each.metric: each.value for each in times_of(command, tmp_path, 60)}
    assert times[CPU_TIME] < 0.02 <= times[TIME]
    assert times[UNQUEUED_TIME] <= times[TIME]


@pytest.mark.parametrize("line", ["cd . && touch a && touch done", "touch a; touch done", "A=1 touch done", ": >done"])
def test_a_line_for_sh_runs_whole(tmp_path, line):
    times_of(line, tmp_path, 60)
    assert (tmp_path / "done").exists()


def test_a_plan_is_judged_with_all_its_tests_and_the_worse_one_is_profiled(project, tmp_path):
    project.commit(pause=0, stacks=stacks(1000))
    project.commit(pause=0.05, stacks=stacks(90000), broken="")
    (tmp_path / "plan.toml").write_text("""
        defaults = { runs = 1, warmup_runs = 0 }
        test = [{ name = "slow", command = "sleep $(cat pause)" }, { name = "frail", command = "! test -e broken" }]
    """)
    report = project.report("--plan", tmp_path / "plan.toml", *PROFILER)
    assert [(row["test_id"], row["verdict"], row["suspect"]) for row in report["series"]] == [
        ("slow", "worse", "escape")
    ]
    assert [(row["test_id"], row["outcome"]) for row in report["tests"]] == [("frail", "newly fails")]


@needs_valgrind
@pytest.mark.slow
@pytest.mark.parametrize("as_plan", [False, True])
def test_half_a_percent_of_a_child_processs_instructions_is_caught(project, tmp_path, as_plan):
    script = "words = {{str(number) for number in range({})}}"
    project.commit(script=script.format(100_000))
    project.commit(notes="harmless")
    project.commit(script=script.format(100_700))
    line = f"{sys.executable} -S script; true"
    (tmp_path / "plan.toml").write_text(f'test = [{{ name = "words", command = "{line}" }}]')
    arguments = (
        "--instructions",
        "--profiler",
        "none",
        *(("--plan", tmp_path / "plan.toml") if as_plan else ("--", line)),
    )
    (same,) = project.report(*arguments, span="HEAD~2..HEAD~")["series"]
    (more,) = project.report(*arguments)["series"]
    assert (same["verdict"], more["verdict"], more["pairs"]) == ("no clear change", "worse", 3)
    assert abs(same["change_percent"]) < 0.02 < 0.3 < more["change_percent"] < 0.8
