"""The additions in CONTRIBUTING.md, made as written in a copy of the package."""

import json
import re
import subprocess
import sys

from benchlake.dash_app import kit
from tests.etl.analysis.histories import ingest_history
from tests.guide_additions import GUIDE, package_with_additions

QUESTIONS = """
import json
from benchlake.cli import app

app(["ingest", "laps.json", "--job", "laps", "--workers", "1"], standalone_mode=False)

from benchlake import Lake

lake = Lake("lake")
answers = {
    "format": lake.measurements(job="laps", **{"param.size": 8})[["test_id", "value"]].values.tolist(),
    "dimension": sorted(set(lake.measurements(protocol="udp")["test_id"])),
    "cause": lake.alerts()["cause"].tolist(),
}
print(json.dumps(answers))
"""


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
    }
