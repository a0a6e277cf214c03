"""Which results of a build are judged, and against which."""

from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl

from benchlake.etl.analysis.machines import cpu_models
from benchlake.etl.snapshot.matching import result_mask
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.workflows.gate.choice import BUILD_KEYS
from benchlake.models.arrays import Mask
from benchlake.models.csit.jobs import TRENDING_STREAM, parse_job
from benchlake.models.history.streams import stream_of
from benchlake.models.selection import Selection

ReferenceKind = Literal["parent", "trend"]
TEST = ["testbed", "test_id"]
"""The columns that name one test on all sides. The stream is not among them, since each side may have its own."""
HISTORY_RUNS = 60
"""The most runs of a test that its trend is fitted to, so that a long history does not slow the check."""
# The trees of per-patch and bisect builds. A bisect build's `middle` is on neither side.
_REF_SIDES = ("parent", "earliest")
_CMP_SIDES = ("current", "latest")


class BuildSides(NamedTuple):
    """A build and what it is compared with. Each table holds rows of `snapshot.results`, oldest first."""

    cmp: pl.DataFrame
    """The results that are judged."""
    ref: pl.DataFrame
    """The parent side or the previous build: what should still run and pass."""
    history: pl.DataFrame
    """The main trend of the same tests, before the build."""
    other_cpu: pl.DataFrame
    """For tests without a history on the build's CPU model, the main trend on other models."""
    against: ReferenceKind
    label: str
    """What the summary calls the reference, such as `the trend` or `build 41`."""
    other_jobs: tuple[str, ...] = ()
    """If the job has no trend, the jobs whose trends have its tests. The last one's is used."""
    absent_testbeds: tuple[str, ...] = ()
    """Those that the job's previous build ran on beside this build's, and this one did not."""

    @property
    def is_branch(self) -> bool:
        """Whether the build is judged against a main branch that it is not on, and may have left at any point."""
        has_own_parent = self.against == "parent" and self.cmp["side"].is_not_null().any()
        return not (has_own_parent or self.cmp["trending"].any())


def choose_sides(
    snapshot: Snapshot, run: dict[str, Any], selection: Selection, against: ReferenceKind | None
) -> BuildSides:
    """Find the selected results of `run`, a row of `snapshot.runs`, and those to compare them with.

    By default, a build that measured several trees is judged against its parent, and any other against its trend.
    """
    is_selected = result_mask(snapshot, selection.without(*BUILD_KEYS))
    run_index = snapshot.results["run_index"].to_numpy()
    own = snapshot.results[np.flatnonzero(is_selected & (run_index == run["run_index"]))]
    cmp = own.filter(pl.col("side").is_in(_CMP_SIDES).fill_null(True))
    earlier = _on_same_testbeds(snapshot, is_selected & (run_index < run["run_index"]), own)
    trend, other_jobs = _main_trend(earlier, run["job"], own)
    has_trees = own["side"].is_not_null().any()
    against = against or ("parent" if has_trees else "trend")
    absent: tuple[str, ...] = ()
    if has_trees and against == "parent":
        ref = own.filter(pl.col("side").is_in(_REF_SIDES))
        label = "its parent" if own["side"].is_in(["parent", "current"]).any() else "its earliest tree"
    else:
        ref = _previous_build(earlier, trend, run["job"], against)
        label = _reference_label(ref, against, other_jobs)
        if len(ref) and not other_jobs:
            # `ref` has only this build's testbeds, so the previous build's others are looked up.
            testbeds = snapshot.results["testbed"].filter(is_selected & (run_index == ref["run_index"][0]))
            absent = tuple(sorted(set(testbeds.unique()) - set(ref["testbed"].unique())))
    history, other_cpu = _histories(trend, cmp, ref, against)
    return BuildSides(cmp, ref, history, other_cpu, against, label, other_jobs, absent)


