"""The GitHub Action's own steps, with a bare repository and a local API in place of GitHub's."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.etl.workflows.gate.lakes import Project, entry
from tests.github_mock import github_api
from tests.test_quickstart import GUIDE, commands_with, output, shell

CHECKOUT = Path(__file__).parent.parent
ACTION = yaml.safe_load((CHECKOUT / "action.yml").read_text())
WORKFLOW = re.search(r"```yaml\n(.*?)```", GUIDE, re.DOTALL)[1]
ORIGIN = "team/code.git"


def evaluate(text, context):
    """The value of a text that is one expression, of the few operators that the action uses."""
    if not (found := re.fullmatch(r"\$\{\{(.*)\}\}", text)):
        return text
    python = re.sub(r"\b(?:inputs|github|steps)\.[\w.]+", lambda name: repr(context.get(name[0], "")), found[1])
    return eval(python.replace("&&", "and").replace("||", "or").strip())


class Runner:
    """One run of a workflow: a checkout with a results file, in which the action's steps are run in turn."""

    def __init__(self, root, api, number, results, *, event="push", token="workflow-token", **inputs):
        self.temporary = root / f"run{number}"
        self.workspace = self.temporary / "workspace"
        output(f"git clone -q {root / ORIGIN} workspace", self.temporary)
        (self.workspace / "results.json").write_text(results)
        commit = output("git rev-parse HEAD", self.workspace).strip()
        self._context = {"github.event_name": event, "github.token": token}
        if event == "pull_request":
            self._context["github.event.pull_request.base.sha"] = commit
        for name, described in ACTION["inputs"].items():
            self._context[f"inputs.{name}"] = inputs.get(name, evaluate(described["default"], self._context))
        self.variables = {
            "GITHUB_ACTIONS": "true",
            "GITHUB_ACTION_PATH": str(CHECKOUT),
            "RUNNER_TEMP": str(self.temporary),
            "GITHUB_API_URL": api.url,
            "GITHUB_SERVER_URL": root.as_uri(),
            "GITHUB_REPOSITORY": "team/code",
            "GITHUB_RUN_ID": str(number),
            "GITHUB_RUN_NUMBER": str(number),
            "GITHUB_SHA": commit,
            "GITHUB_EVENT_NAME": event,
            "GITHUB_REF": "refs/heads/main" if event == "push" else "refs/pull/7/merge",
            "GITHUB_STEP_SUMMARY": str(self.temporary / "summary.md"),
        }
        self._steps = list(ACTION["runs"]["steps"])
        self.log = ""

    def run(self, before=None):
        """Run the steps that are left, up to the one named `before`. Returns the status of the first that fails."""
        while self._steps and (step := self._steps[0])["name"] != before:
            del self._steps[0]
            if not evaluate(step.get("if", "always"), self._context):
                continue
            outputs = self.temporary / "outputs"
            outputs.write_text("")
            own = {name: evaluate(value, self._context) for name, value in step.get("env", {}).items()}
            done = shell(step["run"], self.workspace, **self.variables, **own, GITHUB_OUTPUT=str(outputs))
            self.log += done.stdout + done.stderr
            for name, value in (line.split("=", 1) for line in outputs.read_text().splitlines()):
                self._context[f"steps.{step['id']}.outputs.{name}"] = value
            if done.returncode:
                return done.returncode
        return 0


@pytest.fixture
def api(tmp_path):
    """The API of a repository that has one commit."""
    output(f"git init -q --bare -b main {ORIGIN}; git clone -q {ORIGIN} code", tmp_path)
    output("echo 100 > cost; git add .; git commit -qm Start; git push -q origin HEAD:main", tmp_path / "code")
    with github_api() as server:
        yield server


