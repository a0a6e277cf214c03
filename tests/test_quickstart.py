"""The guide's own commands. `test_action.py` runs its workflow."""

import os
import re
import subprocess
import sysconfig
from pathlib import Path

import pytest

from tests import archive_files

GUIDE = (Path(__file__).parent.parent / "docs/quickstart.md").read_text()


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
