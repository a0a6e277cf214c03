"""`verify --reparse` on sources as earlier versions stored them."""

import json
from datetime import UTC, datetime

import polars as pl

from benchlake.etl.ingest.runs.rows import IncomingResult, NewRows
from benchlake.etl.lake.layout import RunId
from benchlake.etl.lake.result_ids import result_id
from benchlake.etl.lake.schemas import HISTOGRAMS
from benchlake.etl.workflows.maintenance.reparse import reparse
from benchlake.models.records import Dimensions, Result

RUN = RunId("job", "1")
TIME = datetime(2026, 1, 1, tzinfo=UTC)


def reparsed(test_id, source):
    result = Result(test_id, TIME, True, Dimensions(test_id), source, commit_time=TIME, pull_request="7")
    place = ("default", None, None)
    stored = NewRows(RUN, [IncomingResult(result_id(result, place, 1), "out", place, result)]).results()
    once, refused = reparse(RUN, stored, pl.DataFrame(schema=HISTOGRAMS), ())
    assert refused == []
    assert reparse(RUN, once, pl.DataFrame(schema=HISTOGRAMS), ())[0].equals(once)
    assert set(once.select("commit_time", "pull_request").rows()) == {(TIME, "7")}
    return [
        (name, passed, [each["value"] for each in own])
        for name, passed, own in once.select("test_id", "passed", "measurements").rows()
    ]


def test_a_go_benchmark_that_panicked_now_fails():
    assert reparsed("m.BenchmarkA-2", "pkg: m\nBenchmarkA-2 0\t  NaN ns/op") == [("m.BenchmarkA-2", False, [])]


def test_namesakes_that_were_averaged_are_parted():
    rows = [{"name": "a", "family_index": at, "real_time": time, "time_unit": "s"} for at, time in enumerate((3, 900))]
    assert reparsed("a", json.dumps({"context": {}, "benchmarks": rows})) == [("a", True, [3]), ("a #2", True, [900])]