def _on_same_testbeds(snapshot: Snapshot, is_wanted: Mask, own: pl.DataFrame) -> pl.DataFrame:
    """The wanted results on the testbeds of `own`, or on all testbeds if `own` is empty."""
    if len(own):
        is_own_testbed = snapshot.tests["testbed"].is_in(own["testbed"].unique().implode()).fill_null(False)
        is_wanted = is_wanted & is_own_testbed.to_numpy()[snapshot.results["test_index"].to_numpy()]
    return snapshot.results.filter(is_wanted)


def _histories(
    trend: pl.DataFrame, cmp: pl.DataFrame, ref: pl.DataFrame, against: ReferenceKind
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The tables `history` and `other_cpu` of `BuildSides`."""
    history = on_same_cpu(trend, cmp).join(pl.concat([cmp, ref]), TEST, "semi", maintain_order="left")
    other_cpu = trend.join(cmp, TEST, "semi", maintain_order="left") if against == "trend" else trend.clear()
    other_cpu = other_cpu.join(history, TEST, "anti", maintain_order="left")
    is_recent = pl.col("result_index").rank(descending=True).over(TEST) <= HISTORY_RUNS
    return history.filter(is_recent), other_cpu.filter(is_recent)


def on_same_cpu(others: pl.DataFrame, own: pl.DataFrame) -> pl.DataFrame:
    """The results of `others` that may have run on a CPU model that `own` has on their testbed.

    Another model's values say nothing about the code. An unknown model on either side counts as the same.
    """
    wanted = own.select("testbed", cpu_models(own["environment"])).drop_nulls().unique()
    if wanted.is_empty():
        return others
    models = cpu_models(others["environment"])
    is_same = pl.struct("testbed", models).is_in(wanted.to_struct().implode())
    is_unknown = models.is_null() | ~pl.col("testbed").is_in(wanted["testbed"].implode())
    return others.filter(is_same | is_unknown)


def _main_trend(earlier: pl.DataFrame, job: str, own: pl.DataFrame) -> tuple[pl.DataFrame, tuple[str, ...]]:
    """The results of the job's own trend, or else of the newest trend that has its tests; and `other_jobs`."""
    trending = earlier.filter("trending")
    is_on_main = own["trending"].any()
    # CSIT's per-patch and release jobs have no trend of their own, and use the one that its scheduled jobs share.
    name = TRENDING_STREAM if parse_job(job).kind and not is_on_main else stream_of(job, None, None).name
    found = trending.filter(pl.col("stream") == name)
    if len(found) or is_on_main:
        return found, ()
    related = trending.join(own, TEST, "semi", maintain_order="left")
    if related.is_empty():
        return found, ()
    # Each job stands at the place of its newest result.
    jobs = related["job"].reverse().unique(maintain_order=True).reverse()
    return trending.filter(pl.col("stream") == related["stream"][-1]), tuple(jobs)


def _previous_build(earlier: pl.DataFrame, trend: pl.DataFrame, job: str, against: ReferenceKind) -> pl.DataFrame:
    """The results of the job's newest build on its main branch.

    A job without one gets its newest build on any branch if it is judged against a parent, and otherwise the newest
    build of the trend.
    """
    is_own = pl.col("job") == job
    if len(found := trend.filter(is_own)):
        return _newest_build(found)
    own = earlier.filter(is_own)
    if against == "parent":
        return _newest_build(own)
    # CSIT's verify jobs run whichever tests a patch asks for. Other jobs may always run the same part of the trend's.
    if parse_job(job).kind:
        return found
    return _newest_build(trend).join(own, TEST, "semi") if len(own) else _newest_build(trend)


def _reference_label(ref: pl.DataFrame, against: ReferenceKind, other_jobs: tuple[str, ...]) -> str:
    if against == "trend":
        return f"the trend of {other_jobs[-1]}" if other_jobs else "the trend"
    return f"build {ref['build'][0]}" if len(ref) else "the previous build"


def _newest_build(results: pl.DataFrame) -> pl.DataFrame:
    return results.filter(pl.col("run_index") == pl.col("run_index").max())