def test_actionlint_accepts_the_guides_short_workflow_and_the_action(tmp_path):
    if not shutil.which("actionlint"):
        pytest.skip("needs actionlint")
    assert len(WORKFLOW.splitlines()) <= 15
    shutil.copy(CHECKOUT / "action.yml", tmp_path)
    (tmp_path / ".github/workflows").mkdir(parents=True)
    (tmp_path / ".github/workflows/bench.yml").write_text(WORKFLOW.replace("OWNER/benchlake@main", "./"))
    # actionlint does not read a composite action's steps, so they are given as a workflow's too.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    steps = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"steps": job}}
    (tmp_path / ".github/workflows/steps.yml").write_text(yaml.safe_dump(steps))
    output("git init -q", tmp_path)
    done = subprocess.run(["actionlint"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_push_starts_the_lake_and_a_pull_request_gets_its_verdict(tmp_path, api):
    past = "build,time,test,value,unit\n" + "".join(f"{n},2026-01-0{n},a,10.0{n % 3},ms\n" for n in range(1, 7))
    first = Runner(tmp_path, api, 7, past)
    first.run(before="Verdict")
    stored = output("git ls-tree -r --name-only bench-data", tmp_path / ORIGIN).split()
    assert "results/job=bench/6.parquet" in stored, first.log
    assert not any(name.startswith("snapshot/") for name in stored)

    assert Runner(tmp_path, api, 8, "test,value,unit\na,12,ms\n", event="pull_request").run() == 3
    (comment,) = api.comments
    assert "## Regression" in comment["body"]
    assert output("git rev-list --count bench-data", tmp_path / ORIGIN) == "1\n"


@pytest.mark.slow
def test_racing_pushes_are_both_stored_and_later_verdicts_replace_the_comment(tmp_path, api):
    runs = [Runner(tmp_path, api, number, f"test,value,unit\na,10.0{number},ms\n") for number in range(1, 5)]
    assert [run.run(before="Store") for run in runs] == [0] * 4
    assert [run.run() for run in runs] == [0] * 4, runs[-1].log
    stored = output("git ls-tree -r --name-only bench-data results commits", tmp_path / ORIGIN).split()
    assert [name.partition("/")[0] for name in stored] == ["commits", *["results"] * 4]

    verdicts = [(5, "12", {"fail": "false"}, 0, "Regression"), (6, "10.02", {}, 0, "No regression")]
    for number, value, inputs, status, headline in verdicts:
        run = Runner(tmp_path, api, number, f"test,value,unit\na,{value},ms\n", event="pull_request", **inputs)
        assert run.run() == status
        assert [f"## {headline}" in comment["body"] for comment in api.comments] == [True]
    assert Runner(tmp_path, api, 7, "{", event="pull_request", fail="false").run() == 1
    assert "## Not judged" in api.comments[0]["body"]
    assert subprocess.run(["grep", "-rq", "workflow-token", tmp_path]).returncode == 1


@pytest.mark.parametrize(
    ("results", "status"),
    [([entry(value=15)], 0), ([entry(value=100)], 3), ([entry(value=None, samples=[10, float("inf")])], 4)],
)
@pytest.mark.slow
def test_a_fork_is_judged_without_a_comment_and_only_a_new_cpu_model_is_forgiven(tmp_path, api, results, status):
    Project(tmp_path).add(entry(), times=5, job="bench", environment={"cpu": "Old"}).store()
    shutil.copytree(tmp_path / "lake", tmp_path / "code/my-lake")
    output(commands_with("Start the lake"), tmp_path / "code")
    document = json.dumps({"benchlake": 1, "environment": {"cpu": "New"}, "results": results})
    run = Runner(tmp_path, api, 8, document, event="pull_request", token="fork-token")
    assert run.run() == status
    assert "::warning::" in run.log
    assert (run.temporary / "summary.md").read_text().startswith("## ")
    assert api.comments == []


@pytest.mark.slow
def test_a_pull_request_is_measured_against_its_base(tmp_path, api):
    run = Runner(tmp_path, api, 1, "", event="pull_request", command="cat cost", options="--number lower")
    output("echo 110 > cost; git commit -qam Slower", run.workspace)
    assert run.run() == 3, run.log
    assert "+10.0%" in api.comments[0]["body"]


@pytest.mark.slow
def test_a_branch_of_code_is_not_taken_for_the_lake(tmp_path, api):
    run = Runner(tmp_path, api, 1, "test,value,unit\na,10,ms\n", branch="main")
    assert run.run() == 1
    assert "holds no lake" in run.log
