"""Which build, and which of its trees, is judged."""

from dataclasses import replace

import polars as pl
import pytest

from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.workflows.gate.check import CheckRequest, check_build
from benchlake.etl.workflows.gate.choice import choose_run
from benchlake.models.errors import UsageError
from benchlake.models.selection import Selection
from benchlake.models.settings import Settings
from tests.etl.workflows.gate.lakes import entry
from tests.raw_files import PER_PATCH, RawFiles, mrr


@pytest.mark.parametrize(("later", "build"), [("10d", "1"), ("100y", "3")])
def test_the_newest_build_was_measured_last_but_not_in_the_future(project, later, build):
    snapshot = project.add(entry(), times=3).store()
    time = pl.col("start_time")
    runs = snapshot.runs.with_columns(pl.when(build="1").then(time.dt.offset_by(later)).otherwise(time))
    assert choose_run(replace(snapshot, runs=runs), Selection())["build"] == build


def test_the_branch_chooses_among_builds(project):
    snapshot = project.add(entry()).add(entry(build="feature-1"), branch="feature").store()

    def chosen(ci_branch=None, **where):
        run = choose_run(snapshot, Selection.parse({"build": "1,feature-1", **where}.items()), ci_branch)
        return run and run["build"]

    assert [chosen("feature"), chosen("main"), chosen("feature", branch="master")] == ["feature-1", "1", "1"]
    assert [chosen("main", build="feature-1"), chosen(build="feature-1", branch="main")] == ["feature-1", None]
    with pytest.raises(UsageError, match="--branch"):
        chosen("other")


def test_a_bisect_build_is_its_latest_tree_against_its_earliest(tmp_path):
    raw = RawFiles(tmp_path / "raw")
    for repeat, value in enumerate([1e6, 1.001e6, 0.9e6, 0.901e6, 0.5e6, 2e6]):
        raw.add(1, job=PER_PATCH, tree=f"csit_current/{repeat}", result=mrr(value))
    snapshot = raw.ingest(tmp_path / "lake")
    side = (pl.col("repeat") // 2).replace_strict({0: "earliest", 1: "latest", 2: "middle"}).cast(pl.Categorical)
    snapshot = replace(snapshot, results=snapshot.results.with_columns(side=side))
    judged = check_build(LakeStore(str(tmp_path / "lake")), snapshot, Settings(), CheckRequest())
    assert judged.series.select("verdict", "ref_mean", "cmp_mean").rows() == [("worse", 1.0005e6, 0.9005e6)]
