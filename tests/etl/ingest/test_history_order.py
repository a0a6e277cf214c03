"""A history has the order of the code, on the right trunk."""

import json
import os
import random
import shutil
from datetime import UTC, datetime, timedelta

import pytest

from benchlake import Lake
from benchlake.etl.analysis.following import SnapshotFollower
from benchlake.etl.analysis.loading import load_snapshot
from benchlake.etl.ingest.context.ci import CiBuild
from benchlake.etl.ingest.context.labels import Labels
from benchlake.etl.ingest.context.options import IngestOptions
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.snapshot.writers import writing
from benchlake.etl.workflows.gate.candidate import check_candidate
from benchlake.etl.workflows.gate.check import CheckRequest
from benchlake.etl.workflows.gate.files import check_files
from benchlake.models.history.order import DAY, HOUR, RunFacts, history_times, in_code_order, in_run_order
from benchlake.models.settings import Settings
from tests.etl.formats import documents
from tests.lake_state import state_of
from tests.plain_files import entry, exported, stored, write, write_csv
from tests.raw_files import RawFiles, ingest, mrr

START = datetime(2026, 3, 1, tzinfo=UTC)
# Their names sort in no useful order.
COMMITS = [f"{random.Random(number).getrandbits(160):040x}" for number in range(18)]
VALUES = [(10 if number < 7 else 20) + number % 3 / 50 for number in range(12)]


def alerts(lake):
    return load_snapshot(LakeStore(str(lake))).alerts.select("direction", "last_good", "first_bad").rows()


def pytest_file(path, number, measured, made=None):
    document = {
        "machine_info": {},
        "commit_info": {"id": COMMITS[number], "time": made and made.isoformat(), "branch": "main"},
        "benchmarks": [{"fullname": "test_parse", "stats": {"mean": VALUES[number] / 1000}}],
        "datetime": measured.isoformat(),
    }
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(document))
    return path


@pytest.mark.parametrize("by_option", [False, True])
@pytest.mark.slow
def test_commits_that_are_measured_newest_first_keep_their_order_and_their_alert(tmp_path, lake, by_option):
    ids = set()
    for turn, number in enumerate(reversed(range(12))):
        made = START + timedelta(days=number)
        measured = START + timedelta(days=60, minutes=turn)
        path = pytest_file(tmp_path / "out.json", number, measured, None if by_option else made)
        ingest(lake, path, labels=Labels(time=made if by_option else None))
        ids.update(load_snapshot(LakeStore(str(lake))).alerts.filter("confirmed")["id"])
    assert alerts(lake) == [("regression", COMMITS[6], COMMITS[7])]
    assert len(ids) == 1
    assert {time.month for time, _ in exported(lake, "start_time")} == {4}


def test_versions_that_are_measured_newest_first_keep_their_order(tmp_path, lake):
    rows = [(f"1.{number}.0", f"2026-03-{20 - number:02}", value) for number, value in enumerate(VALUES)]
    ingest(lake, write_csv(tmp_path / "h.csv", "version,time,value", rows))
    assert alerts(lake) == [("regression", "1.6.0", "1.7.0")]


