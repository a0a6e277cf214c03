"""A release in a few figures: its tests and failures by group and testbed, and how they stand against the last one."""

from typing import NamedTuple, get_args
from weakref import ref

import polars as pl

from benchlake.etl.queries.bounded_cache import BoundedCache, frame_bytes
from benchlake.etl.queries.comparisons import Question, compare, summarise
from benchlake.etl.queries.comparisons.summary import PLACE_KEYS, with_suite_as_group
from benchlake.etl.queries.releases.notes import RELEASE_KEYS
from benchlake.etl.queries.releases.values import release_series
from benchlake.etl.queries.releases.versions import release_version_mask, releases_before, selected_releases
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.comparison import BETTER, TOO_FEW, WORSE
from benchlake.models.metric_info import Family
from benchlake.models.selection import Selection
from benchlake.models.settings import Settings

# An overview is a few hundred numbers, and comparing two whole releases for it takes most of a view's time.
MOST_BYTES = 2**20
_CHANGE_SCHEMA = pl.Schema(
    {
        **dict.fromkeys((*PLACE_KEYS, "family", "better"), pl.String()),
        **dict.fromkeys(("change_percent", "gain_percent"), pl.Float64()),
        **dict.fromkeys(("rows", "worse_rows", "better_rows", "too_few_rows"), pl.UInt32()),
    }
)


class ReleaseOverview(NamedTuple):
    release: str
    question: Question | None
    """The previous release against this one. None if no earlier release has a result for the filters."""
    cells: pl.DataFrame
    """A row for each of PLACE_KEYS that has a result.

    - `tests`, and those that `failed` in every run, are `mixed`, or are `measured`.
    - `rows` of the comparison, with `worse_rows`, `better_rows` and `too_few_rows`; 0 where nothing pairs up.
    - `change_percent` and `gain_percent`, as in `Summary.means`, of the cell's first `family` and `better`; or null.
    """


_kept: BoundedCache[ReleaseOverview] = BoundedCache(MOST_BYTES, lambda overview: frame_bytes(overview.cells))


def release_overview(snapshot: Snapshot, selection: Selection) -> ReleaseOverview | None:
    """The overview of the newest release that the selection names. None if it selects no result."""
    if not (names := selected_releases(snapshot, selection)):
        return None
    # The reference is weak, so that the cache does not keep a superseded snapshot in memory.
    return _kept.get_or_compute((ref(snapshot), selection), lambda: _overview(snapshot, selection, names))


def _overview(snapshot: Snapshot, selection: Selection, names: list[str]) -> ReleaseOverview:
    own = selection.narrowed(release=names[-1])
    question = _against_previous(snapshot, own, names)
    changes = _changes(snapshot, question) if question else pl.DataFrame(schema=_CHANGE_SCHEMA)
    cells = _test_counts(snapshot, own).join(changes, PLACE_KEYS, "left", nulls_equal=True)
    return ReleaseOverview(names[-1], question, cells.with_columns(pl.col("^.*rows$").fill_null(0)))


def _against_previous(snapshot: Snapshot, selection: Selection, names: list[str]) -> Question | None:
    """The last of `names` against the one before it there, or else against the lake's release before it."""
    where = selection.without(*RELEASE_KEYS)
    candidates = names if len(names) > 1 else selected_releases(snapshot, where)
    earlier = [name for name in releases_before(snapshot, names[-1]) if name in candidates]
    if not earlier:
        return None
    compared = Selection(tuple(pair for pair in selection.filters if pair[0] in RELEASE_KEYS))
    return Question(Selection((("release", earlier[-1]),)), compared, where)


def _test_counts(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    results = snapshot.results.select("test_index", "passed").filter(release_version_mask(snapshot, selection))
    tests = results.group_by("test_index").agg(ever=pl.col("passed").any(), always=pl.col("passed").all())
    places = with_suite_as_group(snapshot.tests.select(PLACE_KEYS)[tests["test_index"]]).cast(pl.String)
    measured = release_series(snapshot, selection)["test_index"].unique()
    counted = tests.hstack(places).group_by(PLACE_KEYS)
    return counted.agg(
        tests=pl.len(),
        failed=(~pl.col("ever")).sum(),
        mixed=(pl.col("ever") & ~pl.col("always")).sum(),
        measured=pl.col("test_index").is_in(measured.implode()).sum(),
    )


def _changes(snapshot: Snapshot, question: Question) -> pl.DataFrame:
    """The verdicts of each cell, and the mean change of its first family: rates and delays have no common mean."""
    rows = compare(snapshot, question, Settings()).rows  # Only normalising reads the settings.
    verdict = pl.col("verdict")
    counts = (
        with_suite_as_group(rows)
        .group_by(PLACE_KEYS)
        .agg(
            rows=pl.len(),
            worse_rows=(verdict == WORSE).sum(),
            better_rows=(verdict == BETTER).sum(),
            too_few_rows=(verdict == TOO_FEW).sum(),
        )
    )
    means = summarise(rows).means.drop("rows")
    first_means = means.sort(pl.col("family").cast(pl.Enum(get_args(Family))), pl.col("better").cast(pl.String))
    first_means = first_means.unique(PLACE_KEYS, keep="first")
    joined = counts.join(first_means, PLACE_KEYS, "left", nulls_equal=True)
    return joined.select(_CHANGE_SCHEMA.names()).cast(_CHANGE_SCHEMA)
