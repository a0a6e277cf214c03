"""A result that may be a slowdown or a spike."""

import json
from random import Random

import pytest

from benchlake.etl.workflows.gate.summary import as_json, as_markdown
from tests.etl.workflows.gate.lakes import Project, entry

TESTS = [f"test{number}" for number in range(12)]


def spiky_project(folder, spiked_builds):
    """Thirty builds, of which some have one test that took half as long again."""
    random = Random(0)
    project = Project(folder)
    for build in range(30):
        spiked = TESTS[1 + build % 11] if build % 3 == 0 and build < 3 * spiked_builds else None
        project.add(*(entry(test, (15 if test == spiked else 10) * random.gauss(1, 0.005)) for test in TESTS))
    return project


def build_with(value):
    return [entry(test, value if test == "test0" else 10) for test in TESTS]


@pytest.mark.parametrize(("spiked_builds", "status"), [(5, "nothing to judge"), (10, "pass")])
def test_a_change_of_a_spikes_size_is_listed_to_be_run_again(tmp_path, spiked_builds, status):
    judged = spiky_project(tmp_path, spiked_builds).check_files(*build_with(12))
    summary = as_markdown(judged)
    assert summary.startswith("## Run 1 test again")
    assert "| test0 |" in summary.partition("run these again")[2]
    assert json.loads(as_json(judged))["run_again"] == ["test0"]
    assert judged.status == status
    assert judged.status_allowing(short_trend=True, spikes=False) == status
    assert judged.status_allowing(short_trend=False, spikes=True) == "pass"


def test_an_ordinary_build_of_a_spiky_lab_passes(tmp_path):
    judged = spiky_project(tmp_path, 5).check_files(*build_with(10))
    assert (judged.headline, judged.to_run_again) == ("No regression", [])


@pytest.mark.parametrize(("again", "status"), [(12.05, 3), (10, 0)])
def test_the_second_run_of_a_listed_test_settles_it(tmp_path, benchlake, again, status):
    project = spiky_project(tmp_path, 5)
    project.store()
    project.write("again.json", [entry("test0", again)])
    done = benchlake("check", "again.json", "--job", "ci", "--subset", cwd=tmp_path)
    assert done.returncode == status, done.stdout + done.stderr
