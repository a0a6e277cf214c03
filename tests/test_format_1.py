"""Every version must open tests/fixtures/lake-format-1, a lake of made-up results. Never write that folder anew."""

import re
import shutil
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from typer.main import get_command
from typer.testing import CliRunner

from benchlake import Lake
from benchlake.cli import app
from benchlake.dash_app.app import create_app
from benchlake.dash_app.pages import PAGES
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import RunId
from benchlake.etl.lake.packs import policy
from benchlake.etl.lake.schemas import FORMAT_VERSION, TABLES
from benchlake.etl.triage.lab_notes import NOTES
from benchlake.etl.triage.retirements import RETIREMENTS
from benchlake.etl.triage.row_notes import ROW_NOTES
from benchlake.etl.workers.executors import Executor
from benchlake.etl.workflows.maintenance.repair import VerifyOptions
from benchlake.etl.workflows.maintenance.verify import verify
from benchlake.etl.workflows.notify.ledger import DELIVERIES
from benchlake.models.errors import NewerLakeError
from benchlake.models.settings import Settings
from tests.conftest import CHECKOUT
from tests.etl.lake.packed_lakes import runs_in
from tests.interruptions import killed_at
from tests.raw_files import DAILY, RawFiles, id_of, ingest, mrr
from tests.signing_in import as_owner
from tests.team_repository import git

FIXTURE = CHECKOUT / "tests/fixtures/lake-format-1"
ALERT = "rfcd9aa"
ROWS = {"results": 15, "measurements": 24, "histograms": 1, "telemetry": 16, "costs": 4}
NEWER = f"has format {FORMAT_VERSION + 1}, from a newer benchlake"
# What the commands need besides --lake. Those that are not named need nothing.
ARGUMENTS = {
    "alert": [ALERT],
    "annotate": ["Text", "--match", "ip4"],
    "decide": ["f1", "--undo"],
    "backfill": ["HEAD~1..HEAD", "--", "true"],
    "bisect": [ALERT, "--", "true"],
    "close-issue": ["k1"],
    "export-csit": ["s3://unused/csit"],
    "import-csit": ["raw"],
    "ingest": ["raw"],
    "known-issue": ["Title", "--test", "ip4"],
    "merge": [ALERT, "r000000"],
    "note": ["Text"],
    "notify": ["--dry-run"],
    "prune": ["--older-than", "1d"],
    "restore": [DAILY, "12"],
    "retire": [DAILY],
    "split": [ALERT, "--where", "cores=1"],
    "triage": [ALERT, "--status", "fixed"],
    "undo": [ALERT],
    "why": [ALERT],
    "withdraw": [DAILY, "1", "--reason", "Text"],
}


