"""Running a comparison: read both sides, pair their series, and judge each pair."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import polars as pl

from benchlake.etl.queries.comparisons.branches import names_main
from benchlake.etl.queries.comparisons.judging import JUDGED_COLUMNS, judge_pairs
from benchlake.etl.queries.comparisons.keys import key_parts
from benchlake.etl.queries.comparisons.measures import measures_of
from benchlake.etl.queries.comparisons.order import worst_first
from benchlake.etl.queries.comparisons.pairing import pair_series, pairing_identities
from benchlake.etl.queries.comparisons.question import Question, newest_within, side_texts
from benchlake.etl.queries.comparisons.sides import ComparisonSide, bare_branches, read_side, rerun_mask, side_masks
from benchlake.etl.queries.comparisons.summary import Summary, summarise
from benchlake.etl.queries.comparisons.unpaired import list_unpaired
from benchlake.etl.queries.comparisons.version_names import listed_versions, versions_of
from benchlake.etl.queries.releases.versions import stray_warnings
from benchlake.etl.snapshot.matching import unmatched_filters
from benchlake.etl.snapshot.schemas import TEST_KEY
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.comparison import TOO_FEW
from benchlake.models.csit.normalisation import factor, unknown_testbeds
from benchlake.models.dimension import Aspect
from benchlake.models.dimensions import columns_of
from benchlake.models.errors import UsageError
from benchlake.models.selection import SERIES_KEYS
from benchlake.models.settings import Settings

TEST_DESCRIPTION = (*columns_of(Aspect.SUBJECT, Aspect.SETUP), "test", *columns_of(Aspect.METHOD), "stream")
"""The columns that describe a row's test, beside its id and testbed."""
_RERUN_COLUMNS = ("software_percent", "environment_percent")
_RUN_COLUMNS = ("job", "build", "start_time", "dut_version", "hosts", "testbed", "test_id")
_SIDE_COLUMNS = ("mean", "stdev", "n", "series_index", "version", "first_result", "last_result", "spans_step")
_SIDE_NAMES = {"ref": "the reference", "cmp": "the compared side"}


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
    - `change_percent change_stdev`, the 95% interval `change_low change_high`, and `error_percent`, its standard error.
    - `p_value`, `verdict` (of `models.comparison.VERDICTS`), `borrowed_noise`, `noise_from`, and a `remark`.
    - `software_percent environment_percent`, where the old version ran again in the new release.
    - `ref_version cmp_version`: what each side measured. `normalised` says whether the values are scaled.
    - `ref_series cmp_series`: rows of `snapshot.series`; `ref_first_result`, `ref_last_result` and the same for `cmp`.
    - `chance`: the most cautious p-value, on which the verdict rests.
    """
    unpaired: pl.DataFrame
    """A row for each test: status (failed, vanished or new), side (ref or cmp: where it failed, or where it ran),
    testbed, test_id, metrics (those without a counterpart), runs, message, the GROUPING, test, stream,
    version and test_index."""
    warnings: list[str]
    snapshot: Snapshot
    sides: tuple[ComparisonSide, ComparisonSide]

    @property
    def labels(self) -> tuple[str, str]:
        """Of the reference and of the compared side."""
        return self.question.labels

    @property
    def versions(self) -> tuple[str, str]:
        """What the reference and the compared side measured, in a few words each."""
        return listed_versions(self.sides[0].versions), listed_versions(self.sides[1].versions)

    @property
    def size_in_bytes(self) -> int:
        """An estimate, from its large tables."""
        tables = [self.rows, *(table for side in self.sides for table in (side.series, side.values))]
        return int(sum(table.estimated_size() for table in tables))

    @cached_property
    def summary(self) -> Summary:
        return summarise(self.rows)

    @cached_property
    def values(self) -> pl.DataFrame:
        """`values_of` all rows. It is large, so it is made only when asked for."""
        return self.values_of(self.rows)

    def values_of(self, rows: pl.DataFrame, kept: Sequence[str] = ()) -> pl.DataFrame:
        """A row for each run behind these rows, in their order.

        The columns are key, side (ref or cmp), job, build, start_time, dut_version, hosts, testbed, test_id, metric,
        unit, value, outlier (left out of the statistics), version, normalised, and the rows' own columns in `kept`.
        """
        parts = [
            rows.select("key", "normalised", *kept, series_index=f"{name}_series", side=pl.lit(name))
            .with_row_index("row")
            .join(side.values, "series_index", maintain_order="left_right")
            for name, side in zip(("ref", "cmp"), self.sides, strict=True)
        ]
        values = pl.concat(parts).sort("row", maintain_order=True)
        runs = self.snapshot.results.select(_RUN_COLUMNS)[values["result_index"]]
        measures = self.snapshot.series.select("metric", "unit")[values["series_index"]]
        version = versions_of(self.snapshot, values["result_index"]).alias("version")
        return values.select("key", "side", *runs, *measures, "value", "outlier", version, "normalised", *kept)


def compare(snapshot: Snapshot, question: Question, settings: Settings) -> Comparison:
    """Pair the series of the question's two sides, and judge each pair."""
    ref_mask, cmp_mask = side_masks(snapshot, question)
    ref_selection, cmp_selection = question.selections
    is_ref_branch, is_cmp_branch = bare_branches(question)
    # Most of this work is in polars and numpy, which leave the second core to the other thread.
    with ThreadPoolExecutor(1) as thread:
        reading = thread.submit(
            read_side, snapshot, ref_mask, ref_selection, question, settings, is_branch=is_ref_branch
        )
        cmp = read_side(snapshot, cmp_mask, cmp_selection, question, settings, is_branch=is_cmp_branch)
        ref = reading.result()
        differing = _differing_keys(question, ref, cmp)
        ref, cmp = _with_pair_ids(snapshot, ref, cmp, differing)
        is_filtered = any(side.values(key) for side in question.selections for key in SERIES_KEYS)
        unpaired_tests = thread.submit(list_unpaired, ref, cmp, is_filtered=is_filtered)
        pairs = pair_series(ref.series, cmp.series)
        before = ref.series.select(JUDGED_COLUMNS)[pairs["ref_row"]]
        after = cmp.series.select(JUDGED_COLUMNS)[pairs["cmp_row"]]
        judged = judge_pairs(snapshot, before, after, question.least_percent)
    # Sorted before they are described, while they have a quarter of their columns.
    judged = worst_first(judged.hstack(pairs))
    rows = _describe_pairs(snapshot, ref, cmp, judged).hstack(judged.drop(pairs.columns))
    is_as_measured = factor(settings.frequencies).is_null() if question.normalise else pl.lit(False)
    if question.normalise:
        _require_frequencies(rows, settings)
    if (rerun := rerun_mask(snapshot, question, ref_mask, cmp_mask)).any():
        rows = _with_rerun_split(rows, read_side(snapshot, rerun, cmp_selection, question, settings))
    else:
        rows = rows.with_columns(pl.lit(None, pl.Float64).alias(name) for name in _RERUN_COLUMNS)
    is_scaled = ~is_as_measured & (factor(settings.frequencies) != 1) if question.normalise else pl.lit(False)
    rows = rows.with_columns(remark=_remark(is_as_measured), normalised=is_scaled)
    warnings = [*_warnings(snapshot, question, settings, ref, cmp), *_step_warnings(rows)]
    return Comparison(question, rows, unpaired_tests.result(), warnings, snapshot, (ref, cmp))


