"""The rows of a comparison as the arrays that `models.findings` groups."""

import weakref
from typing import NamedTuple

import numpy as np
import polars as pl

from benchlake.etl.analysis.alerts.watchlist import Watchlist
from benchlake.etl.queries.comparisons import Comparison
from benchlake.etl.queries.comparisons.version_names import VERSION_PAIR
from benchlake.etl.snapshot.caching import per_snapshot
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.alerts.candidates import NO_EVIDENCE, Background, Candidates
from benchlake.models.alerts.controls import MetricKind, kinds_of
from benchlake.models.alerts.scope import Trait
from benchlake.models.alerts.significance import SearchSpace
from benchlake.models.alerts.watching import is_main_metric
from benchlake.models.alerts.windows import Windows
from benchlake.models.arrays import Mask
from benchlake.models.comparison import BETTER, WORSE
from benchlake.models.csit.limits import is_at_limit
from benchlake.models.dimension import Aspect
from benchlake.models.dimensions import columns_of
from benchlake.models.findings.moves import MovedTests, Responses
from benchlake.models.findings.scopes import Features

_MOST_EVIDENCE = 100.0
"""That of a change without any noise, whose p-value is zero."""
_USED_COLUMNS = (
    *("key", "verdict", "metric", "unit", "better", "ref_mean", "cmp_mean", "change_percent", "error_percent"),
    *("chance", "testbed", "test_id", "ref_testbed", "ref_test_id", "test", "nic", "frame_size", "ref_version"),
    *("cmp_version", "ref_series", "cmp_series", "ref_last_result", "cmp_last_result"),
)
_CLEAR_EVIDENCE = 7.0
"""A p-value of one in a thousand. Of a test's rows that are this clear, the largest change leads."""
_LEADING_FIRST = (
    "kind",
    ~pl.col("is_main"),
    -pl.col("evidence").clip(upper_bound=_CLEAR_EVIDENCE),
    -pl.col("size").fill_null(np.inf),
    "key",
)


class _SeriesFacts(NamedTuple):
    kind: pl.Series
    is_main: pl.Series


@per_snapshot
def watchlist_of(snapshot: Snapshot) -> Watchlist:
    """The traits of the snapshot's tests. It is kept with a weak reference, so that an old snapshot can be freed."""
    return Watchlist(weakref.proxy(snapshot))


def described_rows(comparison: Comparison) -> pl.DataFrame:
    """The rows with what grouping needs: `test_index`, `kind`, `is_main`, `size`, `evidence` and `gain`."""
    snapshot = comparison.snapshot
    series = comparison.rows["cmp_series"]
    facts = _series_facts(snapshot)
    log_ratio = (pl.col("cmp_mean") / pl.col("ref_mean")).log()
    log_ratio = pl.when(log_ratio.is_finite()).then(log_ratio)
    return comparison.rows.select(_USED_COLUMNS).with_columns(
        snapshot.series["test_index"].gather(series),
        kind=facts.kind.gather(series),
        is_main=facts.is_main.gather(series),
        size=log_ratio.abs(),
        evidence=(-pl.col("chance").log()).clip(upper_bound=_MOST_EVIDENCE),
        gain=pl.when(pl.col("better") == "higher").then(log_ratio).otherwise(-log_ratio),
    )


def main_metric_flags(snapshot: Snapshot, series: pl.Series) -> pl.Series:
    return _series_facts(snapshot).is_main.gather(series)


def with_leading_flags(rows: pl.DataFrame) -> pl.DataFrame:
    """The better and worse `described_rows`, of which one of each test and verdict `leads`: a main metric's.

    Each row that `speaks` is a leading one, or another main metric.
    """
    moved = rows.filter(pl.col("verdict").is_in([WORSE, BETTER])).sort(_LEADING_FIRST)
    leads = pl.struct("test_index", "verdict").is_first_distinct()
    return moved.with_columns(leads=leads, speaks=leads | pl.col("is_main"), versions=VERSION_PAIR)


def responses_of(snapshot: Snapshot, rows: pl.DataFrame) -> Responses:
    """What each test did in each kind of metric, by its most precise main row among these `described_rows`."""
    known = rows.select("kind", "test_index", "is_main", "gain", "error_percent").with_row_index("row").drop_nulls()
    known = known.filter(pl.col("is_main") | ~pl.col("is_main").any().over("kind", "test_index"))
    places = known.sort("error_percent", "row").unique(["kind", "test_index"], keep="first")["row"]
    chosen = rows[places].remove(is_at_limit(pl.min_horizontal("ref_mean", "cmp_mean")))
    responses = Responses(*np.full((2, len(MetricKind), len(snapshot.tests)), np.nan))
    cells = chosen["kind"].to_numpy(), chosen["test_index"].to_numpy()
    responses.gain[cells] = chosen["gain"].to_numpy()
    responses.error[cells] = chosen["error_percent"].to_numpy() / 100
    return responses


def flags_of_tests(snapshot: Snapshot, rows: pl.DataFrame) -> Mask:
    """For each test of the snapshot, whether one of the rows has its `test_index`."""
    flags = np.zeros(len(snapshot.tests), bool)
    flags[rows["test_index"].to_numpy()] = True
    return flags


def features_of(snapshot: Snapshot, compared: Mask, moved: Mask) -> Features:
    """What the moved tests can share: an alert's traits, and also their type, name and stream."""
    watchlist = watchlist_of(snapshot)
    # Between releases, the searches may lose what the plain rates keep.
    methods = {name: Trait.of(snapshot.tests[name]) for name in columns_of(Aspect.METHOD)}
    others = {"stream": watchlist.streams, "test": watchlist.names}
    traits = watchlist.dimension_traits | methods | watchlist.parameter_traits(moved) | others
    return Features.of(traits, watchlist.tests_by_word(moved), compared)


def moved_tests(
    snapshot: Snapshot, leading: pl.DataFrame, sign: int, responses: Responses, features: Features, compared: Mask
) -> MovedTests:
    """Leading rows of one verdict, as changes that all came at one moment. Their suspects are not read yet."""
    watchlist = watchlist_of(snapshot)
    count = len(leading)
    always = Windows(np.zeros(count), np.ones(count))
    none = np.zeros(count, bool)
    background = Background(
        watchlist.family,
        watchlist.suite_or_family,
        watchlist.sites.codes,
        watchlist.traits,
        lambda rows, _start, _end: moved.steady(rows),
        SearchSpace(int(compared.sum()), 1),
    )
    candidates = Candidates(
        series=leading["cmp_series"].to_numpy().astype(np.intp),
        test=leading["test_index"].to_numpy().astype(np.intp),
        likeliest=always,
        plausible=always,
        nearby=always,
        far=always,
        size=leading["size"].to_numpy(),
        evidence=leading["evidence"].to_numpy(),
        confirmed=~none,
        drift=none,
        ramp=np.full(count, np.nan),
        sharp=~none,
        suspect=np.full(count, NO_EVIDENCE),
        background=background,
    )
    names = watchlist.names.codes[candidates.test]
    moved: MovedTests = MovedTests(candidates, leading["kind"].to_numpy(), names, sign, responses, features, compared)
    return moved


@per_snapshot
def _series_facts(snapshot: Snapshot) -> _SeriesFacts:
    is_main = snapshot.series.select(is_main_metric()).to_series()
    return _SeriesFacts(pl.Series(kinds_of(snapshot.series["metric"])), is_main)
