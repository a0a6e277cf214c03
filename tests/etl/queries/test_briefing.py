"""Failures, jobs and the briefing, on one small lab."""

from datetime import timedelta

import pytest

from benchlake.etl.analysis.loading import load_snapshot
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.queries.briefing import briefing
from benchlake.etl.queries.lab.failures import failure_groups, select_failures
from benchlake.etl.queries.lab.jobs import jobs
from benchlake.etl.testbed.simulator import story
from benchlake.etl.triage.retirements import RETIREMENTS, set_retired
from benchlake.etl.triage.triaged_alerts import load_triaged_alerts
from benchlake.models.errors import UsageError
from benchlake.models.selection import Selection
from tests.raw_files import DAILY, DAY_ZERO, RawFiles, id_of

HISTORIES = {
    "fine": "......",
    "new": ".....F",
    "persistent": "...FFF",
    "flaky": ".F.F..",
    "fixed": "..FF..",
    "gone": "....  ",
    "once": "  .   ",
}
RELEASE = "csit-vpp-perf-report-iterative-2606-3n-icx"
ALL = Selection()


def day(number):
    return DAY_ZERO + timedelta(days=number)


@pytest.fixture(scope="module")
def snapshot(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    raw = RawFiles(folder / "raw")
    for host, (name, history) in enumerate(HISTORIES.items()):
        for build, mark in enumerate(history, 1):
            if mark != " ":
                raw.add(build, name, passed=mark == ".", message=f"No answer from 10.0.0.{host}" * (mark == "F"))
    for build, name in enumerate(["a", "b"], 1):
        raw.add(build, name, job=RELEASE)
    return raw.ingest(folder / "lake")


def states(snapshot, *pairs, **times):
    found = select_failures(snapshot, Selection.parse(pairs, **times))
    names = {id_of(name): name for name in HISTORIES}
    return {names[row[0]]: row[1:] for row in found.select("test_id", "state", "since_build", "failed").rows()}


def test_each_test_has_its_state_and_since_when(snapshot):
    assert states(snapshot) == {
        "new": ("new", "6", 1),
        "persistent": ("persistent", "4", 3),
        "flaky": ("flaky", "2", 2),
        "fixed": ("fixed", "5", 2),
        "gone": ("not_run", "5", 0),
    }


def test_filters(snapshot):
    assert states(snapshot, ("test_id", id_of("gone"))) == {"gone": ("not_run", "5", 0)}
    assert states(snapshot, ("build", "3")) == {"fixed": ("new", "3", 1)}
    assert set(states(snapshot, since=day(5).isoformat())) == {"new", "persistent", "gone"}
    assert states(snapshot, ("testbed", "none")) == {}


def test_one_fault_is_one_row(snapshot):
    first, _ = failure_groups(select_failures(snapshot, ALL)).to_dicts()
    assert (first["pattern"], first["tests"], first["failing"]) == ("No answer from <address>", 4, 2)


def test_a_job_is_late_until_retired_and_back_when_it_reports(tmp_path):
    raw, lake = RawFiles(tmp_path / "raw"), LakeStore(str(tmp_path / "lake"))
    raw.add(4)
    raw.add(4, job=RELEASE)
    snapshot = raw.ingest(tmp_path / "lake")

    def late(when):
        return jobs(snapshot, ALL, day(when), RETIREMENTS.read(lake)).filter("late")["job"].to_list()

    assert (late(5), late(90)) == ([], [DAILY])
    for retired, expected in [(True, []), (False, [DAILY]), (True, [])]:
        set_retired(lake, snapshot, DAILY, retired, "tester")
        assert late(90) == expected
    raw.add(5)
    snapshot = raw.ingest(tmp_path / "lake")
    assert late(90) == [DAILY]
    with pytest.raises(UsageError, match="no job is named"):
        set_retired(lake, snapshot, "other", True, "tester")


def test_a_lake_that_ended_says_so_once(snapshot, tmp_path):
    triaged = load_triaged_alerts(LakeStore(str(tmp_path)), snapshot)
    soon, later = (briefing(snapshot, triaged, ALL, day(when)) for when in (9, 90))
    assert (soon.ended, len(soon.late_jobs)) == (None, 1)
    assert (later.ended, len(later.late_jobs)) == (day(6), 0)


def test_an_empty_lake(tmp_path):
    (tmp_path / "raw").mkdir()
    snapshot = RawFiles(tmp_path / "raw").ingest(tmp_path / "lake")
    brief = briefing(snapshot, load_triaged_alerts(LakeStore(str(tmp_path / "lake")), snapshot), ALL, day(0))
    assert (brief.newest, len(brief.failures), len(brief.jobs)) == (None, 0, 0)


def test_the_demo_story_is_told(demo_lake):
    lake = LakeStore(str(demo_lake))
    snapshot = load_snapshot(lake)
    brief = briefing(
        snapshot, load_triaged_alerts(lake, snapshot), ALL, snapshot.runs["start_time"].max() + timedelta(hours=3)
    )
    assert story.REGRESSION.node in brief.regressions["suspect"]
    assert story.LAST_NIGHT_DROP.node in brief.unconfirmed["suspect"]
    assert {"persistent", "not_run"} <= set(brief.failures["state"])
    assert brief.late_jobs["job"].to_list() == [story.SILENT_JOB]
