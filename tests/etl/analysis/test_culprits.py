"""Commits in the lake: how they are stored, how they order a history, and how alerts are placed in them."""

import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import polars as pl
import pytest

from benchlake import Lake
from benchlake.etl.analysis.loading import load_snapshot
from benchlake.etl.ingest.commits import checked_out_commit, store_commits
from benchlake.etl.ingest.discovery.sources import Source
from benchlake.etl.ingest.pipeline import ingest
from benchlake.etl.lake.commits import read_stored_commits
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.storage import Access
from benchlake.etl.triage.bisections import BISECTIONS
from benchlake.etl.triage.triaged_alerts import load_triaged_alerts
from benchlake.etl.workers.executors import Executor
from benchlake.etl.workflows.bisect.alert_range import alert_range, record_bisection
from benchlake.models.settings import Settings
from tests.team_repository import COMMITS, CULPRIT, git, make_repository, write_nights, write_paired_build


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("code") / "repository"
    return folder, make_repository(folder)


def load(lake, source, repository=""):
    report = ingest(LakeStore(str(lake)), [Source(str(source), Access())], Settings(git=str(repository)), Executor())
    assert report.status == "ok", report.errors


def only_alert(lake, **where):
    (alert,) = Lake(str(lake)).alerts(**where).to_dict("records")
    return {name: None if value != value or str(value) == "<NA>" else value for name, value in alert.items()}


@pytest.fixture(scope="module")
def nightly(repository, tmp_path_factory):
    """A lake of nightly results with their commits, and without profiles."""
    folder = tmp_path_factory.mktemp("nightly")
    load(folder / "lake", write_nights(folder / "raw", repository[1]), repository[0])
    return folder / "lake"


@pytest.fixture
def lake(nightly, tmp_path):
    return shutil.copytree(nightly, tmp_path / "lake")


def test_an_alert_names_the_function_and_the_commit(repository, tmp_path, benchlake):
    folder, hashes = repository
    raw = write_nights(tmp_path / "raw", hashes, with_profiles=True)
    assert benchlake("ingest", raw, cwd=tmp_path).returncode == 0
    assert only_alert(tmp_path / "lake")["culprit"] is None
    # The repository may be given after the results.
    assert benchlake("ingest", f"--git=~/{folder.name}", cwd=tmp_path, env={"HOME": folder.parent}).returncode == 0
    alert = only_alert(tmp_path / "lake")
    assert (alert["suspect"], alert["culprit"], alert["commits"]) == ("escape", hashes[CULPRIT], 4)
    assert "escape" in alert["culprit_reason"]
    assert "does not agree" not in benchlake("verify", cwd=tmp_path).stdout


def test_without_a_suspect_no_commit_is_blamed(nightly):
    alert = only_alert(nightly)
    assert (alert["culprit"], alert["commits"]) == (None, 4)


def test_every_commit_between_the_results_is_stored_once_and_without_mail_addresses(repository, nightly):
    stored = read_stored_commits(LakeStore(str(nightly)))
    assert stored["commit"].to_list() == repository[1]
    assert "example.com" not in stored.write_json()
    assert store_commits(LakeStore(str(nightly)), repository[0], repository[1][::4]) == 0


def test_two_writers_keep_each_others_commits_on_s3(repository, bucket):
    folder, hashes = repository
    lake = LakeStore(f"s3://{bucket}/lake")
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(lambda ends: store_commits(lake, folder, ends), [hashes[:31:30], hashes[30::30]]))
    assert read_stored_commits(lake)["commit"].to_list() == hashes


def test_only_hashes_and_tags_name_commits(repository, tmp_path):
    folder, hashes = repository
    lake = LakeStore(str(tmp_path))
    assert store_commits(lake, folder, ["main", "HEAD", "--all", "a b", "0" * 40]) == 0
    assert store_commits(lake, folder, ["v1", hashes[10][:8].upper()]) == 3
    assert read_stored_commits(lake)["tags"].to_list() == [["v1"], [], []]


