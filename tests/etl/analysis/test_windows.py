"""A long history is analysed a window at a time, and gives what one analysis of all of it would."""

import os
import random
import shutil
from datetime import UTC, datetime

import numpy as np
import pytest

from benchlake.etl.analysis import changes, detecting
from benchlake.etl.analysis.build import build_snapshot
from benchlake.etl.analysis.facts import facts_except
from benchlake.etl.analysis.loading import load_snapshot
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import RunId
from benchlake.etl.snapshot.files import SnapshotFiles
from benchlake.etl.snapshot.store import read_pointer
from benchlake.etl.workers.executors import Executor
from benchlake.etl.workflows.maintenance.repair import VerifyOptions
from benchlake.etl.workflows.maintenance.verify import verify
from benchlake.etl.workflows.maintenance.withdrawal import set_withdrawn
from benchlake.models.extent import RECENT
from benchlake.models.metrics import COUNTER_PREFIX
from benchlake.models.settings import Settings
from tests.interruptions import before_steps, killed_at
from tests.long_histories import (
    DAYS,
    ERA_DAYS,
    SUITES,
    Step,
    alert_days,
    findings_of,
    ingest,
    results_of,
    use_short_eras,
    whole,
    write_days,
)
from tests.plain_files import write

SEAM = 3 * ERA_DAYS


@pytest.fixture(autouse=True)
def _short_eras(monkeypatch):
    use_short_eras(monkeypatch)


@pytest.fixture
def lake(tmp_path):
    return tmp_path / "lake"


def pointer_of(lake):
    return read_pointer(LakeStore(str(lake))).pointer


def test_a_step_at_or_beside_a_seam_is_one_alert(lake, tmp_path):
    days = {"parse": (2 * ERA_DAYS - 4, SEAM, 4 * ERA_DAYS + 2), "render": (2 * ERA_DAYS + 1, SEAM - 1 + ERA_DAYS)}
    steps = [Step(suite, day, 1.2) for suite, own in days.items() for day in own] + [Step("store", SEAM - 3, 0.8)]
    ingest(lake, write_days(tmp_path / "all.json", range(DAYS), steps))
    snapshot = whole(lake)
    assert len(pointer_of(lake).windows) == 4
    planted = [(step.day, "regression" if step.factor > 1 else "progression", 3) for step in steps]
    assert alert_days(snapshot) == sorted(planted)
    assert len(snapshot.changes.filter("confirmed")) == 3 * len(steps)
    assert snapshot.alerts["id"].is_unique().all()
    # The levels cover every point once, and agree with those of one analysis.
    starts, counts = (snapshot.levels[name].to_numpy() for name in ("start", "count"))
    assert (starts + counts).tolist() == [*starts[1:], len(snapshot.points)]
    single = build_snapshot(LakeStore(str(lake)), [facts_except(snapshot, [])], Settings()).snapshot.levels
    expected = np.repeat(single["level"].to_numpy(), single["count"].to_numpy())
    assert np.repeat(snapshot.levels["level"].to_numpy(), counts) == pytest.approx(expected, rel=0.01)


def test_weekly_tests_that_show_a_step_only_roughly_join_its_alert_before_the_seam(lake, tmp_path):
    seed = 1
    daily, weekly = ([f"{name}{number}" for number in range(15)] for name in ("daily", "weekly"))
    steps = [Step(suite, SEAM - 3, 1.08) for suite in daily + weekly]
    noise = random.Random(seed)
    results = [each for day in range(DAYS) for each in results_of(day, steps, seed, daily)]
    results += [
        each | {"value": each["value"] * noise.gauss(1, 0.02)}
        for day in range(2, DAYS, 7)
        for each in results_of(day, steps, seed, weekly)
    ]
    ingest(lake, write(tmp_path / "all.json", *results, job="nightly"))
    assert [day for day, _, _ in alert_days(whole(lake))] == [SEAM - 3]


