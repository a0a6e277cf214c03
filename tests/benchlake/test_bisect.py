"""`bisect` in real git repositories."""

import json
import subprocess

import pytest
from typer.testing import CliRunner

from benchlake import BenchlakeError, Lake
from benchlake.cli import app

# Noise of 2%, seeded by a count of the runs so that the test repeats. At run $STOP, bisect is killed.
BENCHMARK = """\
read -r run < "$RUNS"; echo $((run + 1)) > "$RUNS"
[ "$run" = "$STOP" ] && kill -9 "$BISECT"
exec awk -v run="$run" '{ srand(run * 7919); noise = 0.04 * (rand() + rand() + rand() - 1.5)
    printf "test,value,unit,better\\nparse,%f,s,lower\\nother,1,s,lower\\n", $1 * (1 + noise) }' cost
"""


class History:
    def __init__(self, folder):
        self.folder, self._stream, self._count = folder, "", 0
        self.runs, self.work = folder.parent / "runs", folder.parent / "work"
        self.runs.write_text("0\n")
        folder.mkdir()
        self.git("init", "-q", "-b", "main")

    def git(self, *arguments, **options):
        done = subprocess.run(
            ["git", *arguments], cwd=self.folder, text=True, capture_output=True, check=True, **options
        )
        return done.stdout.strip()

    def commit(self, cost, *parents, builds=True):
        """Returns its number, which is also its tag. By default, it follows the one before."""
        number, self._count = self._count, self._count + 1
        self._stream += (
            f"commit refs/tags/c{number}\nmark :{number + 1}\ncommitter Test <test@localhost> {number} +0000\n"
        )
        self._stream += f"data <<.\nChange {number}\n.\n"
        for word, parent in zip(("from", "merge"), parents or [number - 1][:number], strict=False):
            self._stream += f"{word} :{parent + 1}\n"
        for name, text in {"cost": cost, "bench.sh": BENCHMARK, "build.sh": f"exit {int(not builds)}"}.items():
            self._stream += f"M 644 inline {name}\ndata <<.\n{text}\n.\n"
        return number

    def finish(self, costs=(), broken=()):
        for number, cost in enumerate(costs):
            self.commit(cost, builds=number not in broken)
        self.git("fast-import", "--quiet", input=self._stream)
        self.git("reset", "-q", "--hard", f"c{self._count - 1}")

    def hash(self, number):
        return self.git("rev-parse", f"c{number}")


@pytest.fixture
def history(tmp_path):
    return History(tmp_path / "repository")


@pytest.fixture
def bisect(history, monkeypatch):
    """In this process, which saves the imports."""
    monkeypatch.chdir(history.folder)
    monkeypatch.setenv("RUNS", str(history.runs))

    def run(*arguments, span="c0..HEAD"):
        words = ["bisect", span, "--work-dir", history.work, *arguments]
        return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)

    return run


def test_finds_five_percent_among_64_commits_across_a_kill(history, bisect, benchlake):
    history.finish([1.05 if number >= 41 else 1 for number in range(65)], broken={32, 33, 48})
    (history.folder / "cost").write_text("unsaved work")
    arguments = ("--build", "sh build.sh", "--test", "parse", "--json", "--", "BISECT=$PPID sh bench.sh")

    killed = benchlake("bisect", "c0..", "--work-dir", history.work, *arguments, cwd=history.folder, env={"STOP": 70})
    assert killed.returncode == -9
    done = bisect(*arguments)

    outcome = json.loads(done.stdout)
    assert (done.exit_code, outcome["commit"], outcome["direction"]) == (0, history.hash(41), "regression")
    assert outcome["step"]["low"] < 5 < outcome["step"]["high"]
    assert history.hash(32) in outcome["skipped"]
    assert int(history.runs.read_text()) < outcome["measurements"] + 40, "earlier measurements were taken again"
    assert (history.folder / "cost").read_text() == "unsaved work"
    assert history.git("status", "--short", "--branch") == "## main\n M cost"
    assert len(history.git("worktree", "list").splitlines()) == 1
    assert not list(history.work.iterdir())


def test_lists_the_commits_that_did_not_build(history, bisect):
    history.finish([9, 9, 9, 7, 7, 7], broken={2, 3})
    done = bisect("--build", "sh build.sh", "--number", "lower", "--", "cat", "cost")
    assert "The progression came with one of 3 commits" in done.stdout
    assert [number for number in range(6) if f"Change {number}" in done.stdout] == [2, 3, 4]


