"""`bisect` measures each commit's own code, with the benchmark as it is now."""

import json
import os
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from benchlake.cli import app
from benchlake.etl.workflows.measuring.scripts import named_files

PRINT_COST = "import product; print(product.COST)\n"
# At run $STOP it interrupts bisect, as a cancelled job would.
COUNT_RUN = 'echo >> "$RUNS"; [ "$(wc -l < "$RUNS")" = "$STOP" ] && kill "$BISECT" && sleep 60\n'


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.commits = []
        folder.mkdir()
        self._git("init", "-q")

    def commit(self, files):
        for name, text in files.items():
            write(self.folder / name, text)
        self._git("add", ".")
        self._git("-c", "user.name=Test", "-c", "user.email=test@localhost", "commit", "--allow-empty", "-m", "Change")
        self.commits.append(self._git("rev-parse", "HEAD"))

    def bisect(self, *arguments):
        words = ["bisect", f"{self.commits[0]}..", "--repo", self.folder, "--work-dir", self.folder.parent / "work"]
        words += ["--json", *([] if "--plan" in arguments else ["--number", "lower"]), *arguments]
        return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)

    def outcome(self, *arguments):
        return json.loads(self.bisect(*arguments).stdout)

    def _git(self, *arguments):
        return subprocess.check_output(["git", *arguments], cwd=self.folder, text=True).strip()


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


@pytest.fixture
def interrupt(project, tmp_path, monkeypatch):
    """Stop a bisection just before its end. The file `early` steps at commit 1, and `late` at commit 3."""
    for number in range(5):
        project.commit({"early": f"{1 + (number >= 1)}\n", "late": f"{1 + (number >= 3)}\n"})
    runs = tmp_path / "runs"
    monkeypatch.setenv("RUNS", str(runs))
    monkeypatch.setenv("BISECT", str(os.getpid()))

    def run(*arguments):
        project.bisect(*arguments)
        monkeypatch.setenv("STOP", str(len(runs.read_text()) - 1))
        runs.unlink()
        assert project.bisect(*arguments).exit_code == 130
        monkeypatch.delenv("STOP")

    return run


@pytest.mark.parametrize(
    "command", ["run.sh -q", "sh ~/bin/run.sh", "x --with=$HOME/bin/run.sh;", "sh '$HOME/an outer'"]
)
def test_a_script_is_found_however_it_is_named(tmp_path, monkeypatch, command):
    script = write(tmp_path / "bin/run.sh", f"echo ~nobody-at-all /{'long' * 100}")
    write(tmp_path / "an outer", f". {script}")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(script.parent), prepend=os.pathsep)
    assert script in named_files([command])


def test_an_edited_script_starts_the_bisection_again(project, interrupt, tmp_path):
    script = write(tmp_path / "script.sh", f"{COUNT_RUN}cat early")
    interrupt("--", "sh", script)
    write(script, f"{COUNT_RUN}cat late")
    assert project.outcome("--", "sh", script)["commit"] == project.commits[3]


def test_an_edited_build_script_starts_the_bisection_again(project, interrupt, tmp_path):
    build = write(tmp_path / "build.sh", "cp early cost")
    arguments = ("--build", build, "--", f"{COUNT_RUN}cat cost")
    interrupt(*arguments)
    write(build, "cp late cost")
    assert project.outcome(*arguments)["commit"] == project.commits[3]


def test_ends_that_measure_differently_start_the_bisection_again(project, interrupt, tmp_path, monkeypatch):
    script = write(tmp_path / "script.sh", f'{COUNT_RUN}echo "$(cat "$INPUT")$ZEROS"')
    monkeypatch.setenv("INPUT", "early")
    interrupt("--", script)
    monkeypatch.setenv("INPUT", "late")
    monkeypatch.setenv("ZEROS", "00")
    assert project.outcome("--", script)["commit"] == project.commits[3]