def _differing_keys(question: Question, ref: ComparisonSide, cmp: ComparisonSide) -> frozenset[str]:
    """The filter keys on which the sides differ, with `testbed` if they are jobs or hosts of two different testbeds."""
    before = ref.tests["testbed"].unique().to_list()
    after = cmp.tests["testbed"].unique().to_list()
    is_implied = question.differing & {"job", "host"} and len(before) == len(after) == 1 and before != after
    return question.differing | {"testbed"} if is_implied else question.differing


def _with_pair_ids(
    snapshot: Snapshot, ref: ComparisonSide, cmp: ComparisonSide, differing: frozenset[str]
) -> tuple[ComparisonSide, ComparisonSide]:
    """Both sides with `pair_id` in their tests and `match` in their series: numbers that counterparts share."""
    pair_id = pl.concat(pairing_identities(snapshot, side.tests, differing) for side in (ref, cmp)).rank("dense")
    measures = measures_of(snapshot).table

    def numbered(side: ComparisonSide, own: pl.Series) -> ComparisonSide:
        measure = side.series["measure"]
        kind = measures["quantity"].gather(measure) if "metric" in differing else measure
        series = side.series.with_columns(
            match=own.cast(pl.Int64).gather(side.series["test_row"]) * len(measures) + kind
        )
        return replace(side, tests=side.tests.with_columns(pair_id=own), series=series)

    return numbered(ref, pair_id.head(len(ref.tests))), numbered(cmp, pair_id.slice(len(ref.tests)))