@pytest.mark.parametrize(("on_branch", "culprit"), [(2, 3), (1, 5)])
def test_searches_a_merged_branch(history, bisect, on_branch, culprit):
    main = history.commit(1, history.commit(1))
    history.commit(1, 0), history.commit(on_branch)
    history.commit(2, main, history.commit(on_branch))
    history.finish([2])
    outcome = json.loads(bisect("--json", "--number", "lower", "--", "cat cost").stdout)
    assert outcome["commit"] == history.hash(culprit)
    assert outcome["merged_by"] == ([] if culprit == 5 else [history.hash(5)])


def test_says_when_the_ends_do_not_differ(history, bisect):
    history.finish([1, 5, 1])
    done = bisect("--results", "out.csv", "--test", "other", "--", "sh bench.sh > out.csv")
    assert (done.exit_code, done.stdout[:22]) == (4, "The ends do not differ")


@pytest.fixture
def alerted_lake(history, tmp_path):
    """A lake with one alert, whose range holds the culprit, commit 2."""
    history.finish([1, 1, 2, 2])
    lake, commits = Lake(tmp_path / "lake"), (history.hash(0), history.hash(3))
    rows = [
        {"build": day, "time": f"2026-03-{day:02}", "commit": commits[day > 20], "value": 1 + (day > 20) + day % 3 / 99}
        for day in range(1, 29)
    ]
    lake.add(rows, test="parse", unit="s", better="lower", job="nightly")
    return lake


def test_takes_the_range_and_the_test_from_an_alert_and_narrows_it(history, bisect, alerted_lake):
    done = bisect("--lake", alerted_lake.url, "--", "sh bench.sh", span=alerted_lake.alerts()["id"].item())
    assert f"The regression came with {history.hash(2)[:12]} Change 2" in done.stdout
    assert Lake(alerted_lake.url).alerts()["culprit"].item() == history.hash(2)


def test_a_step_the_other_way_does_not_narrow_the_alert(bisect, alerted_lake):
    alert = alerted_lake.alerts()["id"].item()
    done = bisect("--lake", alerted_lake.url, "--number", "higher", "--", "cat cost", span=alert)
    assert "The progression came with" in done.stdout
    assert Lake(alerted_lake.url).alerts()["culprit"].isna().all()


def test_a_lake_that_cannot_be_written_loses_no_result(history, bisect, alerted_lake, tmp_path):
    alert = alerted_lake.alerts()["id"].item()
    # The benchmark puts a file in the place of the lake, which has been read by then.
    spoil = f"rm -r {tmp_path}/lake; touch {tmp_path}/lake; cat cost"
    done = bisect("--lake", alerted_lake.url, "--number", "lower", "--", spoil, span=alert)
    assert (done.exit_code, history.hash(2)[:12] in done.stdout) == (0, True)


@pytest.mark.parametrize(
    ("span", "build", "message"),
    [("c1..c0", "true", "not an ancestor"), ("c0..c9", "true", "no commit 'c9'"), ("c0..", "false", "both ends")],
)
def test_explains_a_range_that_cannot_be_searched(history, bisect, span, build, message):
    history.finish([1, 2])
    with pytest.raises(BenchlakeError, match=message):
        bisect("--build", build, "--", "true", span=span)


def test_times_a_command_that_prints_no_results(history, bisect):
    history.finish([1, 2])
    done = bisect("--json", "--max-pairs", 8, "--", "echo", "hello")
    outcome = json.loads(done.stdout)
    assert (outcome["test_id"], outcome["metric"]) == ("command", "time")


def test_runs_one_test_of_a_plan_that_the_old_commits_lack(history, bisect):
    history.finish([900, 900, 800])
    (history.folder / "perf").mkdir()
    (history.folder / "perf/plan.toml").write_text("""
        [[test]]
        name = "unrelated"
        command = "false"

        [[test]]
        name = "forward"
        method = "mrr"
        max_load = 1000
        trials = 1
        warmup_duration = 0
        generator.type = "command"
        generator.command = '''read cost < ../cost; echo "{\\"sent\\": 1000, \\"lost\\": $((1000 - cost))}"'''
    """)
    done = bisect("--plan", "perf/plan.toml", "--test", "forward")
    assert f"The regression came with {history.hash(2)[:12]}" in done.stdout, done.stderr
    assert "mrr of forward changes by -11.1%" in done.stdout
