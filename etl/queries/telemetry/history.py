"""One telemetry counter over time: its samples, grouped by labels into lines, and the steps in each line."""

import json
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.queries.telemetry.cache import read_cached
from benchlake.etl.snapshot.points import offsets_of
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.causes.graph_nodes import fold_interfaces
from benchlake.models.csit.counters import COST_PREFIX, COSTS, PACKETS, describe_counter
from benchlake.models.csit.telemetry_labels import LABELS
from benchlake.models.detection.robust import RUNS_TO_CONFIRM, find_steps

CAPTURE = ("hook", "rate")
"""The labels that name a capture. Lines never merge across them: they are different VPP instances and loads."""
LEAST_STEP = 0.01
"""Relative. Counters have few digits and often no noise, so the detector also finds steps too small to matter."""
_MERGED_BY_DEFAULT = ("hostname", "thread_id", "thread_name", "thread_lcore", "state")
_THREAD_NODE = ("result_index", "hostname", *CAPTURE, "node_name", "thread_id")
_FIGURES = ("result_index", "value", "weight")
_RUN_COLUMNS = ("job", "build", "testbed", "test_id", "start_time", "history_time", "dut_version", "hosts", "commit")
_RESERVED_NAMES = {
    *LABELS,
    *_FIGURES,
    *_RUN_COLUMNS,
    *("other_labels", "line", "size", "trend", "before", "direction", "change_percent", "counter", "metric"),
}
"""The columns that a counter's tables have or gain, which a user's label must not replace."""


def counter_samples(
    lake: LakeStore, snapshot: Snapshot, results: pl.DataFrame, name: str, *, fold: bool
) -> pl.DataFrame:
    """One counter's samples in these results: result_index, value, weight, and a column for each of its labels.

    `fold` merges the interfaces' own nodes, as `fold_interfaces` does.
    """
    if name in COSTS:
        cost = name.removeprefix(COST_PREFIX)
        rows = read_cached(lake, snapshot, "costs", results, (*CAPTURE, "node_name", cost, "visits"))
        rows = rows.select("result_index", *CAPTURE, "node_name", value=cost, weight="visits")
    else:
        rows = expand_other_labels(_with_weights(read_cached(lake, snapshot, "telemetry", results), name))
    rows = rows.filter(pl.col("value").is_finite(), pl.col("weight") > 0)
    rows = (with_folded_interfaces(rows) if fold else rows).cast({"value": pl.Float64, "weight": pl.Float64})
    return rows.select(*_FIGURES, *(pl.col(label).cast(pl.String) for label in labels_of(rows) if rows[label].count()))


def _with_weights(samples: pl.DataFrame, name: str) -> pl.DataFrame:
    """One counter's samples with `weight`: the node's packets for a figure per packet, and otherwise 1.

    A node without packets reports its figure per call, so its weight of zero keeps it out of the means.
    """
    own = samples.filter(pl.col("metric") == name).drop("metric")
    if describe_counter(name).combine != "by packets":
        return own.with_columns(weight=1.0)
    packets = samples.filter(pl.col("metric") == PACKETS).group_by(_THREAD_NODE).agg(weight=pl.col("value").sum())
    return own.join(packets, _THREAD_NODE, "left", nulls_equal=True).with_columns(pl.col("weight").fill_null(1))


def expand_other_labels(samples: pl.DataFrame) -> pl.DataFrame:
    """The samples with a column for each label in the JSON of `other_labels`.

    A label whose name is reserved, or is not an identifier, gets the prefix `label_`.
    """
    texts = pl.col("other_labels").cast(pl.String)
    sets = {text: json.loads(text) for text in samples["other_labels"].drop_nulls().unique()}
    columns = {
        f"label_{name}" if name in _RESERVED_NAMES or not name.isidentifier() else name: texts.replace_strict(
            {text: labels.get(name) for text, labels in sets.items()}, default=None, return_dtype=pl.String
        )
        for name in sorted({name for labels in sets.values() for name in labels})
    }
    return samples.with_columns(**columns).drop("other_labels")