def _describe_pairs(snapshot: Snapshot, ref: ComparisonSide, cmp: ComparisonSide, pairs: pl.DataFrame) -> pl.DataFrame:
    """The names and each side's figures, for rows of `pair_series`."""
    before = ref.series.select("test_row", "measure", *_SIDE_COLUMNS)[pairs["ref_row"]]
    after = cmp.series.select("test_row", "measure", *_SIDE_COLUMNS)[pairs["cmp_row"]]
    measures = measures_of(snapshot).table
    old = ref.tests.select(*TEST_KEY, "failed")[before["test_row"]]
    new = cmp.tests.select("testbed", "test_id", *TEST_DESCRIPTION, "suite", "failed")[after["test_row"]]
    figures = [
        column.alias(f"{name}_{column.name.removesuffix('_index')}")
        for name, series, tests in (("ref", before, old), ("cmp", after, new))
        for column in (*series.select(_SIDE_COLUMNS), tests["failed"])
    ]
    return new.drop("failed").with_columns(
        *measures.select("metric", "unit", "better", "family")[after["measure"]],
        *old.select(pl.col(TEST_KEY).name.prefix("ref_")),
        *figures,
        key=pl.concat_str([*key_parts(snapshot, ref.tests, before), *key_parts(snapshot, cmp.tests, after)]),
        ref_metric=measures["metric"].gather(before["measure"]),
    )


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
    """Why a row lacks a figure or is not normalised, and which of its sides span a step; null if none is so."""
    lacks = {
        "no ratio: the reference is zero": pl.col("ref_mean") == 0,
        "too few runs, and no noise to borrow": pl.col("p_value").is_null(),
        "one run lies far out, which another would confirm or clear": pl.col("verdict") == TOO_FEW,
        "as measured: the testbed's frequency is unknown": is_as_measured,
    }
    steps = [(None, f"{name} spans a step") for name in _SIDE_NAMES.values()]
    # Every possible remark is spelled once, and each row gets the number of its own.
    remarks = ["; ".join(filter(None, parts)) or None for parts in product([*lacks, None], *steps)]
    lack = pl.coalesce(*(pl.when(applies).then(number) for number, applies in enumerate(lacks.values())), len(lacks))
    return pl.lit(pl.Series(remarks)).gather(4 * lack + 2 * pl.col("ref_spans_step") + pl.col("cmp_spans_step"))


def _step_warnings(rows: pl.DataFrame) -> list[str]:
    """A line for each side whose means mix the levels before and after a step."""
    counts = {name: int(rows[f"{side}_spans_step"].sum()) for side, name in _SIDE_NAMES.items()}
    return [
        f"{name} spans a step in {count:,} of {len(rows):,} rows, so its mean mixes two levels; narrow its dates"
        for name, count in counts.items()
        if count
    ]


def _warnings(
    snapshot: Snapshot, question: Question, settings: Settings, ref: ComparisonSide, cmp: ComparisonSide
) -> list[str]:
    """Lines on filters that match nothing, stray versions, and testbeds that cannot be normalised."""
    lines = []
    for selection, side in zip(question.selections, (ref, cmp), strict=True):
        is_main = side.mask.any() and all(map(names_main, selection.values("branch")))
        lines += unmatched_filters(snapshot, selection.without("branch") if is_main else selection)
        lines += stray_warnings(snapshot, selection)
    if not ref.mask.any() and not cmp.mask.any() and not lines and (other := newest_within(snapshot, question.where)):
        sides = " against ".join(" ".join(side_texts(side)) for side in (other.cmp, other.ref))
        lines.append(f"neither side has a result for these filters; the newest that do are {sides}")
    testbeds = pl.concat([ref.tests["testbed"], cmp.tests["testbed"]]).unique().to_list()
    if question.normalise and (unknown := unknown_testbeds(testbeds, settings.frequencies)):
        lines.append(f"not normalised, for want of a frequency: {', '.join(unknown)}; add it to `frequencies`")
    return list(dict.fromkeys(lines))
