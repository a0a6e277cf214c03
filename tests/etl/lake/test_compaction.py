"""An ingest packs settled runs, and all that works on a run works on a packed one."""

import json
import shutil
from datetime import UTC, datetime, timedelta

import pandas as pd
import pytest

from benchlake import Lake
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import RunId
from benchlake.etl.lake.packs import policy
from benchlake.etl.lake.packs.files import forget_packs
from benchlake.etl.snapshot.store import read_pointer
from benchlake.etl.storage.base import RefusedError
from benchlake.etl.storage.disk import DiskStorage
from benchlake.etl.workers.executors import Executor
from benchlake.etl.workflows.maintenance.repair import VerifyOptions
from benchlake.etl.workflows.maintenance.verify import verify
from benchlake.etl.workflows.maintenance.withdrawal import set_withdrawn
from benchlake.models.settings import Settings
from tests.etl.lake.packed_lakes import assert_tidy, compact_lake, contents_of, files_of, plain_rows, runs_in
from tests.lake_state import add_run, values_of
from tests.profiled_results import given
from tests.raw_files import DAILY, DAY_ZERO, RawFiles, ingest, mrr
from tests.team_repository import git


def history(path, days, start=DAY_ZERO, test="parse"):
    """A CSV file with a run on each of these days, whose value is the day."""
    rows = [f"{test},{day},{start + timedelta(days=day)},{day:040x},{day},s\n" for day in days]
    path.write_text("".join(["test,build,time,commit,value,unit\n", *rows]))
    return path


def plain_values(lake):
    return sorted(pd.read_parquet(lake / "measurements")["value"])


def checked(lake, **options):
    return verify(LakeStore(str(lake)), Settings(), Executor(), VerifyOptions(datetime.now(UTC), **options))


@pytest.fixture
def raw(tmp_path):
    raw = RawFiles(tmp_path / "raw")
    for build in (1, 2, 3):
        add_run(raw, build, build)
    return raw


@pytest.fixture
def lake(raw, tmp_path, small_packs):
    raw.ingest(tmp_path / "lake")
    assert files_of(tmp_path / "lake", "results/*/[0-9]*") == []
    return tmp_path / "lake"


def test_a_history_goes_into_few_files_and_recent_runs_keep_their_own(tmp_path):
    lake = tmp_path / "lake"
    start = datetime.now(UTC) - timedelta(days=250.5)
    ingest(lake, history(tmp_path / "history.csv", range(1, 251), start))
    assert len(files_of(lake, "results/*/pack@*")) == 2
    assert files_of(lake, "results/*/[0-9]*") == [f"results/job=benchmarks/{day}.parquet" for day in (248, 249, 250)]
    assert plain_values(lake) == values_of(lake) == list(range(1, 251))
    before = files_of(lake, "*/job=*/*")
    assert ingest(lake, tmp_path / "history.csv").results == 0
    assert files_of(lake, "*/job=*/*") == before


def test_packing_changes_no_run_and_no_revision(raw, tmp_path, request):
    lake = tmp_path / "lake"
    raw.put(f"{DAILY}/4/tests/bad.info.json", b"{")
    ingest(lake, raw.url)
    set_withdrawn(store := LakeStore(str(lake)), Settings(), RunId(DAILY, "2"), "loose cable")
    before = (contents_of(lake), store.revisions(), read_pointer(store).pointer.runs)
    request.getfixturevalue("small_packs")
    ingest(lake, raw.url, now=datetime.now(UTC) + policy.SETTLED_AFTER)  # a run without results has only its file's age
    assert len(files_of(lake, "results/*/*")) == len(files_of(lake, "measurements/*/*")) == 1
    assert (contents_of(lake), store.revisions(), read_pointer(store).pointer.runs) == before
    assert checked(lake).findings == []


def test_night_after_night_a_run_is_rewritten_only_a_few_times(tmp_path, monkeypatch):
    monkeypatch.setattr(policy, "FEWEST_PACKED_RUNS", 1)
    monkeypatch.setattr(policy, "MOST_RUNS", 4)
    seen = set()
    for day in range(1, 12):
        ingest(tmp_path / "lake", history(tmp_path / f"{day}.csv", [day]))
        indexes = {path.name: len(json.loads(path.read_text())["runs"]) for path in tmp_path.glob("lake/packs/*/*")}
        seen |= indexes.items()
    assert sorted(indexes.values()) == [1, 2, 4, 4]
    assert sum(runs for _, runs in seen) == 6 * 1 + 3 * 2 + 2 * 4


def test_the_runs_of_a_pack_are_read_without_reading_it_again(lake, monkeypatch):
    forget_packs()
    opened = []
    open_file = DiskStorage.open
    monkeypatch.setattr(DiskStorage, "open", lambda storage, key: opened.append(key) or open_file(storage, key))
    store = LakeStore(str(lake))
    assert [len(store.read_run(run).results) for run in store.revisions()] == [2, 2, 2]
    assert len([key for key in opened if key.startswith("results/")]) == 2  # the footer, and the row group


def test_a_late_file_and_a_correction_reach_a_packed_run(lake, raw, tmp_path, monkeypatch):
    before = LakeStore(str(lake)).revisions()
    raw.add(2, "late", result=mrr(7))
    add_run(raw, 3, 9, day=3.5)
    raw.ingest(lake)
    assert_tidy(lake)
    assert [run.build for run, revision in LakeStore(str(lake)).revisions().items() if revision == before[run]] == ["1"]
    monkeypatch.setattr(policy, "FEWEST_PACKED_RUNS", 100)
    raw.ingest(tmp_path / "unpacked")
    assert contents_of(lake) == contents_of(tmp_path / "unpacked")
    assert checked(lake, reparse=True).findings == []


