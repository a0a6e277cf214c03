"""Running a comparison: read both sides, pair their series, and judge each pair."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from hashlib import blake2s

import polars as pl

from benchlake.etl.queries.comparisons.judging import judge_pairs
from benchlake.etl.queries.comparisons.order import worst_first
from benchlake.etl.queries.comparisons.pairing import pair_series, pairing_identities
from benchlake.etl.queries.comparisons.question import Question
from benchlake.etl.queries.comparisons.sides import ComparisonSide, read_side, rerun_mask, side_masks
from benchlake.etl.queries.comparisons.summary import Summary, summarise
from benchlake.etl.queries.comparisons.unpaired import list_unpaired
from benchlake.etl.snapshot.matching import unmatched_filters
from benchlake.etl.snapshot.schemas import TEST_KEY
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.csit.normalisation import factor, unknown_testbeds
from benchlake.models.dimension import Aspect
from benchlake.models.dimensions import columns_of
from benchlake.models.errors import UsageError
from benchlake.models.metrics import METRICS
from benchlake.models.selection import SERIES_KEYS
from benchlake.models.settings import Settings

TEST_DESCRIPTION = (*columns_of(Aspect.SUBJECT, Aspect.SETUP), "test", *columns_of(Aspect.METHOD), "stream")
"""The columns that describe a row's test, beside its id and testbed."""
_RERUN_COLUMNS = ("software_percent", "environment_percent")
_RUN_COLUMNS = ("job", "build", "start_time", "dut_version", "hosts", "testbed", "test_id")
_FAMILIES = {metric: info.family for metric, info in METRICS.items()}
# The lengths of the digests in a row's key. Stored notes and links hold keys, so these must not change.
_TEST_DIGEST_BYTES = 5
_MEASURE_DIGEST_BYTES = 3


@dataclass(frozen=True, eq=False)
class Comparison:
    """The answer to a Question: its judged pairs, and the tests that have no counterpart."""

    question: Question
    rows: pl.DataFrame
    """One for each pair, worst first. Text is Categorical or String, and what cannot be known is null.

    - `key`: safe in an address, and the same for the same two series whatever the filters, options and snapshot.
    - `testbed test_id metric unit better family suite` and TEST_DESCRIPTION describe the compared side;
      `ref_testbed ref_test_id ref_metric ref_stream` the reference.
    - `ref_mean ref_stdev ref_n ref_failed`, and the same for `cmp`: over runs, with population deviations.
    - `change_percent change_stdev`, and the 95% interval `change_low change_high`, all in percent.
    - `p_value`, `verdict` (of `models.comparison.VERDICTS`), `borrowed_noise`, and a `remark` on missing figures.
    - `software_percent environment_percent`, where the old version ran again in the new release.
    - `ref_series cmp_series`: rows of `snapshot.series`.
    """
    unpaired: pl.DataFrame
    """A row for each test: status (failed, vanished or new), side (ref or cmp: where it failed, or where it ran),
    testbed, test_id, metrics (those without a counterpart), runs, message, the GROUPING, test and stream."""
    warnings: list[str]
    snapshot: Snapshot
    sides: tuple[ComparisonSide, ComparisonSide]

    @property
    def labels(self) -> tuple[str, str]:
        """Of the reference and of the compared side."""
        return self.question.labels

    @cached_property
    def summary(self) -> Summary:
        return summarise(self.rows)

    @cached_property
    def values(self) -> pl.DataFrame:
        """`values_of` all rows. It is large, so it is made only when asked for."""
        return self.values_of(self.rows)

    def values_of(self, rows: pl.DataFrame) -> pl.DataFrame:
        """A row for each run behind these rows, in their order.

        The columns are key, side (ref or cmp), job, build, start_time, dut_version, hosts, testbed, test_id, metric,
        unit, value (normalised if asked), and outlier (left out of the statistics).
        """
        parts = [
            rows.select("key", series_index=f"{name}_series", side=pl.lit(name))
            .with_row_index("row")
            .join(side.values, "series_index", maintain_order="left_right")
            for name, side in zip(("ref", "cmp"), self.sides, strict=True)
        ]
        values = pl.concat(parts).sort("row", maintain_order=True)
        runs = self.snapshot.results.select(_RUN_COLUMNS)[values["result_index"]]
        measures = self.snapshot.series.select("metric", "unit")[values["series_index"]]
        return values.select("key", "side", *runs, *measures, "value", "outlier")