@pytest.mark.parametrize("length", [7, 40])
def test_a_rerun_joins_its_commit(tmp_path, lake, length):
    rows = [(n, COMMITS[n][:length], f"2026-03-{n + 1:02}T10:00:00Z", value) for n, value in enumerate(VALUES)]
    ingest(lake, write_csv(tmp_path / "h.csv", "build,commit,time,value", rows), job="j")
    before = load_snapshot(LakeStore(str(lake))).alerts["id"].to_list()
    assert len(before) == 1
    for attempt in range(2, 5):
        ingest(lake, write(tmp_path / "r.json", entry(10.01)), ci=CiBuild("j", f"2.{attempt}", COMMITS[2], "main"))
    assert [build for build, _ in exported(lake, "build")][2:7] == ["2", "2.2", "2.3", "2.4", "3"]
    assert load_snapshot(LakeStore(str(lake))).alerts["id"].to_list() == before


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("header", ["commit,time,value", "build,time,value"])
def test_rows_of_one_day_keep_the_order_of_the_file(tmp_path, lake, order, header):
    values = [(10, 20, 40)[(number + 1) // 7] + number % 3 / 50 for number in range(18)]
    rows = [(COMMITS[number], f"2026-03-0{1 + number // 6}", value) for number, value in enumerate(values)]
    for version in (rows[:8], [*rows[:3], *rows[4:15]], rows):  # it grows, and a missed commit is filled in
        ingest(lake, write_csv(tmp_path / "h.csv", header, version[::order]))
    assert exported(lake) == values
    assert alerts(lake) == [("regression", COMMITS[5], COMMITS[6]), ("regression", COMMITS[12], COMMITS[13])]
    assert {time.hour for time, _ in exported(lake, "start_time")} == {0}


@pytest.mark.parametrize(("name", "jitter"), [("run-{:02}.json", 0), ("run-{}.json", 0.01), ("{}/out.json", 0.01)])
def test_undated_files_keep_their_natural_order(tmp_path, lake, name, jitter):
    chance = random.Random(1)
    for number, value in enumerate(VALUES, 1):
        written = START.timestamp() + chance.random() * jitter
        os.utime(write(tmp_path / "runs" / name.format(number), entry(value)), (written, written))
    ingest(lake, tmp_path / "runs")
    assert exported(lake) == VALUES
    assert [direction for direction, *_ in alerts(lake)] == ["regression"]


def test_the_order_of_ingests_does_not_matter(tmp_path):
    files = [
        pytest_file(tmp_path / f"in/{n}.json", n, START + timedelta(days=20 + n * 5 % 12), START + timedelta(days=n))
        for n in range(6)
    ]
    ingest(tmp_path / "at-once", *files)
    for path in reversed(files):
        ingest(tmp_path / "one-by-one", path)
    assert state_of(tmp_path / "at-once") == state_of(tmp_path / "one-by-one")


def ordered(runs):
    return [run.number for run in in_code_order(in_run_order(runs))]


def test_a_commit_that_waited_in_the_queue_follows_runs_without_a_commit_time():
    runs = [RunFacts(0, "a", 2 * HOUR, 2 * HOUR, "a"), RunFacts(1, "b", 3 * HOUR, 3 * HOUR, "b", commit_time=HOUR)]
    assert ordered(runs) == [0, 1]


def test_a_lasting_rollback_stays_at_the_end():
    versions = ["1.0", "1.1", *["1.0"] * 9]
    runs = [RunFacts(day, str(day), day * DAY, day * DAY, version=name) for day, name in enumerate(versions)]
    assert ordered(runs) == list(range(11))
    assert ordered(runs[:4]) == [0, 2, 3, 1]


@pytest.mark.parametrize("seed", range(50))
def test_history_times_rise_and_are_as_measured_where_the_order_allows(seed):
    chance = random.Random(seed)
    starts = [chance.randrange(100, 130) * chance.choice([DAY, DAY, HOUR]) for _ in range(chance.randint(1, 25))]
    made = [chance.choice([None, chance.randrange(130) * DAY]) for _ in starts]
    runs = [RunFacts(n, "", start, start, commit_time=made[n]) for n, start in enumerate(starts)]
    spread = in_run_order(runs)
    times = history_times(chance.sample(spread, len(spread)))
    assert times == sorted(set(times))
    timely = {run.start: run._replace(commit_time=run.start - HOUR if run.commit_time else None) for run in runs}
    in_order = sorted(timely.values(), key=lambda run: run.start)
    assert history_times(in_order) == [run.start for run in in_order]


def test_a_backfill_stands_at_its_commits_times_even_in_the_right_order():
    runs = [RunFacts(n, "", 900 * DAY + n * HOUR, 900 * DAY + n * HOUR, commit_time=n * 30 * DAY) for n in range(1, 5)]
    assert history_times(runs) == [30 * DAY, 60 * DAY, 90 * DAY, runs[-1].start]


@pytest.mark.parametrize(
    "time", ["2062-01-01", (datetime.now(UTC) + timedelta(hours=2)).isoformat()], ids=["far", "near"]
)
def test_a_time_in_the_future_is_refused(benchlake, tmp_path, lake, time):
    done = benchlake("ingest", write(tmp_path / "a.json"), "--lake", lake, "--time", time)
    assert (done.returncode, "future" in done.stderr, lake.exists()) == (2, True, False)


def test_a_file_of_the_future_is_rejected_once(tmp_path, lake):
    RawFiles(tmp_path / "raw").add(1, start_time="2062-01-01T00:00:00Z")
    write(tmp_path / "raw/a.json", time="2062-01-01")
    first, second = (ingest(lake, tmp_path / "raw") for _ in range(2))
    assert ["future" in each.cause for each in first.rejected_files] == [True, True]
    assert (second.status, stored(lake, "build")) == ("ok", [])


def builds(tmp_path, lake, job="j", **counts):
    branches = [branch.replace("_", "/") for branch, count in counts.items() for _ in range(count)]
    rows = [(number, "" if branch == "none" else branch, 10) for number, branch in enumerate(branches)]
    ingest(lake, write_csv(tmp_path / f"{job}.csv", "build,branch,value", rows), job=job)


def trunk(lake, job="j", **settings):
    results = load_snapshot(LakeStore(str(lake)), Settings(**settings)).results
    return set(results.filter("trending", job=job)["branch"])


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ({"develop": 1}, {"develop"}),
        ({"v2": 4, "topic": 2, "feature_x": 6}, {"v2"}),
        ({"develop": 9, "none": 1}, {"develop", None}),
        ({"topic": 9, "none": 5}, {None}),
        ({"master": 1, "develop": 9}, {"master"}),
        ({"develop": 9, "master": 2}, {"develop"}),
        ({"develop": 9, "master": 3}, {"master"}),
        ({"develop": 50, "main": 10}, {"main"}),
        ({"topic": 2}, set()),
        ({"pull_7": 9}, set()),
    ],
)
def test_a_job_without_a_main_branch_trends_on_its_busiest(tmp_path, lake, counts, expected):
    builds(tmp_path, lake, **counts)
    assert trunk(lake) == expected