def test_a_packed_run_is_withdrawn_and_restored(lake):
    before = plain_rows(lake)
    set_withdrawn(LakeStore(str(lake)), Settings(), RunId(DAILY, "2"), "loose cable")
    assert set(pd.read_parquet(lake / "measurements")["build"]) == set(Lake(lake).measurements()["build"]) == {"1", "3"}
    set_withdrawn(LakeStore(str(lake)), Settings(), RunId(DAILY, "2"), None)
    assert plain_rows(lake) == before


def test_a_packed_run_gets_a_profile(tmp_path, small_packs):
    lake = tmp_path / "lake"
    for day in (1, 2):
        ingest(lake, history(tmp_path / f"{day}.csv", [day]))
    (tmp_path / "cpu.folded").write_text("main;parse 10\n")
    assert ingest(lake, tmp_path / "1.csv", profiles=given(tmp_path / "cpu.folded")).status == "ok"
    assert_tidy(lake)
    assert pd.read_parquet(lake / "results").dropna(subset="profile")["build"].tolist() == ["1"]


def test_measurements_have_the_commit_and_the_dimensions(lake, tmp_path):
    ingest(lake, history(tmp_path / "one.csv", [5], test="parse[size=8]"))
    rows = pd.read_parquet(lake / "measurements", filters=[("metric", "in", ["mrr", "time"])])
    assert set(rows[rows["job"] == DAILY][["area", "cores"]].itertuples(index=False)) == {("ip4", "1c")}
    assert rows[rows["job"] != DAILY][["commit", "parameters"]].to_numpy().tolist() == [[f"{5:040x}", '{"size":"8"}']]


@pytest.mark.parametrize(
    ("pattern", "content"), [("measurements/*/*", None), ("measurements/*/*", b"PAR1"), ("packs/*/*.json", None)]
)
def test_verify_derives_what_is_derived_from_a_pack(lake, pattern, content):
    before = contents_of(lake)
    [path] = lake.glob(pattern)
    path.write_bytes(content) if content else path.unlink()
    assert checked(lake, dry_run=True).status == "repaired"
    assert (path.read_bytes() if path.exists() else None) == content
    assert [finding.url for finding in checked(lake).findings] == [str(path)]
    assert contents_of(lake) == before


@pytest.mark.parametrize("cure", ["ingest", "backup"])
def test_a_damaged_pack_is_a_loss_until_it_is_cured(lake, raw, tmp_path, cure):
    before = plain_rows(lake)
    backup = shutil.copytree(lake, tmp_path / "backup")
    [path] = lake.glob("results/*/*")
    path.write_bytes(path.read_bytes()[:-100])
    assert [finding.kind for finding in checked(lake).findings].count("lost") == 3
    assert len(files_of(lake, "damaged/results/*/*")) == 1
    assert plain_rows(lake) == {"results": [], "measurements": []}
    if cure == "ingest":
        raw.ingest(lake)
    else:
        for table in ("results", "telemetry", "histograms", "costs"):
            shutil.copytree(backup / table, lake / table, dirs_exist_ok=True)
    assert checked(lake).status in ("sound", "repaired")
    assert plain_rows(lake) == before


def test_an_account_that_may_not_delete_packs_nothing_and_loses_nothing(lake, raw, monkeypatch, caplog):
    def refuse(_, key):
        raise RefusedError(f"cannot delete {key}: AccessDenied")

    with monkeypatch.context() as patch:
        patch.setattr(DiskStorage, "delete", refuse)
        for build in (2, 4, 5):
            raw.add(build, "late", result=mrr(7))
        raw.ingest(lake)
        assert "may not delete" in caplog.text
        assert (values_of(lake).count(7), plain_values(lake).count(7)) == (3, 2)
        assert len(plain_rows(lake)["results"]) == 8
        assert [finding.kind for finding in checked(lake).findings] == ["skipped"]
    raw.ingest(lake)
    assert plain_values(lake) == values_of(lake)


def test_two_clones_that_both_pack_and_amend_are_merged(tmp_path, small_packs):
    def commit(clone):
        (clone / ".gitignore").write_text("snapshot/\nhistory/\n")
        git(clone, "add", "--all")
        git(clone, "-c", "user.name=Test", "-c", "user.email=test@localhost", "commit", "-m", "Add")

    one, other = tmp_path / "one", tmp_path / "other"
    ingest(one, history(tmp_path / "first.csv", [1]))
    git(one, "init")
    commit(one)
    git(tmp_path, "clone", one, other)
    for clone, day in ((one, 2), (other, 3)):
        ingest(clone, history(tmp_path / f"{day}.csv", [day]))
        ingest(clone, history(tmp_path / f"late-{day}.csv", [1], test=f"late{day}"))
        commit(clone)
    git(one, "-c", "user.name=Test", "-c", "user.email=test@localhost", "pull", "--no-rebase", "--no-edit", other)
    assert {run.build for run in runs_in(one)} == {"1", "2", "3"}
    compact_lake(one)
    assert_tidy(one)
    assert plain_values(one) == sorted(Lake(one).measurements()["value"]) == [1, 1, 1, 2, 3]