def test_a_full_clone_completes_what_a_shallow_one_stored(repository, tmp_path, caplog):
    folder, hashes = repository
    git(tmp_path, "clone", "-q", "--bare", "--depth=1", folder.as_uri(), "shallow")
    lake = LakeStore(str(tmp_path / "lake"))
    store_commits(lake, tmp_path / "shallow", hashes[-1:])
    assert "shallow clone" in caplog.text
    store_commits(lake, folder, hashes[-2:])
    assert read_stored_commits(lake).select(pl.col("files").list.len())["files"].to_list() == [1, 1]


def test_ancestry_orders_a_history_whose_commit_times_run_backwards(tmp_path):
    hashes = make_repository(tmp_path / "repository", has_wrong_clock=True)
    load(tmp_path / "lake", write_nights(tmp_path / "raw", hashes, is_shuffled=True), tmp_path / "repository")
    snapshot = load_snapshot(LakeStore(str(tmp_path / "lake")))
    assert snapshot.results["commit"].to_list() == hashes[::4]
    assert len(snapshot.commits) == COMMITS
    assert only_alert(tmp_path / "lake")["first_bad"] == hashes[36]


def test_the_only_commit_of_a_range_is_its_culprit(repository, tmp_path):
    folder, hashes = repository
    load(tmp_path / "lake", write_nights(tmp_path / "raw", hashes, step=1), folder)
    assert only_alert(tmp_path / "lake")["culprit"] == hashes[CULPRIT]


def test_a_wrong_repository_fails_the_ingest_but_loses_no_result(repository, tmp_path, benchlake):
    done = benchlake("ingest", write_nights(tmp_path / "raw", repository[1]), "--git", tmp_path / "none", cwd=tmp_path)
    assert done.returncode == 1
    assert "give --git a checkout" in done.stderr
    assert only_alert(tmp_path / "lake")["commits"] is None


def test_a_damaged_file_of_commits_hides_no_alert(lake, caplog):
    (lake / "commits/2026-03.parquet").write_bytes(b"torn")
    shutil.rmtree(lake / "snapshot")
    assert only_alert(lake)["commits"] is None
    assert "2026-03.parquet is damaged" in caplog.text


def test_a_file_takes_the_checked_out_commit_only_if_it_is_newer(repository, tmp_path):
    folder, hashes = repository
    file = tmp_path / "out.json"
    file.touch()
    assert checked_out_commit(folder, file) == hashes[-1]
    assert checked_out_commit(folder, tmp_path) is None
    assert checked_out_commit(folder / ".git", file) is None


def test_a_file_from_before_the_last_checkout_takes_no_commit(repository, tmp_path):
    git(tmp_path, "clone", "-q", repository[0], "clone")
    file = tmp_path / "out.json"
    file.touch()
    os.utime(file, (time.time() - 60,) * 2)
    assert checked_out_commit(tmp_path / "clone", file) is None


def test_a_stored_commit_outlasts_the_checkouts_and_a_new_profile(repository, tmp_path, benchlake):
    folder, hashes = repository
    (tmp_path / "out.txt").write_text("BenchmarkScan-2 1000 512 ns/op\n")
    for name in ("first", "second"):
        (tmp_path / name).write_text(f"main;{name} 5\nmain;rest 3\n")
    for options in (
        ("--commit", hashes[3], "--profile", "first"),
        ("--git", folder),
        ("--profile", "second", "--replace"),
        ("--profile", "first", "--replace", "--git", folder),
    ):
        done = benchlake("ingest", "out.txt", *options, cwd=tmp_path)
        assert (done.returncode, "pass --replace" in done.stderr) == (0, False), done.stderr
        assert Lake(str(tmp_path / "lake")).measurements()["commit"].tolist() == [hashes[3]]
    assert benchlake("ingest", "--git", folder, "--lake", "absent", cwd=tmp_path).returncode == 2