def test_a_job_for_pull_requests_gets_no_trunk_of_its_own(tmp_path, lake):
    builds(tmp_path, lake, job="nightly", main=4)
    builds(tmp_path, lake, topic=5)
    assert trunk(lake) == set()


def test_a_forks_branch_of_the_trunks_name_stays_out(tmp_path, lake):
    builds(tmp_path, lake, develop=4)
    ingest(lake, write(tmp_path / "a.json"), ci=CiBuild("j", "9", branch="develop", pull_request="3"))
    assert stored(lake, "stream")[-2:] == [("j",), ("j@pull/3",)]


@pytest.mark.parametrize("setting", ["develop", {"j*": "develop"}, {"*": "master", "j": ("develop", "absent")}])
def test_a_setting_names_the_trunk(tmp_path, lake, setting):
    builds(tmp_path, lake, develop=3, master=9)
    assert trunk(lake, trunk=setting) == {"develop"}


def test_a_slowdown_on_develop_fails_the_gate(benchlake, tmp_path, lake):
    rows = [(number, "develop", value) for number, value in enumerate([*VALUES[:7], 100])]
    ingest(lake, write_csv(tmp_path / "h.csv", "build,branch,value", rows))
    assert benchlake("check", "--lake", lake).returncode == 3


def test_releases_stay_out_of_the_trend(tmp_path, lake):
    for number, value in enumerate(VALUES[:10]):
        labels = Labels(release="1.0" if value > 15 else None)
        ingest(lake, write(tmp_path / "a.json", entry(value)), job="j", build=str(number), labels=labels)
    assert (alerts(lake), set(stored(lake, "stream"))) == ([], {("j",), ("j@release:1.0",)})


