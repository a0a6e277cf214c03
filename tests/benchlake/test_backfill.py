"""`backfill` in real git repositories."""

import json

import pytest
from typer.testing import CliRunner

from benchlake import BenchlakeError, Lake
from benchlake.cli import app
from benchlake.commands.reading import open_context
from benchlake.etl.workflows.measuring.work_folder import locked_folder
from tests.benchlake.test_bisect import History

# Prints Go's format, with noise of 1%. The machine is half as fast from execution 50 on, and $STOP kills backfill.
BENCHMARK = """\
read -r run < "$RUNS"; echo $((run + 1)) > "$RUNS"
[ "$run" = "$STOP" ] && kill -9 "$BACKFILL"
exec awk -v run="$run" '{ srand(run * 7919); slow = run < 50 ? 1000 : 2000
    print "pkg: example/codec"
    printf "BenchmarkParse/size=8 1 %f ns/op 64 B/op\\n", $1 * slow * (0.99 + 0.02 * rand())
    printf "BenchmarkPrint 1 %f ns/op\\n", slow * (0.99 + 0.02 * rand()) }' cost
"""
PROFILER = """awk '{ printf "main;escape %d\\nmain;scan 4000\\n", $1 * 5000 - 4000 }' cost > {profile}"""


@pytest.fixture
def history(tmp_path, monkeypatch):
    history = History(tmp_path / "codec")
    history.script = tmp_path / "bench.sh"
    history.script.write_text(BENCHMARK)
    history.lake = str(tmp_path / "lake")
    monkeypatch.chdir(history.folder)
    monkeypatch.setenv("RUNS", str(history.runs))
    monkeypatch.setenv("BENCHLAKE_LAKE", history.lake)
    return history


def arguments(history, *options, span="c0..HEAD", build="sh build.sh"):
    benchmark = f"BACKFILL=$PPID sh {history.script}"
    return ["backfill", span, "--work-dir", history.work, "--build", build, "--samples", 6, *options, "--", benchmark]


def backfill(history, *options, **named):
    """In this process, which saves the imports."""
    done = CliRunner().invoke(app, list(map(str, arguments(history, *options, **named))), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout) if "--json" in options else done.stdout


def test_names_the_commit_and_the_function_across_a_kill_and_a_drift(history, benchlake):
    history.finish([1.3 if number >= 9 else 1 for number in range(16)], broken={6})
    history.git("remote", "add", "origin", "git@example.com:team/codec.git")

    killed = benchlake(*arguments(history, "--profiler", PROFILER), cwd=history.folder, env={"STOP": 40})
    assert killed.returncode == -9
    stored_before = len(open_context(None).snapshot.runs)
    outcome = backfill(history, "--profiler", PROFILER, "--json")

    (alert,) = outcome["alerts"]
    assert (alert["direction"], alert["culprit"], alert["suspect"]) == ("regression", history.hash(9), "escape")
    assert history.hash(8).startswith(alert["last_good"])
    assert alert["step"]["change"]["change_percent"] == pytest.approx(30, abs=3)
    assert list(outcome["skipped"]) == [history.hash(6)]
    assert outcome["runs"] - outcome["new_runs"] == stored_before > 0
    results = open_context(None).snapshot.results.filter(commit=history.hash(9))
    first = results.sort("test_id").row(0, named=True)
    assert (first["test_id"], first["suite"]) == ("example/codec.BenchmarkParse/size=8", "example/codec")
    assert (first["job"], first["branch"], first["commit_subject"]) == ("codec", "main", "Change 9")
    assert (first["repository"], first["commit_time"].timestamp()) == ("https://example.com/team/codec", 9)
    assert "kernel" in json.loads(first["environment"])
    assert set(Lake(history.lake).measurements()["metric"]) == {"time", "bytes_per_op"}

    executions = history.runs.read_text()
    again = backfill(history, "--profiler", PROFILER)
    assert history.runs.read_text() == executions
    assert f"{history.hash(9)[:12]} Change 9" in again
    assert "Suspect:   escape" in again
    assert len(history.git("worktree", "list").splitlines()) == 1