def test_a_level_goes_on_across_seams(lake, tmp_path):
    ingest(lake, write_days(tmp_path / "all.json", range(DAYS)))
    assert whole(lake).levels["count"].to_list() == [DAYS] * 9


def test_tests_that_seldom_run_or_pause_are_judged_by_their_older_runs(lake, tmp_path):
    nightly = write_days(tmp_path / "nightly.json", range(0, DAYS, 2), suites=["parse"])
    steps = [Step("render", 100, 1.5), Step("store", 140, 1.5)]
    paused = write_days(tmp_path / "paused.json", [*range(20), *range(190, DAYS)], steps, job="a", suites=["render"])
    seldom = write_days(tmp_path / "seldom.json", range(0, DAYS, 14), steps, job="b", suites=["store"])
    ingest(lake, nightly, paused, seldom)
    expected = [(140, "regression", 3), (190, "regression", 3)]
    assert alert_days(whole(lake)) == alert_days(load_snapshot(LakeStore(str(lake)), extent=RECENT)) == expected


def test_a_drift_through_several_windows_is_one_alert_of_its_whole_size(lake, tmp_path):
    steps = [Step("parse", day, 1.001) for day in range(40, 190)]
    ingest(lake, write_days(tmp_path / "all.json", range(DAYS), steps))
    ((drift, percent),) = whole(lake).alerts.filter("confirmed").select("drift", "change_percent").rows()
    assert (drift, percent) == (True, pytest.approx(100 * (1.001**150 - 1), abs=2))


@pytest.mark.parametrize("resumed", [3 * ERA_DAYS + 20, 4 * ERA_DAYS + 20, 5 * ERA_DAYS + 5])
def test_a_step_takes_neither_a_drift_nor_a_later_change_after_a_pause(lake, tmp_path, resumed):
    steps = [Step("parse", 2 * ERA_DAYS + 20, 1.1), Step("render", 60, 1.4)]
    steps += [Step("store", day, 1.0015) for day in range(DAYS)]
    suites = [["parse", "store", *(["render"] if day < 30 or day >= resumed else [])] for day in range(DAYS)]
    results = [each for day in range(DAYS) for each in results_of(day, steps, suites=suites[day])]
    ingest(lake, write(tmp_path / "all.json", *results, job="nightly"))
    snapshot = whole(lake)
    assert alert_days(snapshot)[:2] == [(2 * ERA_DAYS + 20, "regression", 3), (resumed, "regression", 3)]
    assert snapshot.alerts.filter("confirmed")["drift"].to_list() == [False, False, True]
    assert snapshot.changes.filter("confirmed")["series_index"].to_list() == list(range(9))


def test_an_alert_is_undone_by_one_of_a_later_window(lake, tmp_path):
    ingest(lake, write_days(tmp_path / "all.json", range(DAYS), [Step("parse", 20, 1.25), Step("parse", 180, 0.8)]))
    first, second = whole(lake).alerts.filter("confirmed").rows(named=True)
    assert (first["undone_by"], second["undoes"]) == (second["id"], first["id"])


def test_a_night_reads_and_writes_only_the_recent_eras(lake, tmp_path, monkeypatch):
    ingest(lake, write_days(tmp_path / "old.json", range(DAYS - 1), [Step("parse", 50, 1.2)]))
    before = pointer_of(lake)
    read = set()
    reader = SnapshotFiles.read

    def noting(files, part, *tables, **options):
        read.add(part)
        return reader(files, part, *tables, **options)

    monkeypatch.setattr(SnapshotFiles, "read", noting)
    ingest(lake, write_days(tmp_path / "night.json", [DAYS - 1]))
    after = pointer_of(lake)
    assert set(before.parts) - set(after.parts) == {before.name, before.eras[-1].name, before.windows[-1].name}
    assert before.eras[-2].name in read
    assert read.isdisjoint(part.name for part in (*before.eras[:-3], *before.windows[:-2]))


