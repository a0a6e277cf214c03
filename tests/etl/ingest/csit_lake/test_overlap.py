"""Where CSIT's lake and the raw files overlap, no result is there twice."""

from datetime import date, timedelta

import pytest

from benchlake.etl.ingest.csit_lake.exporting import export_csit
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.storage import open_storage
from benchlake.etl.workers.executors import Executor
from tests.etl.ingest.csit_lake.test_round_trip import (
    content,
    document,
    flat,
    imported,
    write_csit,
    write_raw,
    write_stats,
)
from tests.raw_files import RawFiles, ingest

ETL_DAY = date(2026, 1, 10)


@pytest.mark.parametrize(("days_later", "results", "waiting"), [(0, 1, 1), (1, 1, 1), (2, 2, 0)])
def test_the_newest_runs_wait_until_the_etl_has_missed_a_night(tmp_path, days_later, results, waiting):
    raw = RawFiles(tmp_path / "raw")
    raw.add(build=2)
    raw.add(build=9)
    raw.ingest(tmp_path / "lake")
    write_csit(tmp_path / "csit", flat([document()]), day=ETL_DAY.day)
    lake, target = LakeStore(str(tmp_path / "lake")), open_storage(str(tmp_path / "csit"))
    done = export_csit(lake, target, Executor(), today=ETL_DAY + timedelta(days_later))
    assert (done.results, done.waiting) == (results, waiting)


@pytest.mark.parametrize("raw_first", [True, False])
def test_a_raw_file_on_a_testbed_of_its_own_beats_its_imported_row(tmp_path, raw_first):
    write_raw(tmp_path / "raw", [document()])
    write_csit(tmp_path / "csit", flat([document()]))
    write_stats(tmp_path / "csit")
    if not raw_first:
        imported(tmp_path / "both", tmp_path / "csit")
    for lake in ("both", "raw only"):
        ingest(tmp_path / lake, tmp_path / "raw", testbed="rack-1")
    imported(tmp_path / "both", tmp_path / "csit")
    assert content(tmp_path / "both") == content(tmp_path / "raw only")