@pytest.fixture
def lake(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(FIXTURE, tmp_path / "lake")


def listed(*arguments):
    done = CliRunner().invoke(app, [*arguments, "--output", "rows.csv"], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return Path("rows.csv").read_text()


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_the_records_hold(lake):
    opened = Lake(lake)
    [alert] = opened.alerts().to_dict("records")
    assert (alert["id"], alert["status"], alert["owner"]) == (ALERT, "acknowledged", "tester")
    assert alert["suspect"] == "ip4-lookup"
    assert "The link stays down" in listed("failures", "--where", "build=11")
    compared = opened.compare({"build": "1"}, {"build": "11"}, job=DAILY)
    explained = compared["key"].tolist()
    assert compared["note"].tolist() == ["Accepted for now"]
    assert "12" not in set(opened.measurements()["build"])  # withdrawn
    stored = LakeStore(str(lake))
    assert [note.text for note in NOTES.read(stored)] == ["Firmware upgraded"]
    assert [record.job for record in RETIREMENTS.read(stored)] == ["parser"]
    assert [(list(note.keys), note.text) for note in ROW_NOTES.read(stored)] == [(explained, "Accepted for now")]
    assert DELIVERIES.read(stored)


@pytest.mark.parametrize("has_snapshot", [True, False])
def test_it_opens_whole(lake, has_snapshot):
    if not has_snapshot:
        shutil.rmtree(lake / "snapshot")
    stored = LakeStore(str(lake))
    tables = {table: pl.concat(stored.read_rows(table, one) for one in stored.revisions(table)) for table in ROWS}
    assert {table: len(rows) for table, rows in tables.items()} == ROWS
    assert all(rows.schema == pl.Schema(TABLES[table]) for table, rows in tables.items())
    values = Lake(lake).measurements(test_id=id_of(), metric="mrr")["value"].tolist()
    assert values == [(8e6 if build > 8 else 10e6) + build % 3 * 1e4 for build in range(1, 12)]
    assert_the_records_hold(lake)
    assert "cut.info.json" in listed("rejected")
    assert "s3://results/made-up" in listed("history")
    client = create_app(Settings(lake=str(lake))).test_client()
    paths = [*(page.path for page in PAGES if page.in_navigation), f"/alerts/{ALERT}", "/testbeds?testbed=default"]
    assert {path: client.get(path).status_code for path in paths} == dict.fromkeys(paths, 200)


def test_one_tests_measurements_are_read_without_the_later_columns(lake):
    rows = LakeStore(str(lake)).read_rows("measurements", RunId(DAILY, "9"), [id_of()], ["test_id", "metric", "value"])
    assert rows.filter(test_id=id_of(), metric="mrr")["value"].to_list() == [8e6]


def test_it_takes_a_new_run_and_a_late_file(lake, tmp_path, benchlake):
    raw = RawFiles(tmp_path / "raw")
    raw.add(13, result=mrr(8e6))
    raw.add(9, "late", result=mrr(5e6))
    raw.ingest(lake)
    assert Lake(lake).measurements(build=["9", "13"], metric="mrr")["value"].sum() == 8e6 + 5e6 + 8e6
    assert_the_records_hold(lake)
    assert '"sound"' in benchlake("verify", "--lake", lake, "--json", "--workers", 1).stdout


def test_reading_does_not_migrate_it(lake):
    before = contents(lake)
    assert_the_records_hold(lake)
    report = verify(LakeStore(str(lake)), Settings(), Executor(), VerifyOptions(datetime.now(UTC), dry_run=True))
    assert [finding for finding in report.findings if "/measurements/" in finding.url] == []
    assert contents(lake) == before


@pytest.mark.parametrize(("fewest_packed", "kills"), [(20, [0, 1, 5, 8]), (2, [0, 6, 9, 12, 3])])
def test_its_migration_survives_kills(lake, tmp_path, monkeypatch, fewest_packed, kills):
    monkeypatch.setattr(policy, "FEWEST_PACKED_RUNS", fewest_packed)
    (tmp_path / "raw").mkdir()
    before = runs_in(lake)
    revisions = LakeStore(str(lake)).revisions()
    values = sorted(pd.read_parquet(lake / "measurements")["value"])
    for number in kills:
        with killed_at(number) as steps:
            ingest(lake, tmp_path / "raw")
        assert steps.was_reached
        assert {run: own[:2] for run, own in runs_in(lake).items()} == {run: own[:2] for run, own in before.items()}
    assert ingest(lake, tmp_path / "raw").status == "ok"
    assert (lake / "benchlake.json").read_text() == '{"format": 2}'
    assert LakeStore(str(lake)).revisions() == revisions
    assert bool(list(lake.glob("results/*/pack@*"))) == (fewest_packed == 2)
    rows = pl.read_parquet(lake / "measurements/*/*.parquet")  # which fails if the files differ in their columns
    assert (sorted(rows["value"]), "ip4" in rows["area"]) == (values, True)
    assert_the_records_hold(lake)


def test_the_manual_names_every_journal():
    sources = "".join(path.read_text() for path in (CHECKOUT / "etl").rglob("*.py"))
    described = re.findall(r"^\| `(\w+)\.jsonl`", (CHECKOUT / "docs/lake.md").read_text(), re.MULTILINE)
    assert set(described) == set(re.findall(r'Journal\("(\w+)"', sources))


@pytest.fixture
def newer(lake):
    (lake / "benchlake.json").write_text(f'{{"format": {FORMAT_VERSION + 1}}}')
    before = contents(lake)
    yield lake
    assert contents(lake) == before


def commands_with_a_lake():
    root = get_command(app)
    root.load_commands()
    commands = root.commands
    return {name for name, command in commands.items() if any("--lake" in each.opts for each in command.params)}


def test_the_commands_with_a_lake_are_found():
    """If none were, the next test would be skipped."""
    assert commands_with_a_lake() > {*ARGUMENTS, "export", "serve", "catalog"}


@pytest.mark.parametrize("command", sorted(commands_with_a_lake() - {"serve", "catalog"}))
def test_a_command_refuses_a_newer_lake(newer, tmp_path, command, caplog):
    git(".", "init")  # for bisect and backfill
    for subject in ("One", "Two") if command == "backfill" else ():
        git(".", "-c", "user.name=Test", "-c", "user.email=test@localhost", "commit", "--allow-empty", "-m", subject)
    RawFiles(tmp_path / "raw").add(13)
    done = CliRunner().invoke(app, [command, "--lake", str(newer), *ARGUMENTS.get(command, [])])
    assert done.exit_code == 1, done.output
    assert NEWER in f"{done.exception} {caplog.text}"


def test_the_catalog_refuses_a_newer_lake(bucket):
    LakeStore(url := f"s3://{bucket}/lake").storage.write(
        "benchlake.json", b'{"format": %d}' % (FORMAT_VERSION + 1), None
    )
    assert NEWER in str(CliRunner().invoke(app, ["catalog", "--lake", url]).exception)


def test_python_refuses_a_newer_lake(newer):
    with pytest.raises(NewerLakeError, match=NEWER):
        Lake(newer).measurements()
    with pytest.raises(NewerLakeError, match=NEWER):
        Lake(newer).add({"test": "parse", "value": 1, "unit": "s"})


def test_the_dashboard_refuses_a_newer_lake(newer):
    client = create_app(Settings(lake=str(newer))).test_client()
    answers = [client.get(path) for path in ("/", "/healthz", "/api/v1/alerts", "/alerts.atom")]
    answers.append(client.post("/actions/known_issue", json={"title": "Title", "test": "ip4"}, headers=as_owner()))
    assert [(answer.status_code, NEWER in answer.text) for answer in answers] == [(503, True)] * 5


def test_readers_that_are_open_stop_writing_when_the_lake_becomes_newer(lake, request):
    client = create_app(Settings(lake=str(lake))).test_client()
    assert client.get("/").status_code == 200
    request.getfixturevalue("newer")
    assert NEWER in client.post("/actions/triage", json={"id": ALERT, "status": "fixed"}, headers=as_owner()).text
