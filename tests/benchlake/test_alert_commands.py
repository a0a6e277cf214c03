import json
import os
import shutil

import pytest
from typer.testing import CliRunner

from benchlake.cli import app
from benchlake.models.errors import UsageError


def test_an_alert_is_triaged_split_merged_and_printed(demo_lake, tmp_path, benchlake):
    lake = shutil.copytree(demo_lake, tmp_path / "lake", copy_function=os.link)

    def run(*arguments):
        return CliRunner().invoke(app, [*arguments, "--lake", str(lake)], catch_exceptions=False).stdout.strip()

    whole = run("triage", "-w", "area=ip6", "-w", "testbed=2n-spr", "--status", "acknowledged", "--author", "tester")
    part = run("split", whole, "-w", "testbed=2n-spr")
    run("triage", part, "--status", "false-alarm", "--note", "Loose cable")
    assert run("merge", whole, part) == whole
    (row,) = json.loads(benchlake("alerts", "--lake", lake, "--status", "acknowledged", "--format", "json").stdout)
    assert (row["id"], row["suspect"], row["note"], row["aliases"]) == (whole, "ip6-lookup", "Loose cable", part)
    assert "tester: status: acknowledged" in run("alert", part)
    assert "Loose cable" not in run("alert", part, "--report")
    assert run("split", part) == part
    assert run("undo", part).startswith("Undid “split ")
    for since, is_listed in (("2000-01-01", True), ("2099-01-01", False)):
        run("alerts", "--found-since", since, "-o", str(tmp_path / "found.csv"))
        assert (whole in (tmp_path / "found.csv").read_text()) == is_listed

    note = run("note", "Firmware", "--time", "2026-03-01")
    run("notes", "-o", str(tmp_path / "notes.csv"))
    assert f"{note},2026-03-01T00:00:00.000000Z,Firmware" in (tmp_path / "notes.csv").read_text()


def test_triage_without_a_choice_of_alerts_is_refused():
    with pytest.raises(UsageError, match="either by their ids or by --where"):
        CliRunner().invoke(app, ["triage", "--status", "fixed"], catch_exceptions=False)