def compare(snapshot: Snapshot, question: Question, settings: Settings) -> Comparison:
    """Pair the series of the question's two sides, and judge each pair."""
    ref_mask, cmp_mask = side_masks(snapshot, question)
    ref_selection, cmp_selection = question.selections
    ref = read_side(snapshot, ref_mask, ref_selection, question, settings)
    cmp = read_side(snapshot, cmp_mask, cmp_selection, question, settings)
    differing = _differing_keys(question, ref, cmp)
    ref, cmp = _with_pair_ids(snapshot, ref, cmp, differing)
    pairs = pair_series(ref.series, cmp.series, differing)
    before = ref.series[pairs["ref_row"]]
    after = cmp.series[pairs["cmp_row"]]
    rows = _describe_pairs(ref, cmp, before, after).hstack(judge_pairs(snapshot, before, after, question.least_percent))
    is_as_measured = factor(settings.frequencies).is_null() if question.normalise else pl.lit(False)
    if question.normalise:
        _require_frequencies(rows, settings)
    if (rerun := rerun_mask(snapshot, question, ref_mask, cmp_mask)).any():
        rows = _with_rerun_split(rows, read_side(snapshot, rerun, cmp_selection, question, settings))
    else:
        rows = rows.with_columns(pl.lit(None, pl.Float64).alias(name) for name in _RERUN_COLUMNS)
    rows = worst_first(rows.with_columns(remark=_remark(is_as_measured)))
    is_filtered = any(side.values(key) for side in question.selections for key in SERIES_KEYS)
    unpaired_tests = list_unpaired(ref, cmp, by_metric="metric" not in differing, is_filtered=is_filtered)
    warnings = _warnings(snapshot, question, settings, ref, cmp)
    return Comparison(question, rows, unpaired_tests, warnings, snapshot, (ref, cmp))


def _differing_keys(question: Question, ref: ComparisonSide, cmp: ComparisonSide) -> frozenset[str]:
    """The filter keys on which the sides differ, with `testbed` if they are jobs or hosts of two different testbeds."""
    before = ref.tests["testbed"].unique().to_list()
    after = cmp.tests["testbed"].unique().to_list()
    is_implied = question.differing & {"job", "host"} and len(before) == len(after) == 1 and before != after
    return question.differing | {"testbed"} if is_implied else question.differing


def _with_pair_ids(
    snapshot: Snapshot, ref: ComparisonSide, cmp: ComparisonSide, differing: frozenset[str]
) -> tuple[ComparisonSide, ComparisonSide]:
    """Both sides with `pair_id` in their tests and series: a number that counterparts share."""
    pair_id = pl.concat(pairing_identities(snapshot, side.tests, differing) for side in (ref, cmp)).rank("dense")

    def numbered(side: ComparisonSide, own: pl.Series) -> ComparisonSide:
        series = side.series.with_columns(pair_id=own.gather(side.series["test_row"]))
        return replace(side, tests=side.tests.with_columns(pair_id=own), series=series)

    return numbered(ref, pair_id.head(len(ref.tests))), numbered(cmp, pair_id.slice(len(ref.tests)))


def _describe_pairs(
    ref: ComparisonSide, cmp: ComparisonSide, before: pl.DataFrame, after: pl.DataFrame
) -> pl.DataFrame:
    """The names and each side's figures for every pair. `before` and `after` are the sides' series, pair by pair."""
    old = ref.tests.select(*TEST_KEY, "failed")[before["test_row"]]
    new = cmp.tests.select("testbed", "test_id", *TEST_DESCRIPTION, "suite", "failed")[after["test_row"]]
    figures = [
        column.alias(f"{name}_{column.name.removesuffix('_index')}")
        for name, series, tests in (("ref", before, old), ("cmp", after, new))
        for column in (*series.select("mean", "stdev", "n", "series_index"), tests["failed"])
    ]
    return new.drop("failed").with_columns(
        *after.select("metric", "unit", "better"),
        *old.select(pl.col(TEST_KEY).name.prefix("ref_")),
        *figures,
        key=_series_keys(ref, before) + _series_keys(cmp, after),
        ref_metric=before["metric"],
        family=after["metric"].cast(pl.String).replace_strict(_FAMILIES, default="other", return_dtype=pl.String),
    )


