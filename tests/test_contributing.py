"""The additions in CONTRIBUTING.md, made as written in a copy of the package."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import benchlake
from benchlake.dash_app import kit
from tests.conftest import CHECKOUT
from tests.etl.analysis.histories import ingest_history

GUIDE = (CHECKOUT / "CONTRIBUTING.md").read_text()
QUESTIONS = """
import json
from benchlake.cli import app

app(["ingest", "laps.json", "--job", "laps", "--workers", "1"], standalone_mode=False)

from benchlake import Lake
from benchlake.dash_app.app import create_app
from benchlake.models.settings import Settings

lake = Lake("lake")
page = create_app(Settings(lake="lake"), "127.0.0.1").test_client().get("/changes")
answers = {
    "format": lake.measurements(job="laps", **{"param.size": 8})[["test_id", "value"]].values.tolist(),
    "dimension": sorted(set(lake.measurements(protocol="udp")["test_id"])),
    "cause": lake.alerts()["cause"].tolist(),
    "page": [page.status_code, page.text.count("echo_tcp") > page.text.count("echo_udp")],
}
print(json.dumps(answers))
"""


def blocks(language):
    """Each code block of the guide in this language, after the path that introduces it."""
    return re.findall(rf"`([\w/]+\.py)`:\n\n```{language}\n(.*?)```", GUIDE, re.DOTALL)


def apply_diff(path, diff):
    text = path.read_text()
    for hunk in diff.split("@@\n"):
        lines = hunk.splitlines(keepends=True)
        before = "".join(line[1:] for line in lines if not line.startswith("+"))
        assert text.count(before) == 1, f"{path.name} should have this once: {before}"
        text = text.replace(before, "".join(line[1:] for line in lines))
    path.write_text(text)


def package_with_additions(folder):
    package = shutil.copytree(Path(benchlake.__file__).parent, folder / "benchlake")
    for (new_file, source), (table, diff) in zip(blocks("python"), blocks("diff"), strict=True):
        assert not (package / new_file).exists()
        (package / new_file).write_text(source)
        apply_diff(package / table, diff)


def test_the_parts_of_the_kit_that_it_names_exist():
    names = set(re.findall(r"kit\.(\w+)", GUIDE))
    assert "chart" in names
    assert [name for name in names if not hasattr(kit, name)] == []


def test_each_addition_works_on_a_stored_lake(tmp_path):
    tests = [{"test": "echo_tcp"}, {"test": "echo_udp"}]
    ingest_history(tmp_path, tests, lambda test: 2 if test["test"] == "echo_tcp" else 1)
    (tmp_path / "laps.json").write_text('{"stopwatch": [{"name": "pack", "size": 8, "ms": 1.5}]}')
    package_with_additions(tmp_path)

    done = subprocess.run([sys.executable, "-c", QUESTIONS], cwd=tmp_path, capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout.splitlines()[-1]) == {
        "format": [["pack[size=8]", 0.0015]],
        "dimension": ["echo_udp"],
        "cause": ["The test took 2.0 times as long."],
        "page": [200, True],  # Both tests are in the menus, but only the one that changed is in the table.
    }
