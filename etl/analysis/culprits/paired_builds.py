"""Finding an alert's change again in builds that measured several commits: per-patch runs and CSIT's bisect jobs."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from benchlake.etl.analysis.culprits.ranges import Ancestry
from benchlake.etl.snapshot.caching import per_snapshot
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.code.pins import Code, CodeRange, step_between_trees

_SERIES = ("test_id", "metric", "unit")
# Where a side stands in the order of the code. A bisect job's middle trees are ordered by their commits.
_SIDE_ORDER = {"parent": 0, "earliest": 0, "middle": 1, "current": 2, "latest": 2}


class Pin(NamedTuple):
    """A measurement that found an alert's change between two commits."""

    span: CodeRange
    source: str
    """What measured it, as the subject of a sentence."""
    commits: int | None = None
    """How many the span has, if the measurement itself knew."""
    run_index: int | None = None


def pins_of_paired_builds(snapshot: Snapshot, ancestry: Ancestry, changes: pl.DataFrame) -> Iterator[Pin]:
    """A pin for each build whose trees show these changes between two of them, the newest build first."""
    values = _paired_values(snapshot)
    if values.is_empty():
        return
    shared = values.join(_expected_steps(snapshot, changes), _SERIES).sort("run_index", descending=True)
    shares = shared.with_columns(share=pl.col("value").log() / pl.col("step"))
    for (run_index, _), rows in shares.group_by("run_index", "testbed", maintain_order=True):
        if span := _measured_span(ancestry, rows):
            run = snapshot.runs.row(run_index, named=True)
            kind = "per-patch" if "current" in rows["side"] else "bisect"
            yield Pin(span, f"The {kind} build {run['build']} of {run['job']}", run_index=run_index)


def _measured_span(ancestry: Ancestry, rows: pl.DataFrame) -> CodeRange | None:
    """The two neighbouring trees of one build between which the step lies."""
    by_side = dict.fromkeys(map(Code._make, rows.sort("order", "commit")["commit", "dut_version"].rows()))
    trees = sorted(by_side, key=lambda tree: sum(ancestry.contains(tree, other) for other in by_side))
    complete = rows.filter(pl.struct("commit", "dut_version").n_unique().over(_SERIES) == len(trees))
    if len(trees) < 2 or complete.is_empty():
        return None

    def of_tree(tree: Code) -> pl.DataFrame:
        own = complete.filter(pl.col("commit") == tree.commit, pl.col("dut_version").eq_missing(tree.version))
        return own.group_by(_SERIES).agg(pl.col("share", "noise").median()).sort(_SERIES)

    tables = [of_tree(tree) for tree in trees]
    first = step_between_trees([table["share"].to_numpy() for table in tables], tables[0]["noise"].to_numpy())
    return None if first is None else CodeRange(trees[first - 1], trees[first])


def _expected_steps(snapshot: Snapshot, changes: pl.DataFrame) -> pl.DataFrame:
    """For each test and metric, the logarithm of its change as `step`, and one run's `noise` in such steps."""
    levels = snapshot.levels
    before = np.searchsorted(levels["start"].to_numpy(), changes["point_index"].to_numpy()) - 1
    noise = (levels["stdev"] / levels["level"]).abs().gather(before).fill_null(0)
    steps = changes.select("before", "after", noise=noise).hstack(snapshot.series[changes["series_index"]][_SERIES])
    steps = steps.filter(pl.col("before") > 0, pl.col("after") > 0, pl.col("before") != pl.col("after"))
    step = (pl.col("after") / pl.col("before")).log()
    return steps.group_by(_SERIES).agg(step=step.median(), noise=(pl.col("noise") / step.abs()).median())


@per_snapshot
def _paired_values(snapshot: Snapshot) -> pl.DataFrame:
    """Every positive value in a tree of a per-patch or bisect build."""
    results = snapshot.results
    is_paired = (results["side"].is_not_null() & results["commit"].is_not_null()).to_numpy()
    if not is_paired.any():
        return pl.DataFrame()
    series = snapshot.series.filter(pl.col("test_index").is_in(results["test_index"].filter(is_paired).implode()))
    points = snapshot.points.of_results(is_paired, series["series_index"].to_numpy()).filter(pl.col("value") > 0)
    names = pl.col("side", "commit", "dut_version").cast(pl.String)
    return points.select(
        "value",
        *snapshot.series.select(_SERIES)[points["series_index"]],
        *results.select("run_index", "testbed", names)[points["result_index"]],
    ).with_columns(order=pl.col("side").replace_strict(_SIDE_ORDER, default=1))
