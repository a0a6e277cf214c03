"""Files outside the key layout: how their runs are named, and what a second ingest does."""

import json
import os
from datetime import UTC, datetime

import pytest

from benchlake.etl.analysis.loading import load_snapshot
from benchlake.etl.ingest.context.ci import CiBuild
from benchlake.etl.ingest.context.labels import Labels
from benchlake.etl.ingest.context.options import IngestOptions
from benchlake.etl.ingest.in_memory import add_document
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import RunId
from benchlake.etl.queries.facets import facets
from benchlake.etl.queries.releases.versions import releases
from benchlake.etl.workflows.gate.candidate import check_candidate
from benchlake.etl.workflows.gate.check import CheckRequest
from benchlake.etl.workflows.gate.files import check_files
from benchlake.etl.workflows.maintenance.reparse import reparse
from benchlake.models.errors import UnreadableFileError
from benchlake.models.selection import Selection
from benchlake.models.settings import Settings
from tests.plain_files import days, entry, stored, write
from tests.raw_files import DAILY, RawFiles, ingest

CI = CiBuild("ci-job", "7", "c0ffee1", "main", "https://example.org/a/b")


def test_ci_names_standalone_files_only(tmp_path, lake):
    RawFiles(tmp_path / "raw").add(3)
    ingest(lake, str(tmp_path / "raw"), write(tmp_path / "tests/a.json", hosts=["runner-91"]), ci=CI)
    found = {job: rest for job, *rest in stored(lake, "job", "build", "testbed", "commit")}
    assert found["ci-job"] == ["7", "default", "c0ffee1"]
    assert found[DAILY][0] == "3"
    assert found[DAILY][2] != "c0ffee1"


def test_options_supply_only_what_is_lacking_and_survive_a_reparse(tmp_path, lake):
    time = datetime(2026, 5, 1, tzinfo=UTC)
    labels = Labels(version="2", commit="abc", branch="fix", release="1.0", time=time)
    ingest(lake, write(tmp_path / "a.json", version="1"), job="j", build="1", labels=labels)
    columns = ("dut_version", "commit", "branch", "release", "start_time")
    assert stored(lake, *columns) == [("1", "abc", "fix", "1.0", time)]
    opened, run = LakeStore(str(lake)), RunId("j", "1")
    again, refused = reparse(run, opened.read_run(run).results, opened.read_rows("histograms", run), ())
    assert (again.select(columns).rows(), refused) == (stored(lake, *columns), [])
    assert releases(load_snapshot(opened)) == ["1.0"]


@pytest.mark.parametrize("options", [{"labels": Labels(branch="fix")}, {"ci": CI._replace(branch="pull/4")}])
def test_a_branch_stays_out_of_the_trend_though_its_file_says_main(tmp_path, lake, options):
    ingest(lake, write(tmp_path / "a.json", branch="main"), **options)
    assert stored(lake, "trending") == [(False,)]


@pytest.mark.parametrize("named", [True, False])
def test_a_history_is_many_runs_and_only_new_ones_are_written(tmp_path, lake, named):
    entries = [each | ({"build": at} if named else {}) for at, each in enumerate(days(4), 1)]
    assert ingest(lake, write(tmp_path / "h.json", *entries[:3]), build="9", ci=CI).runs == 3
    before = LakeStore(str(lake)).revisions()
    assert ingest(lake, write(tmp_path / "h.json", *entries), build="9", ci=CI).runs == 1
    assert before.items() < LakeStore(str(lake)).revisions().items()
    assert stored(lake, "commit") == [(None,)] * 4


def test_branches_of_a_history_may_share_build_numbers(tmp_path, lake):
    ingest(lake, write(tmp_path / "h.json", entry(branch="main"), entry(branch="fix"), build=1))
    assert sorted(stored(lake, "build", "trending")) == [("1", True), ("fix-1", False)]


def test_a_file_without_build_or_time_is_one_run_for_each_content(tmp_path, lake):
    ingest(lake, path := write(tmp_path / "a.json"))
    os.utime(path, (2e9, 2e9))
    assert ingest(lake, path).files == 0
    ingest(lake, write(tmp_path / "a.json", entry(11)))
    assert len(LakeStore(str(lake)).revisions()) == 2


def test_unrelated_files_are_rejected_only_by_name(tmp_path, lake):
    write(tmp_path / "out/deep/a.json")
    (tmp_path / "out/package.json").write_text('{"name": "x"}')
    (tmp_path / "out/notes.txt").write_text("hello")
    logs = RawFiles(tmp_path / "out/logs")
    logs.add(1)
    for build in (1, 2):
        logs.put(f"{DAILY}/{build}/half.json", b'{"a": ')
    report = ingest(lake, str(tmp_path / "out"))
    assert (report.status, report.results) == ("ok", 2)
    assert [ingest(lake, str(tmp_path / "out/package.json")).status for _ in range(2)] == ["rejected", "ok"]


def test_an_empty_file_is_a_rejected_run(tmp_path, lake):
    (tmp_path / "a.json").touch()
    assert ingest(lake, str(tmp_path / "a.json"), ci=CI).status == "rejected"
    assert list(LakeStore(str(lake)).revisions()) == [("ci-job", "7")]


def test_each_release_of_one_job_offers_its_tests(tmp_path, lake):
    entries = [entry(test=test, build=release, release=release) for release in ("1.9", "1.10") for test in "ab"]
    ingest(lake, write(tmp_path / "h.json", *entries))
    menus = facets(load_snapshot(LakeStore(str(lake))), Selection((("release", "1.10"),)))
    assert menus["test"] == [("a", 1), ("b", 1)]
    assert menus["release"] == [("1.9", 2), ("1.10", 2)]


def test_a_document_is_added_whole_or_not_at_all(lake):
    data = json.dumps({"benchlake": 1, "results": days(2)}).encode()
    assert [add_document(LakeStore(str(lake)), data, Settings()) for _ in range(2)] == [2, 0]
    with pytest.raises(UnreadableFileError):
        add_document(LakeStore(str(lake)), data[:-3], Settings())


@pytest.mark.parametrize(("value", "status"), [(10.02, "pass"), (13, "regression")])
def test_files_are_checked_without_writing(tmp_path, lake, value, status):
    ingest(lake, write(tmp_path / "h.json", *days(8)))
    before = LakeStore(str(lake)).storage.walk()
    new = write(tmp_path / "new/a.json", entry(None, samples=[value, value + 0.01]), time="2020-01-01T00:00:00Z")
    assert check_candidate(new, Settings(lake=str(lake)), IngestOptions(), CheckRequest()).status == status
    assert LakeStore(str(lake)).storage.walk() == before
    (tmp_path / "new/package.json").write_text("{}")
    old = write(tmp_path / "old.json", entry(None, samples=[10, 10.03, 10.01]))
    assert check_files(old, str(tmp_path / "new"), Settings(), CheckRequest()).status == status


def test_a_testbed_from_outside_does_not_join_those_of_a_file(tmp_path, lake):
    file = write(tmp_path / "a.json", entry(1, testbed="x"), entry(2, testbed="y"))
    (problem,) = ingest(lake, file, testbed="z").rejected_files
    assert "2 results of 'parse' on the testbed 'z'" in problem.cause