def _series_keys(side: ComparisonSide, series: pl.DataFrame) -> pl.Series:
    """For each of a side's series, its half of a row's `key`: digests of its test, and of its metric and unit."""
    tests = pl.Series([_digest(row, _TEST_DIGEST_BYTES) for row in side.tests.select(TEST_KEY).rows()], dtype=pl.String)
    measures = series.select("metric", "unit").unique()
    digests = [_digest(row, _MEASURE_DIGEST_BYTES) for row in measures.rows()]
    measures = measures.with_columns(digest=pl.Series(digests, dtype=pl.String))
    own = series.select("metric", "unit").join(measures, ["metric", "unit"], nulls_equal=True, maintain_order="left")
    return tests.gather(series["test_row"]) + own["digest"]


@lru_cache(maxsize=65_536)
def _digest(names: tuple[str | None, ...], size: int) -> str:
    return blake2s("\n".join(name or "" for name in names).encode(), digest_size=size).hexdigest()


def _with_rerun_split(rows: pl.DataFrame, rerun: ComparisonSide) -> pl.DataFrame:
    """The rows with `software_percent` and `environment_percent`, whose ratios multiply to the whole change.

    `rerun` is the old version in the new environment.
    """
    means = rerun.series.select(cmp_series="series_index", rerun="mean")
    ref = pl.col("ref_mean")
    rerun_mean = pl.col("rerun")
    cmp = pl.col("cmp_mean")
    return (
        rows.join(means, "cmp_series", "left", maintain_order="left")
        .with_columns(
            software_percent=pl.when(rerun_mean != 0).then(100 * (cmp - rerun_mean) / rerun_mean.abs()),
            environment_percent=pl.when(ref != 0).then(100 * (rerun_mean - ref) / ref.abs()),
        )
        .drop("rerun")
    )


def _require_frequencies(rows: pl.DataFrame, settings: Settings) -> None:
    """Raise a UsageError if a pair spans two testbeds and the frequency of one is unknown.

    Within one testbed the frequency cancels out. Between two, an unknown one would pass for 2 GHz.
    """
    across = rows.filter(pl.col("testbed").ne_missing(pl.col("ref_testbed")))
    ends = pl.concat([across.select("testbed", "metric"), across.select(testbed="ref_testbed", metric="ref_metric")])
    unscaled = ends.filter(factor(settings.frequencies).is_null())["testbed"].unique()
    if unknown := unknown_testbeds(unscaled, settings.frequencies):
        raise UsageError(
            f"cannot normalise {', '.join(unknown)} against another testbed; add the GHz to the setting `frequencies`"
        )


def _remark(is_as_measured: pl.Expr) -> pl.Expr:
    """Why a row lacks a figure or is not normalised; null if neither is so."""
    return (
        pl.when(pl.col("ref_mean") == 0)
        .then(pl.lit("no ratio: the reference is zero"))
        .when(pl.col("p_value").is_null())
        .then(pl.lit("one run, and no noise to borrow from a trend"))
        .when(is_as_measured)
        .then(pl.lit("as measured: the testbed's frequency is unknown"))
    )


def _warnings(
    snapshot: Snapshot, question: Question, settings: Settings, ref: ComparisonSide, cmp: ComparisonSide
) -> list[str]:
    """A line for each filter that matches nothing, and one for the testbeds that cannot be normalised."""
    lines = [line for selection in question.selections for line in unmatched_filters(snapshot, selection)]
    testbeds = pl.concat([ref.tests["testbed"], cmp.tests["testbed"]]).unique().to_list()
    if question.normalise and (unknown := unknown_testbeds(testbeds, settings.frequencies)):
        lines.append(f"not normalised, for want of a frequency: {', '.join(unknown)}; add it to `frequencies`")
    return list(dict.fromkeys(lines))
