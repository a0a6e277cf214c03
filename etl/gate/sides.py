"""Which results are judged, and against which."""

from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl

from etl.queries.matching import conditions
from etl.queries.measurements import result_mask
from etl.queries.selection import Selection
from etl.snapshot.machines import cpu_models
from etl.snapshot.tables import Snapshot
from models.errors import UsageError
from models.job_names import parse_job, stream_of

Against = Literal["parent", "trend"]
TEST = ["testbed", "test_id"]
HISTORY_RUNS = 60
_BUILD_KEYS = ("job", "build", "kind", "release", "branch", "commit", "host", "dut_version", "stream", "side")
"""Filters that choose the build. The others choose tests, on both sides."""


class Sides(NamedTuple):
    """Each is rows of `snapshot.results`, oldest first."""

    cmp: pl.DataFrame
    ref: pl.DataFrame
    """The parent side or the previous build: what should still run and pass."""
    history: pl.DataFrame
    """The main trend of the same tests, before the build."""
    against: Against
    label: str


def choose_run(snapshot: Snapshot, selection: Selection) -> dict[str, Any] | None:
    """The newest selected run. One without results counts: an older build must not pass in its place."""
    runs = snapshot.runs.filter(pl.col("withdrawn").is_null())
    for key in ("job", "build"):
        if texts := selection.values(key):
            is_named = pl.col(key).is_in(texts)
            runs = runs.filter(pl.any_horizontal(is_named, *conditions(snapshot, selection, [key])))
    if not selection.values("build") and selection.without("job").filters:
        runs = _with_results(snapshot, selection, runs)
    elif selection.values("build") and len(runs) > 1:
        runs = _with_results(snapshot, selection, runs)
        if len(runs) > 1:
            jobs = ", ".join(runs["job"].head(5))
            raise UsageError(f"{len(runs)} runs have that build ({jobs}); choose one with --job")
    return runs.sort("run_index").row(-1, named=True) if len(runs) else None


def _with_results(snapshot: Snapshot, selection: Selection, runs: pl.DataFrame) -> pl.DataFrame:
    return runs.join(snapshot.results.select("run_index").filter(result_mask(snapshot, selection)), "run_index", "semi")


def choose_sides(snapshot: Snapshot, run: dict[str, Any], selection: Selection, against: Against | None) -> Sides:
    is_chosen = result_mask(snapshot, selection.without(*_BUILD_KEYS))
    run_index = snapshot.results["run_index"].to_numpy()
    own = snapshot.results[np.flatnonzero(is_chosen & (run_index == run["run_index"]))]
    is_parent = pl.col("side").eq_missing("parent")
    cmp, parent = own.filter(~is_parent), own.filter(is_parent)
    is_earlier = is_chosen & (run_index < run["run_index"])
    if len(own):
        is_near = snapshot.tests["testbed"].is_in(own["testbed"].unique().implode()).fill_null(False).to_numpy()
        is_earlier &= is_near[snapshot.results["test_index"].to_numpy()]
    earlier = snapshot.results.filter(is_earlier)
    trend = _main_trend(earlier, run["job"], own)
    is_per_patch = own["side"].is_not_null().any()
    against = against or ("parent" if is_per_patch else "trend")
    if is_per_patch and against == "parent":
        ref, label = parent, "its parent"
    else:
        ref = _newest_build(trend.filter(pl.col("job") == run["job"]))
        if against == "parent" and ref.is_empty():
            ref = _newest_build(earlier.filter(pl.col("job") == run["job"]))
        label = "the trend" if against == "trend" else f"build {ref['build'][0]}" if len(ref) else "the previous build"
    history = on_same_cpu(trend, cmp).join(pl.concat([cmp, ref]), TEST, "semi", maintain_order="left")
    is_recent = pl.col("result_index").rank(descending=True).over(TEST) <= HISTORY_RUNS
    return Sides(cmp, ref, history.filter(is_recent), against, label)


def on_same_cpu(others: pl.DataFrame, own: pl.DataFrame) -> pl.DataFrame:
    """Another CPU model's values say nothing about the code. An unknown model may be the same one."""
    wanted = own.select("testbed", cpu_models(own["environment"])).drop_nulls().unique()
    if wanted.is_empty():
        return others
    models = cpu_models(others["environment"])
    is_same = pl.struct("testbed", models).is_in(wanted.to_struct().implode())
    return others.filter(is_same | models.is_null() | ~pl.col("testbed").is_in(wanted["testbed"].implode()))


def _main_trend(earlier: pl.DataFrame, job: str, own: pl.DataFrame) -> pl.DataFrame:
    """The job's own trend. A job that only builds branches takes the newest trend that has its tests."""
    trending = earlier.filter("trending")
    name = "trending" if parse_job(job).kind and not own["trending"].any() else stream_of(job, None, None).name
    found = trending.filter(pl.col("stream") == name)
    if len(found) or own["trending"].any():
        return found
    related = trending.join(own, TEST, "semi", maintain_order="left")
    return trending.filter(pl.col("stream") == related["stream"][-1]) if len(related) else found


def _newest_build(results: pl.DataFrame) -> pl.DataFrame:
    return results.filter(pl.col("run_index") == pl.col("run_index").max())
