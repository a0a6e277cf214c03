"""One side of a comparison: its results, a value for each run, and the statistics of each series."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from benchlake.etl.queries.comparisons.question import Question
from benchlake.etl.queries.releases.versions import settled_mask
from benchlake.etl.snapshot.matching import conditions, result_mask
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.arrays import Mask
from benchlake.models.csit.normalisation import factor
from benchlake.models.detection.stretches import Stretches
from benchlake.models.errors import UsageError
from benchlake.models.selection import SERIES_KEYS, Selection
from benchlake.models.settings import Settings
from benchlake.models.versions import without_build_tail

FENCE = 3
"""An extreme outlier lies more than this many interquartile ranges outside the quartiles."""


@dataclass(frozen=True, eq=False)
class Side:
    tests: pl.DataFrame
    """Rows of `snapshot.tests`, with `runs`, `failed`, and the newest failure's `message`."""
    series: pl.DataFrame
    """series_index, test_row, stream, metric, unit, better, mean, stdev (the population's) and n."""
    values: pl.DataFrame
    """series_index, result_index, value and outlier; a row for each run."""


def masks(snapshot: Snapshot, question: Question) -> tuple[Mask, Mask]:
    """The results of each side. Those that both select belong to the narrower one, so none is compared with itself."""
    selections = question.selections
    ref, cmp = (settled_mask(snapshot, selection) for selection in selections)
    if question.differing.intersection(SERIES_KEYS) or not (ref & cmp).any():
        return ref, cmp
    if np.array_equal(ref, cmp):
        raise UsageError("both sides select the same results; make them differ, as in release=2606 and release=2610")
    return (ref & ~cmp, cmp) if ref.sum() >= cmp.sum() else (ref, cmp & ~ref)


def rerun_mask(snapshot: Snapshot, question: Question, ref: Mask, cmp: Mask) -> Mask:
    """The results of the reference's version in the other side's release, which is to say in its environment."""
    if "release" not in question.differing:
        return np.zeros_like(ref)
    old, new = (
        {without_build_tail(name) for name in snapshot.results["dut_version"].filter(mask).unique().drop_nulls()}
        for mask in (ref, cmp)
    )
    if not old - new:
        return np.zeros_like(ref)
    place = question.selections[1].without("dut_version", "commit", "build")
    versions = tuple(("dut_version", name) for name in old - new)
    return result_mask(snapshot, Selection((*place.filters, *versions), place.since, place.until)) & ~ref


def read_side(snapshot: Snapshot, mask: Mask, selection: Selection, question: Question, settings: Settings) -> Side:
    tests = _tests(snapshot, mask)
    row_of_test = np.full(len(snapshot.tests), -1)
    row_of_test[tests["test_index"].to_numpy()] = np.arange(len(tests))
    test_row = row_of_test[snapshot.series["test_index"].to_numpy()]
    is_chosen = test_row >= 0
    if found := conditions(snapshot, selection, SERIES_KEYS):
        is_chosen &= snapshot.series.select(pl.all_horizontal(found).fill_null(False)).to_series().to_numpy()
    values = _values(snapshot, mask, np.flatnonzero(is_chosen))
    if question.normalise:
        own = snapshot.series.select("testbed", "metric")[values["series_index"]]
        values = values.with_columns(
            pl.col("value") * own.select(factor(settings.frequencies)).to_series().fill_null(1)
        )
    values = values.with_columns(outlier=_outliers(values) if question.drop_outliers else False)
    series = _statistics(values.remove("outlier"))
    described = snapshot.series.select("stream", "metric", "unit", "better")[series["series_index"]]
    return Side(tests, series.with_columns(*described, test_row=test_row[series["series_index"].to_numpy()]), values)


def _tests(snapshot: Snapshot, mask: Mask) -> pl.DataFrame:
    results = snapshot.results.select("test_index", "passed", "message").filter(mask)
    failed = ~pl.col("passed")
    counts = results.group_by("test_index").agg(runs=pl.len(), failed=failed.sum())
    messages = results.filter(failed).group_by("test_index").agg(pl.col("message").last())
    counts = counts.join(messages, "test_index", "left").sort("test_index")
    return snapshot.tests[counts["test_index"]].hstack(counts.drop("test_index"))


def _values(snapshot: Snapshot, mask: Mask, series: NDArray[np.intp]) -> pl.DataFrame:
    values = snapshot.points.of_results(mask, series).drop("point_index")
    if snapshot.results["repeat"].filter(mask).is_null().all():
        return values
    # Repeats within a run share its machine and its moment, so together they are one sample.
    run = snapshot.results["run_index"].gather(values["result_index"])
    by_run = values.with_columns(run).group_by("series_index", "run_index", maintain_order=True)
    return by_run.agg(pl.col("result_index").first(), pl.col("value").mean()).drop("run_index")


def _outliers(values: pl.DataFrame) -> pl.Series:
    value = pl.col("value")
    quartiles = values.group_by("series_index", maintain_order=True).agg(
        pl.len(), low=value.quantile(0.25, "linear"), high=value.quantile(0.75, "linear")
    )
    low, high = (np.repeat(quartiles[name].to_numpy(), quartiles["len"].to_numpy()) for name in ("low", "high"))
    return (values["value"] < pl.Series(low - FENCE * (high - low))) | (
        values["value"] > pl.Series(high + FENCE * (high - low))
    )


def _statistics(values: pl.DataFrame) -> pl.DataFrame:
    lengths = values["series_index"].rle().struct.unnest()
    series = Stretches.of(lengths["len"].to_numpy())
    value = values["value"].to_numpy()
    # Measured from the first value, equal values have exactly that mean and no deviation.
    first = value[series.starts]
    offsets = value - series.spread(first)
    shift = series.mean(offsets)
    stdev = np.sqrt(series.mean((offsets - series.spread(shift)) ** 2))
    return pl.DataFrame({"series_index": lengths["value"], "mean": first + shift, "stdev": stdev, "n": series.sizes})