def test_series_that_have_no_new_value_are_not_searched_again(lake, tmp_path, monkeypatch):
    monkeypatch.setattr(changes, "POINTS_OF_LARGE_JOB", 1)
    weekly = [
        each | {"metric": f"{COUNTER_PREFIX}misses", "unit": "count", "better": "lower"}
        for day in range(20)
        for each in results_of(day)
    ]
    ingest(lake, write(tmp_path / "weekly.json", *weekly, job="weekly"), write_days(tmp_path / "old.json", range(20)))
    searched = []
    detect = detecting.detect
    monkeypatch.setattr(detecting, "detect", lambda given: searched.append(len(given.values)) or detect(given))
    ingest(lake, write_days(tmp_path / "night.json", [20]))
    assert searched == [9 * 21]
    assert len(whole(lake).levels) == 18


def test_late_and_withdrawn_runs_correct_an_old_window_and_leave_the_last(lake, tmp_path):
    steps = [Step("parse", 45, 1.2), Step("render", 180, 1.2)]
    late = range(43, 48)
    ingest(lake, write_days(tmp_path / "most.json", [day for day in range(DAYS) if day not in late], steps))
    ids = whole(lake).alerts.filter("confirmed")["id"].to_list()
    last = pointer_of(lake).windows[-1]
    assert alert_days(whole(lake))[0][0] == 48
    ingest(lake, write_days(tmp_path / "late.json", late[-2:], steps))
    assert alert_days(whole(lake))[0][0] == 46
    set_withdrawn(LakeStore(str(lake)), Settings(), RunId("nightly", "46"), "a bad cable")
    assert alert_days(whole(lake))[0][0] == 47
    assert whole(lake).alerts.filter("confirmed")["id"].to_list() == ids
    assert pointer_of(lake).windows[-1] == last


def test_an_alert_keeps_its_id_while_windows_come_and_go(lake, tmp_path):
    steps = [Step("parse", SEAM - 2, 1.2), Step("render", SEAM + 1, 1.3)]
    seen = []
    for first, beyond in [(0, SEAM + 10), (SEAM + 10, 4 * ERA_DAYS + 1), (4 * ERA_DAYS + 1, DAYS)]:
        ingest(lake, write_days(tmp_path / f"{first}.json", range(first, beyond), steps))
        seen.append(whole(lake).alerts.filter("confirmed").select("id", "found").rows())
    assert len(seen[0]) == 2
    assert seen == [seen[0]] * 3


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 12))])
def test_any_batching_with_compaction_and_kills_gives_what_one_ingest_does(seed, tmp_path):
    chance = random.Random(seed)
    steps = [Step(chance.choice(SUITES), chance.randrange(10, DAYS - 10), chance.uniform(0.8, 1.3)) for _ in range(6)]
    cuts = sorted(chance.sample(range(1, DAYS), 3))
    batches = [range(first, beyond) for first, beyond in zip([0, *cuts], [*cuts, DAYS], strict=True)]
    files = [write_days(tmp_path / f"part-{days[0]}.json", days, steps, seed) for days in batches]
    ingest(tmp_path / "once", *files)
    lake = tmp_path / "batched"
    for number, file in enumerate(chance.sample(files, len(files))):
        # A trial on a copy tells how many writes there are, so that kills fall on loading, packing and publishing.
        trial = tmp_path / f"trial-{number}"
        if lake.exists():
            shutil.copytree(lake, trial, copy_function=os.link)
        with before_steps(lambda _: False, None) as counted:
            ingest(trial, file)
        with killed_at(chance.randrange(counted.count)) as killed:
            ingest(lake, file)
        assert killed.was_reached
        ingest(lake, file)
    assert len(list(lake.glob("results/*/*.parquet"))) < DAYS / 4
    expected = findings_of(whole(tmp_path / "once"))
    assert expected["alerts"]
    assert findings_of(whole(lake)) == expected
    assert verify(LakeStore(str(lake)), Settings(), Executor(), VerifyOptions(datetime.now(UTC))).status == "sound"
