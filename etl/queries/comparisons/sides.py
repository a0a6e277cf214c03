"""One side of a comparison: its results, a value for each run, and the statistics of each series."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from benchlake.etl.queries.comparisons.question import Question
from benchlake.etl.queries.releases.versions import newest_version_mask
from benchlake.etl.snapshot.matching import conditions, result_mask
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.arrays import Mask
from benchlake.models.csit.normalisation import factor
from benchlake.models.csit.vpp_versions import without_build_tail
from benchlake.models.detection.stretches import Stretches
from benchlake.models.errors import UsageError
from benchlake.models.selection import SERIES_KEYS, Selection
from benchlake.models.settings import Settings

OUTLIER_RANGES = 3
"""An extreme outlier lies more than this many interquartile ranges outside the quartiles."""


@dataclass(frozen=True, eq=False)
class ComparisonSide:
    """The tests, series and values of one side of a comparison."""

    tests: pl.DataFrame
    """Rows of `snapshot.tests`, with `runs`, `failed`, and the newest failure's `message`."""
    series: pl.DataFrame
    """series_index, test_row, stream, metric, unit, better, mean, stdev (the population's) and n."""
    values: pl.DataFrame
    """series_index, result_index, value and outlier; a row for each run."""


def side_masks(snapshot: Snapshot, question: Question) -> tuple[Mask, Mask]:
    """The results of each side. Those that both select go to the narrower one, so none is compared with itself."""
    ref_selection, cmp_selection = question.selections
    ref = newest_version_mask(snapshot, ref_selection)
    cmp = newest_version_mask(snapshot, cmp_selection)
    # Sides that differ in metric or unit take different series from the same results, so they may overlap.
    if question.differing.intersection(SERIES_KEYS) or not (ref & cmp).any():
        return ref, cmp
    if np.array_equal(ref, cmp):
        raise UsageError("both sides select the same results; make them differ, as in release=2606 and release=2610")
    return (ref & ~cmp, cmp) if ref.sum() >= cmp.sum() else (ref, cmp & ~ref)


def rerun_mask(snapshot: Snapshot, question: Question, ref: Mask, cmp: Mask) -> Mask:
    """The results that ran the reference's version again in the other side's release, and so in its environment."""
    if "release" not in question.differing:
        return np.zeros_like(ref)
    old_versions = _versions(snapshot, ref) - _versions(snapshot, cmp)
    if not old_versions:
        return np.zeros_like(ref)
    place = question.selections[1].without("dut_version", "commit", "build")
    versions = tuple(("dut_version", name) for name in old_versions)
    return result_mask(snapshot, Selection((*place.filters, *versions), place.since, place.until)) & ~ref


def _versions(snapshot: Snapshot, mask: Mask) -> set[str]:
    return {without_build_tail(name) for name in snapshot.results["dut_version"].filter(mask).unique().drop_nulls()}


def read_side(
    snapshot: Snapshot, mask: Mask, selection: Selection, question: Question, settings: Settings
) -> ComparisonSide:
    """Read the values of the flagged results for the selected metrics, and work out their statistics."""
    tests = _tests_with_counts(snapshot, mask)
    row_of_test = np.full(len(snapshot.tests), -1)
    row_of_test[tests["test_index"].to_numpy()] = np.arange(len(tests))
    test_row = row_of_test[snapshot.series["test_index"].to_numpy()]
    is_chosen = test_row >= 0
    if found := conditions(snapshot, selection, SERIES_KEYS):
        is_chosen &= snapshot.series.select(pl.all_horizontal(found).fill_null(False)).to_series().to_numpy()
    values = _run_values(snapshot, mask, np.flatnonzero(is_chosen))
    if question.normalise:
        own = snapshot.series.select("testbed", "metric")[values["series_index"]]
        factors = own.select(factor(settings.frequencies)).to_series().fill_null(1)
        values = values.with_columns(pl.col("value") * factors)
    values = values.with_columns(outlier=_outliers(values) if question.drop_outliers else False)
    series = _statistics(values.remove("outlier"))
    described = snapshot.series.select("stream", "metric", "unit", "better")[series["series_index"]]
    return ComparisonSide(
        tests, series.with_columns(*described, test_row=test_row[series["series_index"].to_numpy()]), values
    )


def _tests_with_counts(snapshot: Snapshot, mask: Mask) -> pl.DataFrame:
    """`Side.tests` for the flagged results."""
    results = snapshot.results.select("test_index", "passed", "message").filter(mask)
    failed = ~pl.col("passed")
    counts = results.group_by("test_index").agg(runs=pl.len(), failed=failed.sum())
    messages = results.filter(failed).group_by("test_index").agg(pl.col("message").last())
    counts = counts.join(messages, "test_index", "left").sort("test_index")
    return snapshot.tests[counts["test_index"]].hstack(counts.drop("test_index"))


def _run_values(snapshot: Snapshot, mask: Mask, series: NDArray[np.intp]) -> pl.DataFrame:
    """One value for each run of each of these series."""
    values = snapshot.points.of_results(mask, series).drop("point_index")
    if snapshot.results["repeat"].filter(mask).is_null().all():
        return values
    # Repeats within a run share its machine and its moment, so together they are one sample.
    run = snapshot.results["run_index"].gather(values["result_index"])
    by_run = values.with_columns(run).group_by("series_index", "run_index", maintain_order=True)
    return by_run.agg(pl.col("result_index").first(), pl.col("value").mean()).drop("run_index")


def _outliers(values: pl.DataFrame) -> pl.Series:
    """For each value, whether it is an extreme outlier of its series. The values must be sorted by series."""
    value = pl.col("value")
    quartiles = values.group_by("series_index", maintain_order=True).agg(
        pl.len(), low=value.quantile(0.25, "linear"), high=value.quantile(0.75, "linear")
    )
    sizes = quartiles["len"].to_numpy()
    low = np.repeat(quartiles["low"].to_numpy(), sizes)
    high = np.repeat(quartiles["high"].to_numpy(), sizes)
    margin = OUTLIER_RANGES * (high - low)
    return (values["value"] < pl.Series(low - margin)) | (values["value"] > pl.Series(high + margin))


def _statistics(values: pl.DataFrame) -> pl.DataFrame:
    """The mean, population deviation and count of each series. The values must be in the order of their series."""
    lengths = values["series_index"].rle().struct.unnest()
    series = Stretches.of(lengths["len"].to_numpy())
    value = values["value"].to_numpy()
    # Measured from the first value, equal values have exactly that mean and no deviation.
    first = value[series.starts]
    offsets = value - series.spread(first)
    shift = series.mean(offsets)
    stdev = np.sqrt(series.mean((offsets - series.spread(shift)) ** 2))
    return pl.DataFrame({"series_index": lengths["value"], "mean": first + shift, "stdev": stdev, "n": series.sizes})
