"""Runs that are written in a batch are those that would be written one by one."""

import errno
import os
import shutil

import pytest

from benchlake.etl.analysis import facts
from benchlake.etl.ingest.standalone_files import storing
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import run_key
from tests.archive_files import write
from tests.lake_state import state_of
from tests.raw_files import ingest

RUNS = storing.FEWEST_NEW_RUNS + 2


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """A file, and the state of its lake when each run is written and read alone."""
    folder = tmp_path_factory.mktemp("history")
    results = [
        {"build": str(build), "time": f"2026-01-{build + 1:02}", "test": test, "unit": "ms", "samples": [build, 2]}
        for build in range(RUNS)
        for test in ("pack", "unpack")
    ]
    # One run fails and spells out a secret. In another, the same text is an ordinary name.
    failure = {"build": "failed", "time": "2026-02-01", "test": "pack", "passed": False}
    results += [failure | {"message": "API_TOKEN=k7Qz91xWm4Lp"}, results[0] | {"test": "k7Qz91xWm4Lp"}]
    path = write(folder / "history.json", {"benchlake": 1, "results": results})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(storing, "FEWEST_NEW_RUNS", 2 * RUNS)
        patch.setattr(facts, "_FEWEST_READ_TOGETHER", 2 * RUNS)
        assert ingest(folder / "lake", path).results == len(results)
    return path, state_of(folder / "lake")


def test_a_batch_gives_the_same_lake_and_snapshot(history, lake):
    path, expected = history
    report = ingest(lake, path)
    assert (report.runs, report.results) == (RUNS + 1, 2 * RUNS + 2)
    assert state_of(lake) == expected

    shutil.rmtree(lake / "snapshot")
    assert ingest(lake, path).results == 0
    assert state_of(lake) == expected


def test_one_damaged_run_does_not_hide_those_that_are_read_with_it(history, lake):
    shutil.copytree(history[0].with_name("lake") / "results", lake / "results")
    store = LakeStore(str(lake))
    (lake / run_key("results", min(store.revisions()))).write_bytes(b"PAR1")
    parts, (damaged,) = facts.read_fact_parts(store, sorted(store.revisions()))
    assert "0.parquet is damaged" in damaged
    assert sum(len(each.runs) for each in parts) == RUNS


@pytest.mark.parametrize("renames", [3, RUNS + 3])
def test_a_batch_that_stops_among_either_tables_files_is_finished_by_the_next_ingest(history, lake, renames):
    path, expected = history
    LakeStore(str(lake)).create()
    rename = os.replace
    left = iter(range(renames))

    def failing(source, target):
        if ".pending-files" in str(source) and next(left, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        rename(source, target)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "replace", failing)
        assert "No space left" in ingest(lake, path).errors[0]
    store = LakeStore(str(lake))
    assert store.revisions().keys() <= store.revisions("measurements").keys()
    assert ingest(lake, path).status == "ok"
    assert state_of(lake) == expected