def test_an_edited_script_of_a_plan_starts_the_bisection_again(project, interrupt, tmp_path):
    answer = """echo '{"sent": 10, "lost": '"$(cat %s)"'}'"""
    script = write(tmp_path / "generator.sh", COUNT_RUN + answer % "early")
    plan = f"""
        [[test]]
        name = "forward"
        method = "mrr"
        max_load = 10
        trials = 1
        warmup_duration = 0
        generator = {{ type = "command", command = ["sh", "{script}"] }}
    """
    arguments = ("--plan", write(tmp_path / "plan.toml", plan))
    interrupt(*arguments)
    write(script, COUNT_RUN + answer % "late")
    assert project.outcome(*arguments)["commit"] == project.commits[3]


def test_a_file_that_the_benchmark_writes_does_not_start_it_again(project, interrupt, tmp_path):
    command = f"{COUNT_RUN}echo ran >> {write(tmp_path / 'log', '')}; cat late"
    interrupt("--", command)
    outcome = project.outcome("--", command)
    assert outcome["commit"] == project.commits[3]
    assert len((tmp_path / "runs").read_text()) < outcome["measurements"] + 20


@pytest.mark.parametrize(
    ("package", "installed", "script"),
    [
        ("product", "copy", "project/bench/run.py"),
        ("src/product", "project/src", "run.py"),
        ("packages/core/product", "project/packages/core", "run.py"),
        ("product", "copy", "project/untracked.py"),
    ],
)
def test_python_imports_the_commits_code(project, tmp_path, monkeypatch, package, installed, script):
    for cost in (1, 2, 2):
        project.commit({f"{package}/__init__.py": f"COST = {cost}", "bench/run.py": PRINT_COST})
    write(tmp_path / "copy/product/__init__.py", "COST = 2")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / installed))
    path = "bench/run.py" if "bench" in script else write(tmp_path / script, PRINT_COST)
    assert project.outcome("--", sys.executable, "-S", path)["commit"] == project.commits[1]


def test_a_module_named_like_one_of_pythons_own_hides_nothing(project):
    for cost in (1, 2):
        project.commit({"src/keyword.py": "raise SystemExit(1)", "cost": str(cost)})
    script = "import keyword; print(open('cost').read())"
    assert project.outcome("--", sys.executable, "-S", "-c", script)["commit"] == project.commits[1]


def test_a_program_on_the_path_is_the_commits_own(project, monkeypatch):
    for cost in (1, 2, 2):
        project.commit({"bin/product": f"echo {cost}"})
    monkeypatch.setenv("PATH", str(project.folder / "bin"), prepend=os.pathsep)
    assert project.outcome("--", "product")["commit"] == project.commits[1]


def test_a_benchmark_that_needs_no_commit_is_not_called_the_same(project, tmp_path):
    for cost in (1, 2):
        project.commit({"cost": str(cost), "steady": "5"})
    done = project.bisect("--build", f"cp cost {tmp_path}/installed", "--", f"cat {tmp_path}/installed")
    assert (done.exit_code, json.loads(done.stdout)["verdict"]) == (4, "unused")
    assert project.outcome("--", "cat steady || echo 0")["verdict"] == "same"


def test_the_commit_that_changed_the_suspect_is_built_first_even_in_a_merged_branch(project, tmp_path):
    def add_harmless_commits(name):
        for number in range(5):
            project.commit({name: str(number)})

    project.commit({"cost": "1", "text.py": "def escape(text):\n    return text\n"})
    add_harmless_commits("early")
    project._git("switch", "-c", "topic")
    project.commit({"cost": "2", "text.py": "def escape(text):\n    return text.strip()\n"})
    culprit = project.commits[-1]
    add_harmless_commits("topic")
    project._git("switch", "-")
    project._git("-c", "user.name=Test", "-c", "user.email=test@localhost", "merge", "--no-ff", "--no-edit", "topic")
    merge = project._git("rev-parse", "HEAD")
    project.commit({"late": ""})
    built = tmp_path / "built"
    outcome = project.outcome("--suspect", "escape", "--build", f"git rev-parse HEAD >> {built}", "--", "cat cost")
    assert outcome["commit"] == culprit
    ends = {project.commits[0], project.commits[-1]}
    assert set(built.read_text().split()) == {*ends, project.commits[5], merge, project.commits[-2], culprit}
