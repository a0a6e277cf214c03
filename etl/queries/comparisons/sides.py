"""One side of a comparison: its results, a value for each run, and the statistics of each series."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from benchlake.etl.queries.comparisons import branches
from benchlake.etl.queries.comparisons.measures import measures_of
from benchlake.etl.queries.comparisons.question import Question
from benchlake.etl.queries.comparisons.version_names import WHOLE_HISTORY, version_spans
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
    """Rows of `snapshot.tests`, with `runs`, `failed`, the newest failure's `message`, and `version`."""
    series: pl.DataFrame
    """series_index, test_row, stream, metric, better, measure, mean, stdev (the population's), n, first_result,
    last_result, version and spans_step."""
    values: pl.DataFrame
    """series_index, result_index, value and outlier; a row for each run."""
    mask: Mask
    """Which of the snapshot's results it selects."""

    @cached_property
    def unmeasured_tests(self) -> pl.DataFrame:
        """The `tests` that have no series."""
        return self.tests.filter(np.bincount(self.series["test_row"].to_numpy(), minlength=len(self.tests)) == 0)

    @cached_property
    def versions(self) -> list[str]:
        """The versions that it measured, the commonest first."""
        of_series = self.series["version"].filter(self.series["test_row"].is_first_distinct())
        counts = pl.concat([of_series, self.unmeasured_tests["version"]]).value_counts()
        return counts.sort("count", "version", descending=[True, False])["version"].to_list()


def side_masks(snapshot: Snapshot, question: Question) -> tuple[Mask, Mask]:
    """The results of each side. Those that both select go to the narrower one, so none is compared with itself."""
    ref_selection, cmp_selection = question.selections
    ref = branches.selected_mask(snapshot, ref_selection)
    cmp = branches.selected_mask(snapshot, cmp_selection)
    is_ref_branch, is_cmp_branch = bare_branches(question)
    if is_ref_branch:
        ref = branches.up_to_merge_base(snapshot, branches.newest_versions(snapshot, ref), cmp)
    if is_cmp_branch:
        cmp = branches.up_to_merge_base(snapshot, branches.newest_versions(snapshot, cmp), ref)
    # Sides that differ in metric or unit take different series from the same results, so they may overlap.
    if question.differing.intersection(SERIES_KEYS) or not (ref & cmp).any():
        return ref, cmp
    if np.array_equal(ref, cmp):
        raise UsageError("both sides select the same results; make them differ, as in release=2606 and release=2610")
    return (ref & ~cmp, cmp) if ref.sum() >= cmp.sum() else (ref, cmp & ~ref)


def bare_branches(question: Question) -> tuple[bool, bool]:
    """For each side, whether it names a branch and does not say when. It then means the branch's present level."""
    ref, cmp = question.selections
    return (
        bool(question.ref.values("branch")) and not branches.says_when(ref),
        bool(question.cmp.values("branch")) and not branches.says_when(cmp),
    )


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
    snapshot: Snapshot,
    mask: Mask,
    selection: Selection,
    question: Question,
    settings: Settings,
    *,
    is_branch: bool = False,
) -> ComparisonSide:
    """Read the values of the flagged results for the selected metrics, and work out their statistics.

    With `is_branch`, a trend has only the values at its last level.
    """
    is_open_ended = not is_branch and not branches.says_when(selection)
    tests = _with_versions(snapshot, _tests_with_counts(snapshot, mask), is_open_ended)
    row_of_test = np.full(len(snapshot.tests), -1, np.int32)
    row_of_test[tests["test_index"].to_numpy()] = np.arange(len(tests))
    test_row = row_of_test[snapshot.series["test_index"].to_numpy()]
    is_chosen = test_row >= 0
    if found := conditions(snapshot, selection, SERIES_KEYS):
        is_chosen &= snapshot.series.select(pl.all_horizontal(found).fill_null(False)).to_series().to_numpy()
    values = _run_values(snapshot, mask, np.flatnonzero(is_chosen), is_branch)
    if question.normalise:
        own = snapshot.series.select("testbed", "metric")[values["series_index"]]
        factors = own.select(factor(settings.frequencies)).to_series().fill_null(1)
        values = values.with_columns(pl.col("value") * factors)
    values = values.with_columns(outlier=_outliers(values) if question.drop_outliers else False)
    usual = values.remove("outlier") if question.drop_outliers else values
    series = _statistics(usual).hstack(_first_and_last(values))
    described = snapshot.series.select("stream", "trending", "metric", "better", measures_of(snapshot).of_series)
    series = series.with_columns(
        *described[series["series_index"]], test_row=test_row[series["series_index"].to_numpy()]
    )
    series = series.with_columns(spans_step=branches.spans_step(snapshot, series))
    return ComparisonSide(tests, _with_versions(snapshot, series, is_open_ended), values, mask)


def _with_versions(snapshot: Snapshot, rows: pl.DataFrame, is_open_ended: bool) -> pl.DataFrame:
    """Tests or series with their `version`, from `first_result` and `last_result`."""
    spans = version_spans(snapshot, rows["first_result"], rows["last_result"])
    whole = pl.when("trending").then(pl.lit(WHOLE_HISTORY)).otherwise(spans)
    return rows.with_columns(version=whole if is_open_ended else spans)


def _first_and_last(values: pl.DataFrame) -> pl.DataFrame:
    """The oldest and the newest result of each series, outliers included. The values are in the order of the series."""
    series = Stretches.of(values["series_index"].rle().struct.field("len").to_numpy())
    results = values["result_index"]
    return pl.DataFrame({"first_result": results[series.starts], "last_result": results[series.offsets[1:] - 1]})


def _tests_with_counts(snapshot: Snapshot, mask: Mask) -> pl.DataFrame:
    """`Side.tests` for the flagged results."""
    results = snapshot.results.select("result_index", "test_index", "passed", "message").filter(mask)
    failed = ~pl.col("passed")
    index = pl.col("result_index")
    counts = results.group_by("test_index").agg(
        runs=pl.len(), failed=failed.sum(), first_result=index.min(), last_result=index.max()
    )
    messages = results.filter(failed).group_by("test_index").agg(pl.col("message").last())
    counts = counts.join(messages, "test_index", "left").sort("test_index")
    return snapshot.tests[counts["test_index"]].hstack(counts.drop("test_index"))


def _run_values(snapshot: Snapshot, mask: Mask, series: NDArray[np.intp], is_branch: bool) -> pl.DataFrame:
    """One value for each run of each of these series."""
    values = snapshot.points.of_results(mask, series)
    values = (branches.at_last_level(snapshot, values) if is_branch else values).drop("point_index")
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
