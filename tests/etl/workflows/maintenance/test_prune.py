"""`prune` drops old raw telemetry and profiles, and nothing that alerts, releases or other commands need."""

import itertools
import json
import shutil
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from benchlake import Lake
from benchlake.dash_app.pages.telemetry.links import link_to_telemetry
from benchlake.dash_app.views import Site
from benchlake.etl.analysis.loading import load_snapshot
from benchlake.etl.ingest.csit_lake.exporting import export_csit
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import RunId, run_key
from benchlake.etl.snapshot.writers import writing
from benchlake.etl.storage import open_storage
from benchlake.etl.workers.executors import Executor
from benchlake.etl.workflows.maintenance.prune import prune_lake
from benchlake.etl.workflows.maintenance.repair import VerifyOptions
from benchlake.etl.workflows.maintenance.verify import verify
from benchlake.models.settings import AlertRule, Settings
from tests.dash_app.reading import shown, text
from tests.etl.analysis.causes.test_profiled_alerts import DEARER, history
from tests.interruptions import before_step, killed_at
from tests.lake_state import telemetry
from tests.profiled_results import profile_files
from tests.raw_files import DAILY, DAY_ZERO, RawFiles, id_of, ingest, mrr, sample

RELEASE = "csit-vpp-perf-report-iterative-2606-3n-icx"
BUILDS = 12
STEP = 6
BEFORE = DAY_ZERO + timedelta(days=10.5)


def prune(lake, before=BEFORE, dry_run=False):
    return prune_lake(LakeStore(str(lake)), Settings(), Executor(), before, dry_run=dry_run)


def checked(lake):
    return verify(LakeStore(str(lake)), Settings(), Executor(), VerifyOptions(datetime.now(UTC)))


def contents(folder, pattern="**/*"):
    return {path.relative_to(folder): path.read_bytes() for path in folder.glob(pattern) if path.is_file()}


def builds_with_telemetry(lake, name):
    rows = pl.read_parquet(lake / f"telemetry/job={DAILY}/*.parquet").filter(test_id=id_of(name))
    return sorted(map(int, set(rows["build"])))


def alerts_afresh(lake):
    shutil.rmtree(lake / "snapshot", ignore_errors=True)
    return load_snapshot(LakeStore(str(lake))).alerts.drop("found").to_dicts()


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """One test drops when a queue grows, another is steady and has node costs, and a release has one run."""
    folder = tmp_path_factory.mktemp("lab")
    raw = RawFiles(folder / "raw")
    for build in range(1, BUILDS + 1):
        noise = build % 3 * 1e4
        depth = sample(90 + build % 2 if build >= STEP else 10 + build % 2, "queue_depth", queue="rx")
        raw.add(build, "slowed", result=mrr((8e6 if build >= STEP else 10e6) + noise), telemetry=[depth])
        raw.add(build, "steady", result=mrr(10e6 + noise), telemetry=telemetry(5))
    raw.add(1, "steady", job=RELEASE, telemetry=telemetry(5))
    raw.ingest(folder / "lake")
    return folder


@pytest.fixture
def lake(lab, tmp_path):
    return shutil.copytree(lab / "lake", tmp_path / "lake")


@pytest.fixture(scope="module")
def pruned(lab):
    lake = shutil.copytree(lab / "lake", lab / "pruned")
    assert prune(lake).runs == 10
    return lake


def test_only_old_telemetry_that_is_no_evidence_goes(lab, pruned):
    assert builds_with_telemetry(pruned, "steady") == [11, 12]
    assert builds_with_telemetry(pruned, "slowed") == [3, 4, 5, 6, 7, 8, 11, 12]
    before, after = contents(lab / "lake"), contents(pruned)
    changed = {str(path.parent) for path in before | after if before.get(path) != after.get(path)}
    assert changed == {f"telemetry/job={DAILY}", "records"}


def test_a_new_snapshot_has_the_same_alerts_and_causes(lake):
    [before] = alerts_afresh(lake)
    assert "queue_depth" in before["cause"]
    prune(lake, datetime.now(UTC))
    assert alerts_afresh(lake) == [before]


def test_the_command_deletes_only_when_it_is_told_to(lake, benchlake):
    before = contents(lake)
    assert benchlake("prune", "--lake", lake).returncode == 2
    for age, cure in (("soon", "write 2026-12-31"), ("2999-01-01", "a date that has passed")):
        done = benchlake("prune", "--lake", lake, "--older-than", age)
        assert (done.returncode, cure in done.stderr) == (2, True)
    arguments = ("prune", "--lake", lake, "--older-than", "2026-01-12", "--json", "--workers", 1)
    planned = json.loads(benchlake(*arguments, "--dry-run").stdout)
    assert contents(lake) == before
    assert json.loads(benchlake(*arguments).stdout) == planned | {"dry_run": False}
    assert (planned["runs"], planned["bytes"] > 0) == (10, True)