def test_each_jobs_releases_are_compared_with_each_other(tmp_path, lake):
    for job, value in (("fast", 1), ("slow", 9)):
        rows = [(f"{release}-{number}", release, value) for release in ("1.0", "1.1") for number in range(3)]
        ingest(lake, write_csv(tmp_path / "h.csv", "build,release,value", rows), job=job)
    assert Lake(lake).compare()["change_percent"].tolist() == [0, 0]


def test_a_pull_request_does_not_hide_the_main_build_of_its_number(tmp_path, lake):
    ingest(lake, write_csv(tmp_path / "h.csv", "build,value", enumerate(VALUES[:3])), job="j")
    options = IngestOptions(ci=CiBuild("j", "1", branch="fix", pull_request="7"))
    judged = check_candidate(
        write(tmp_path / "a.json", entry(10.02)), Settings(lake=str(lake)), options, CheckRequest()
    )
    assert (judged.status, judged.series["ref_n"].to_list()) == ("pass", [3])


def test_a_bisect_builds_folder_is_judged_by_its_ends(raw, tmp_path):
    for tree, rate in (("csit_earliest", 9e6), ("csit_middle/0", 9e6), ("csit_latest", 5e6)):
        trials = [rate, rate * 1.001, rate * 0.999]
        raw.add(7, tree=tree, result=documents.mrr(avg=rate, values=trials, stdev=1.0))
    assert check_files(raw.url, raw.url, Settings(), CheckRequest()).status == "regression"


def test_each_tree_of_a_bisect_build_is_a_result_of_that_build(raw, lake, tmp_path):
    job = "vpp-csit-bisect-master-ubuntu2404-x86_64-3n-icx"
    trees = ["csit_earliest", "csit_latest", "csit_middle/0", "csit_middle/1"]
    for build in (7, 8):
        for number, tree in enumerate(trees, 1):
            raw.add(build, job=job, tree=tree, result=mrr(build * 10 + number))
        folder = tmp_path / "raw" / job / str(build)
        (folder / "csit_early").symlink_to("csit_middle/0")
        shutil.copytree(folder / "csit_latest", folder / "csit_late")
        shutil.copytree(folder / "csit_middle/1", folder / "csit_mid")
    assert not raw.ingest(lake).results["trending"].any()
    rows = Lake(lake).measurements(metric="mrr").fillna({"repeat": -1}).sort_values("value")
    places = [("earliest", -1), ("latest", -1), ("middle", 0), ("middle", 1)]
    expected = [[job, str(build), *place, build * 10 + n] for build in (7, 8) for n, place in enumerate(places, 1)]
    assert rows[["job", "build", "side", "repeat", "value"]].to_numpy().tolist() == expected


def test_readers_on_disk_see_runs_that_came_without_an_ingest(benchlake, tmp_path, lake):
    rows = list(enumerate([*VALUES[:7], 100]))
    ingest(lake, write_csv(tmp_path / "h.csv", "build,value", rows[:-1]))
    clone = shutil.copytree(lake, tmp_path / "clone")
    public = Lake(clone)
    follower = SnapshotFollower(LakeStore(str(clone)), interval=3600)
    assert len(public.measurements()) == len(follower.current().runs()) == 7
    ingest(lake, write_csv(tmp_path / "h.csv", "build,value", rows))
    shutil.copytree(lake, clone, dirs_exist_ok=True, ignore=shutil.ignore_patterns("snapshot"))
    assert len(public.measurements()) == len(follower.current().runs()) == 8
    assert benchlake("check", "--lake", clone).returncode == 3
    (clone / "results/job=benchmarks/7.parquet").unlink()
    assert len(public.measurements()) == 7


def test_readers_wait_for_a_running_ingest_to_publish(tmp_path, lake):
    ingest(lake, write_csv(tmp_path / "h.csv", "build,value", [(1, 10), (2, 10)]))
    with writing(LakeStore(str(lake))):
        (lake / "results/job=benchmarks/2.parquet").unlink()
        assert len(exported(lake)) == 2
    assert len(exported(lake)) == 1
