"""The guide's own commands and workflow, with a bare repository in place of GitHub's."""

import json
import os
import re
import subprocess
import sysconfig
from pathlib import Path

import pytest
import yaml

from tests import archive_files
from tests.etl.workflows.gate.lakes import Project, entry

GUIDE = (Path(__file__).parent.parent / "docs/quickstart.md").read_text()
JOBS = yaml.safe_load(re.search(r"```yaml\n(.*?)```", GUIDE, re.DOTALL)[1])["jobs"]


def commands_with(words):
    return next(each for each in re.findall(r"```sh\n(.*?)```", GUIDE, re.DOTALL) if words in each)


def shell(script, folder, **variables):
    people = {f"GIT_{role}_{part}": "ci" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}
    own = {"PATH": f"{sysconfig.get_path('scripts')}:{os.environ['PATH']}", "GIT_CONFIG_GLOBAL": os.devnull}
    folder.mkdir(exist_ok=True)
    return subprocess.run(
        ["bash", "-ec", script], cwd=folder, env=os.environ | people | own | variables, capture_output=True, text=True
    )


def output(script, folder, **variables):
    done = shell(script, folder, **variables)
    assert done.returncode == 0, done.stderr
    return done.stdout


def checked_out(root, name, results):
    """What the workflow's actions leave in a runner's folder."""
    output(f"git clone -q --depth 1 -b bench-data file://{root}/origin.git lake", root / name)
    (root / name / "results.json").write_text(results)
    return root / name


def step(job, name, folder, number, ref="refs/heads/main"):
    (found,) = (each for each in JOBS[job]["steps"] if each.get("name") == name)
    variables = {"GITHUB_ACTIONS": "true", "GITHUB_RUN_NUMBER": str(number), "GITHUB_REF": ref, "GITHUB_JOB": job}
    where = folder / found.get("working-directory", "")
    return shell(found["run"], where, GITHUB_STEP_SUMMARY=str(folder / "summary.md"), **variables)


STEP_AT = 12
SECONDS = [(2 if number >= STEP_AT else 1) + number % 3 / 100 for number in range(2 * STEP_AT)]


@pytest.mark.slow
def test_a_history_of_the_action_raises_its_alert_and_the_tools_own_file_continues_it(tmp_path):
    benches = [archive_files.bench("t.py::test_pack", 1 / each, "iter/sec") for each in SECONDS]
    entries = [archive_files.action_entry(number, each, tool="pytest") for number, each in enumerate(benches)]
    archive_files.write(tmp_path / "origin/dev/bench/data.js", archive_files.data_js(Benchmark=entries))
    output("git init -q -b gh-pages; git add .; git commit -qm Results", tmp_path / "origin")
    script = f"git init -q; git remote add origin ../origin\n{commands_with('gh-pages')}"
    assert archive_files.commit(STEP_AT)[:7] in output(script, tmp_path / "code")

    own = {"machine_info": {}, "benchmarks": [{"fullname": "t.py::test_pack", "stats": {"mean": 3}}]}
    archive_files.write(tmp_path / "code/results.json", own)
    judged = shell("benchlake check results.json --lake my-lake --job bench --testbed Benchmark", tmp_path / "code")
    assert judged.returncode == 3, judged.stderr


@pytest.mark.slow
def test_a_history_of_asv_raises_its_alert(tmp_path):
    for number, seconds in enumerate(SECONDS):
        archive_files.write_asv(tmp_path / ".asv/results", archive_files.asv_document(number, {"time_a": [[seconds]]}))
    assert archive_files.commit(STEP_AT)[:7] in output(commands_with(".asv"), tmp_path)


@pytest.mark.slow
def test_the_workflow_keeps_its_lake_on_a_branch_and_judges_forks(tmp_path):
    output("git init -q --bare origin.git; git clone -q origin.git code", tmp_path)
    output(commands_with("git init"), tmp_path / "code", TMPDIR=str(tmp_path))
    past = "build,time,test,value,unit\n" + "".join(f"{n},2026-01-0{n},a,10.0{n % 3},ms\n" for n in range(1, 7))
    first = checked_out(tmp_path, "first", "test,value,unit\na,10.01,ms\n")
    assert step("check", "Judge", first, 7).returncode == 0
    assert "Nothing to judge" in (first / "summary.md").read_text()

    # Both start from the empty lake, so the later one's push is refused at first.
    for folder in (checked_out(tmp_path, "past", past), first):
        done = step("store", "Store", folder, 7)
        assert done.returncode == 0, done.stderr
    changes = output("git diff --name-status bench-data~ bench-data", tmp_path / "origin.git").splitlines()
    assert [each for each in changes if "history/" not in each] == [
        "A\tmeasurements/job=bench/7.parquet",
        "A\tresults/job=bench/7.parquet",
    ]

    fork = checked_out(tmp_path, "fork", "test,value,unit\na,12,ms\n")
    assert step("check", "Judge", fork, 8, "refs/pull/1/merge").returncode != 0
    assert "+19.9%" in (fork / "summary.md").read_text()
    assert output("git status --porcelain --ignored", fork / "lake") == ""
    assert "permissions" not in JOBS["check"]


@pytest.mark.parametrize(
    ("results", "status"),
    [
        ([entry(value=15)], 0),
        ([entry(value=100)], 3),
        ([entry(value=None, samples=[10, float("inf")])], 4),
    ],
)
@pytest.mark.slow
def test_the_workflow_forgives_a_new_cpu_model_and_no_more(tmp_path, results, status):
    Project(tmp_path).add(entry(), times=5, job="bench", environment={"cpu": "Old"}).store()
    document = {"benchlake": 1, "environment": {"cpu": "New"}, "results": results}
    (tmp_path / "results.json").write_text(json.dumps(document))
    assert step("check", "Judge", tmp_path, 8, "refs/pull/1/merge").returncode == status
