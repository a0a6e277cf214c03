import json
import math

from tests.etl.workflows.gate.lakes import entry


def test_the_command_chooses_a_branch_and_says_what_it_could_not_judge(benchlake, project):
    project.add(entry(), times=4).add(entry(value=math.nan), branch="topic").add(entry()).store()
    lost = benchlake("check", "--lake", project.lake, "--branch", "topic")
    assert (lost.returncode, "time is missing, NaN or infinite" in lost.stdout) == (3, True)
    files = project.write("new.json", [entry()])
    misnamed = benchlake("check", files, "--lake", project.lake, "--job", "typo", "--json")
    assert (misnamed.returncode, "Give --job" in json.loads(misnamed.stdout)["gaps"][0]) == (4, True)