def test_a_budget_stops_it_and_another_benchmark_is_refused(history):
    history.finish([1] * 12)

    first = backfill(history, "--max-commits", 1, "--json", span="c0..c8")
    assert (first["measured"], first["finished"]) == (1, False)
    assert "budget is spent" in backfill(history, "--max-minutes", 0)

    with pytest.raises(BenchlakeError, match=r"another benchmark, `--build 'sh build.sh'.*--job"):
        backfill(history, build="true")
    history.script.write_text(f"{BENCHMARK}\n")
    with pytest.raises(BenchlakeError, match=r"bench.sh before it was changed"):
        backfill(history)
    backfill(history, "--same-benchmark", "--max-minutes", 0)
    assert backfill(history, "--max-commits", 1, "--json")["measured"] == 2


def test_a_last_commit_that_does_not_build_leaves_no_lake(history, tmp_path):
    history.finish([1] * 3, broken={2})

    with pytest.raises(BenchlakeError, match="the last commit of the range must build and run"):
        backfill(history)
    assert not (tmp_path / "lake").exists()


def test_a_second_backfill_of_the_job_is_refused_while_the_first_runs(history):
    history.finish([1] * 3)
    listing = history.work.parent / "listing"
    build = f"ls {history.work} | tee {listing}-$$"
    backfill(history, "--max-minutes", 0, build=build)
    folder = history.work / next(listing.parent.glob("listing-*")).read_text().strip()

    with locked_folder(folder, restart=False), pytest.raises(BenchlakeError, match="is running"):
        backfill(history, span="c1..c2", build=build)


def test_warns_of_a_benchmark_that_does_not_use_the_commits(history, benchlake):
    history.finish([1] * 3)
    history.script.write_text("echo 12")

    done = benchlake(*arguments(history, "--number", "lower", "--max-minutes", 0), cwd=history.folder)

    assert done.returncode == 0
    assert "also runs in a work tree without any files" in done.stderr


@pytest.mark.slow
def test_follows_a_merge_into_its_branch_and_does_without_a_profiler(history):
    for _ in range(6):
        history.commit(1)
    history.commit(1, 4)
    culprit = history.commit(1.3)
    tip = history.commit(1.3)
    history.commit(1.3, 5, tip)
    history.finish([1.3] * 6)

    outcome = backfill(history, "--profiler", "no-such-profiler {profile}", "--json")

    (alert,) = outcome["alerts"]
    assert (alert["culprit"], alert["suspect"]) == (history.hash(culprit), None)
    assert "No profiles" in outcome["notes"][0]
    assert backfill(history, "--profiler", "no-such-profiler {profile}", "--json")["new_runs"] == 0
    assert backfill(history, "--profiler", PROFILER, "--json")["alerts"][0]["suspect"] == "escape"


@pytest.mark.slow
def test_skipped_commits_are_tried_again_only_on_request(history, monkeypatch):
    history.finish([1] * 4, broken={1})
    build = 'test -n "$MENDED" || sh build.sh'
    backfill(history, build=build)
    monkeypatch.setenv("MENDED", "yes")

    assert list(backfill(history, "--json", build=build)["skipped"]) == [history.hash(1)]
    retried = backfill(history, "--json", "--retry-skipped", build=build)
    assert (retried["skipped"], retried["measured"]) == ({}, 4)


@pytest.mark.slow
def test_stores_every_test_of_a_plan_under_its_job(history, tmp_path):
    history.finish([1] * 3)
    plan = tmp_path / "plan.toml"
    tests = (f'[[test]]\nname = "{name}"\nmethod = "time"\ncommand = "cat cost"\nruns = 2\n' for name in ("a", "b"))
    plan.write_text('job = "nightly"\n' + "".join(tests))

    words = ["backfill", "c0..", "--plan", plan, "--work-dir", history.work, "--max-commits", 1]
    assert CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).exit_code == 0

    assert set(open_context(None).snapshot.results.select("job", "test_id").rows()) == {
        ("nightly", "a"),
        ("nightly", "b"),
    }
