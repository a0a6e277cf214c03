"""The README's commands, as written."""

import re
import shlex
import shutil
import subprocess

import polars as pl

from tests.conftest import CHECKOUT

README = (CHECKOUT / "README.md").read_text()


def commands(program):
    return [shlex.split(line, comments=True)[1:] for line in re.findall(f"^{program} .*", README, re.MULTILINE)]


def test_its_make_targets_exist():
    assert commands("make") == [["demo"], ["test"]]
    # A target that is only named in .PHONY succeeds too, so what it would run is checked.
    planned = subprocess.check_output(["make", "--dry-run", "demo", "test"], cwd=CHECKOUT, text=True)
    assert "bin/benchlake demo" in planned
    assert "bin/pytest" in planned


def test_its_commands_work_on_a_folder_of_results(benchlake, demo_raw, tmp_path):
    # One testbed's nights and releases are enough, as the fixture `demo_lake` ingests the whole lab.
    for pattern in ("*-mrr-daily-*-2n-spr", "*-report-iterative-*-2n-spr"):
        for job in demo_raw.glob(pattern):
            shutil.copytree(job, tmp_path / "results" / job.name)
    *finite, serve, backfill, ab = commands("benchlake")
    for arguments in finite:
        done = benchlake(*arguments, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
    assert set(pl.read_csv(tmp_path / "mrr.csv", infer_schema=False)["metric"].drop_nulls()) == {"mrr"}
    assert "is undecided" in (tmp_path / "signoff.md").read_text()
    assert [serve, backfill[0], ab[0]] == [["serve"], "backfill", "ab"]  # which have tests of their own