def test_nothing_is_pruned_twice_loaded_again_or_called_lost(lab, pruned, tmp_path):
    lake = shutil.copytree(pruned, tmp_path / "lake")
    (lake / "listings.json.zz").unlink()
    assert ingest(lake, lab / "raw").results == 0
    assert checked(lake).findings == []
    assert prune(lake).runs == 0
    for pattern in ("telemetry/*/*", "costs/*/*", "records/prunings.jsonl"):
        assert contents(lake, pattern) == contents(pruned, pattern)


@pytest.mark.parametrize(("table", "build"), [("telemetry", "5"), ("costs", "1")])
def test_what_was_kept_can_still_be_lost(lab, pruned, tmp_path, table, build):
    lake = shutil.copytree(pruned, tmp_path / "lake")
    (path := lake / run_key(table, RunId(DAILY, build))).unlink()
    assert checked(lake).status == "lost"
    ingest(lake, lab / "raw")
    assert (checked(lake).status != "lost", path.exists()) == (True, True)


def test_a_run_whose_costs_are_missing_keeps_its_telemetry(lake, caplog):
    (lake / run_key("costs", RunId(DAILY, "1"))).unlink()
    prune(lake)
    assert builds_with_telemetry(lake, "steady") == [1, 11, 12]
    assert "node costs are missing" in caplog.text


def test_kills_leave_no_loss(lake, pruned):
    for number in itertools.count(2, 2):
        with killed_at(number) as steps:
            prune(lake)
        if number == 6:
            assert [finding for finding in checked(lake).findings if "snapshot" not in finding.url] == []
        if not steps.was_reached:
            break
    assert number > 6
    assert contents(lake, "telemetry/*/*") == contents(pruned, "telemetry/*/*")
    assert len((lake / "records/prunings.jsonl").read_text().splitlines()) == 1


@pytest.mark.parametrize("build", [1, 5], ids=["deleted", "rewritten"])
def test_a_file_that_arrives_meanwhile_keeps_its_telemetry(lake, tmp_path, build):
    late = RawFiles(tmp_path / "late").add(build, "late", day=20, telemetry=telemetry(7))
    with before_step(2, lambda: ingest(lake, late)):  # the step that writes the record
        assert prune(lake).runs == 9
    assert prune(lake).runs == 1
    assert (builds_with_telemetry(lake, "late"), builds_with_telemetry(lake, "steady")) == ([build], [11, 12])
    assert checked(lake).findings == []


def test_readers_say_why_telemetry_is_absent(pruned, tmp_path, caplog):
    assert set(Lake(pruned).telemetry(test_id=id_of("steady"), job=DAILY)["build"]) == {"11", "12"}
    assert "has dropped the raw telemetry of 10 of these runs, from before 2026-01-12" in caplog.text
    assert export_csit(LakeStore(str(pruned)), open_storage(str(tmp_path)), Executor()).pruned == 10
    site = Site(Settings(lake=str(pruned)), "127.0.0.1")
    history = f"/telemetry?test_id={id_of('steady')}&job={DAILY}&since=2026-01-01"
    assert "10 of these runs" in text(shown(site, f"{history}&counter=vpp.runtime.calls"))
    assert "has dropped" not in text(shown(site, history))
    [first] = site.snapshot().results.filter(job=DAILY, build="1", test_id=id_of("steady")).to_dicts()
    assert "raw telemetry of this run" in text(shown(site, link_to_telemetry(first)))


def test_profiles_go_unless_they_are_evidence_or_recent(tmp_path):
    snapshot = history(tmp_path, {"serve": 1.35}, {0: DEARER})
    lake = tmp_path / "lake"
    before = snapshot.alerts.drop("found").to_dicts()
    with writing(LakeStore(str(lake))):  # a running ingest may be about to use files as new as these
        assert prune(lake).profiles == 0
    assert prune(lake, DAY_ZERO + timedelta(days=14.5)).profiles == 9
    kept = {path.stem for path in profile_files(lake)}
    builds = [int(build) for build, digest in snapshot.results["build", "profile"].rows() if digest in kept]
    assert builds == [7, 8, 9, 10, 11, 12, 15]
    assert ingest(lake, tmp_path / "history.json").status == "ok"
    assert checked(lake).findings == []
    assert {path.stem for path in profile_files(lake)} == kept
    assert before[0]["suspect"] == "escape"
    assert alerts_afresh(lake) == before


def test_why_says_that_an_alert_came_after_the_pruning(tmp_path, benchlake):
    history(tmp_path, {"serve": 1.35}, {0: DEARER})
    lake = tmp_path / "lake"
    muted = Settings(alerts=(AlertRule(match={"metric": "*"}, watch=False),))
    shutil.rmtree(lake / "snapshot")
    prune_lake(LakeStore(str(lake)), muted, Executor(), datetime.now(UTC), dry_run=False)
    assert profile_files(lake) == []
    done = benchlake("why", Lake(lake).alerts()["id"].item(), "--lake", lake)
    assert "prune` had dropped" in done.stdout + done.stderr