@pytest.mark.parametrize(
    ("trees", "ends"),
    [
        ([("parent", 33, 33), ("current", 34, 34)], (33, 34)),
        ([("earliest", 20, 20), ("middle", 40, 40), ("middle", 33, 33), ("latest", 50, 50)], (33, 36)),
        ([("earliest", 32, 32), ("middle", 34, 34), ("middle", 33, 33), ("latest", 36, 36)], (33, 34)),
        ([("parent", 34, 34), ("current", 35, 35)], None),  # it shows no change
        ([("parent", 10, 33), ("current", 11, 34)], None),  # outside the range
        ([("parent", 33, 33), ("current", -1, 34)], None),  # a patch that was never merged
    ],
)
def test_a_build_of_several_commits_narrows_the_alert_whose_change_it_shows(repository, lake, tmp_path, trees, ends):
    folder, hashes = repository
    load(lake, write_paired_build(tmp_path / "verify.json", [*hashes, "e" * 40], trees), folder)
    alert = only_alert(lake)
    good, bad = ends or (32, 36)
    assert (alert["last_good"], alert["first_bad"], alert["commits"]) == (hashes[good], hashes[bad], bad - good)
    assert alert["culprit"] == (hashes[CULPRIT] if ends == (33, 34) else None)
    assert ("build 1 of verify narrowed the range from 4 commits" in (alert["narrowed"] or "")) == bool(ends)


@pytest.mark.parametrize("has_commits", [True, False])
def test_a_bisection_narrows_its_alert_and_a_later_one_overrules_it(repository, lake, has_commits):
    folder, hashes = repository
    if not has_commits:
        shutil.rmtree(lake / "commits")
        shutil.rmtree(lake / "snapshot")
    store = LakeStore(str(lake))
    snapshot = load_snapshot(store)
    alert_id = only_alert(lake)["id"]

    def record(bad, percent):
        triaged = load_triaged_alerts(store, snapshot)
        return record_bisection(
            store, snapshot, triaged, alert_id, folder, *hashes[bad - 1 : bad + 1], "render", percent
        )

    assert not record(33, 4.0)
    assert only_alert(lake)["culprit"] is None
    assert [record(35, 29.0), record(CULPRIT, 30.0), record(CULPRIT, 31.0)] == [True] * 3
    assert len(BISECTIONS.read(store)) == 2
    with nullcontext() if has_commits else pytest.warns(UserWarning, match="no result has commit"):
        alert = only_alert(lake, commit=hashes[CULPRIT][:9])
    assert (alert["culprit"], alert["commits"]) == (hashes[CULPRIT], 1)
    assert alert["culprit_subject"].startswith("Change escape")
    again = alert_range(snapshot, load_triaged_alerts(store, snapshot), alert_id)
    assert (again.good, again.bad, next(iter(again.likeliest))) == (hashes[32], hashes[36], hashes[CULPRIT])
    # Pairs that put the step just beside the trend's range overrule it.
    assert record(37, 30.0)
    assert only_alert(lake)["culprit"] == hashes[37]


def test_a_commit_finds_its_first_run_and_the_alerts_that_hold_it(repository, nightly):
    hashes = repository[1]
    lake = Lake(str(nightly))
    for number in range(29, 41):
        name = hashes[number][:9]
        assert list(lake.measurements(commit=name)["commit"]) == [hashes[-(-number // 4) * 4]]
        assert len(lake.alerts(commit=name)) == (32 < number <= 36)


def test_a_comparison_takes_no_other_run_for_a_commit_that_was_not_measured(repository, nightly, benchlake):
    hashes = repository[1]
    done = benchlake("compare", "--lake", nightly, "--ref", f"commit={hashes[33]}", "--cmp", f"commit={hashes[34]}")
    assert f"no result has commit={hashes[33]}" in done.stderr
    assert "render" not in done.stdout


def test_the_demos_per_patch_build_narrows_its_regression_without_any_stored_commit(demo_lake):
    alerts = Lake(str(demo_lake)).alerts().set_index("suspect")
    alert = alerts.loc["ip6-lookup"]
    assert alert["commits"] == 1
    assert alert["first_bad"].endswith(f"-g{alert['culprit']}")
    assert alerts["culprit"].count() == 1