def with_folded_interfaces(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows with `fold_interfaces` applied to their node names."""
    node = pl.col("node_name").cast(pl.String)
    names = rows.select(pl.col("node_name").drop_nulls().unique()).select(node, new=fold_interfaces(node))
    return rows.with_columns(node.replace(dict(names.rows())))


def labels_of(samples: pl.DataFrame) -> list[str]:
    """The names of the label columns of `counter_samples`."""
    return [name for name in samples.columns if name not in _FIGURES]


def grouping(samples: pl.DataFrame, asked: Sequence[str]) -> list[str]:
    """The labels that tell lines apart: those asked for, or else the usual ones, and always CAPTURE."""
    labels = labels_of(samples)
    chosen = [name for name in labels if name in asked] or [name for name in labels if name not in _MERGED_BY_DEFAULT]
    return [*(name for name in chosen if name not in CAPTURE), *(name for name in CAPTURE if name in labels)]


def with_labels(samples: pl.DataFrame, wanted: Mapping[str, Sequence[str]]) -> pl.DataFrame:
    """The samples that have one of the wanted values of each label, in any case. Absent labels are ignored."""
    for label, values in wanted.items():
        if label in labels_of(samples):
            samples = samples.filter(pl.col(label).str.to_lowercase().is_in([value.lower() for value in values]))
    return samples


def history(samples: pl.DataFrame, name: str, by: Sequence[str]) -> pl.DataFrame:
    """Combine one test's samples into a line for each value of the labels `by`, each oldest first.

    The columns are line (0 is the one that weighs most), `by`, result_index, value, trend, and on the first point of a
    new level before, change_percent and direction.
    """
    counter = describe_counter(name)
    value = pl.col("value")
    weight = pl.col("weight")
    total = value.sum() if counter.combine == "sum" else (value * weight).sum()
    points = samples.group_by("result_index", *by).agg(
        value=total if counter.combine == "sum" else total / weight.sum(), size=total.abs()
    )
    if name in COSTS and counter.combine == "sum":
        points = _with_absent_nodes(points, by)
    size = pl.col("size").sum().over(by or pl.lit(0))
    points = points.sort(-size, *by, "result_index").drop("size")
    points = points.with_columns(line=pl.struct(*by, pl.lit(0)).rle_id() if by else pl.lit(0, pl.UInt32))
    return _with_steps(points, counter.better)


def _with_absent_nodes(points: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    """The points with a zero for each node that a capture lacks, so one that comes or goes shows as a step."""
    if "node_name" not in by:
        return points
    capture = [name for name in by if name in CAPTURE]
    runs = points.select("result_index", *capture).unique()
    lines = points.select(by).unique()
    grid = runs.join(lines, capture, nulls_equal=True) if capture else runs.join(lines, how="cross")
    filled = grid.join(points, ["result_index", *by], "left", nulls_equal=True)
    return filled.with_columns(pl.col("value", "size").fill_null(0))


def _with_steps(points: pl.DataFrame, better: str | None) -> pl.DataFrame:
    """The points with `trend`, and with `before`, `change_percent` and `direction` where a step begins."""
    offsets = offsets_of(np.bincount(points["line"].to_numpy()))
    starts = np.zeros(len(points), bool)
    if len(points):
        starts[offsets[:-1]] = True
        starts[find_steps(points["value"].to_numpy(), offsets)] = True
    trend = pl.col("trend")
    before = pl.col("before")
    level_number = pl.Series(starts.cumsum())
    # The number is kept in `size` because that name is reserved, so no label has it.
    points = points.with_columns(size=level_number).with_columns(trend=pl.col("value").median().over("size"))
    previous = trend.shift().over("line")
    is_step = ((trend - previous).abs() > LEAST_STEP * previous.abs()) & (pl.len().over("size") >= RUNS_TO_CONFIRM)
    is_good = (trend > before) == (better == "higher")
    judged = pl.when(is_good).then(pl.lit("progression")).otherwise(pl.lit("regression"))
    return (
        points.with_columns(before=pl.when(is_step).then(previous))
        .with_columns(
            change_percent=pl.when(before != 0).then((trend - before) / before.abs() * 100),
            direction=pl.when(before.is_not_null()).then(judged if better else pl.lit("change")),
        )
        .drop("size")
    )


def with_runs(snapshot: Snapshot, points: pl.DataFrame) -> pl.DataFrame:
    """The points, after the columns that describe their runs."""
    runs = snapshot.results.select(_RUN_COLUMNS)
    return runs[points["result_index"]].hstack(points)
