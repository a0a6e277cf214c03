"""What the lake knows of a backfill's range, in the planner's terms."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from benchlake.etl.analysis.loading import load_snapshot
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.workflows.backfill.journal import BackfillRecord, Round, journal_of, skips_in
from benchlake.etl.workflows.backfill.known import CommitPair, Known, PairedRounds, Series, SeriesName
from benchlake.etl.workflows.backfill.request import BackfillRequest
from benchlake.models.history.aliases import present_name
from benchlake.models.settings import Settings


class RangeState(NamedTuple):
    """What the lake holds at one moment."""

    snapshot: Snapshot
    records: list[BackfillRecord]
    results: pl.DataFrame
    """The site's rows of `snapshot.results` that are of the range's commits, with the `position` of each."""
    known: Known


def read_range(lake: LakeStore, settings: Settings, request: BackfillRequest) -> RangeState:
    """The range's runs and changes from the snapshot, and its skips and comparisons from the journal."""
    snapshot = load_snapshot(lake, settings)
    records = journal_of(request.site).read(lake)
    results = _results_in_range(request, snapshot)
    known = Known(
        commits=len(request.line),
        runs=Counter(results.unique("run_index")["position"].to_list()),
        skipped={request.positions[commit] for commit in skips_in(records) if commit in request.positions},
        series=list(_series(snapshot, results)),
        comparisons=_comparisons(request, records, settings.aliases),
        alerts=set(alerts_within(snapshot.alerts, results).values()),
    )
    return RangeState(snapshot, records, results, known)


def alerts_within(alerts: pl.DataFrame, results: pl.DataFrame) -> dict[str, CommitPair]:
    """By id, the commits of the runs on either side of each confirmed alert that has both among these results."""
    position_of = dict(results.select("result_index", "position").rows())
    ends = alerts.filter("confirmed").select("id", "good_result_index", "bad_result_index").rows()
    return {
        alert_id: CommitPair(position_of[good], position_of[bad])
        for alert_id, good, bad in ends
        if good in position_of and bad in position_of
    }


def _results_in_range(request: BackfillRequest, snapshot: Snapshot) -> pl.DataFrame:
    is_of_branch = pl.col("trending") | pl.col("branch").eq_missing(request.branch)
    results = snapshot.results.filter(is_of_branch, pl.col("side").is_null(), **request.site._asdict())
    position = pl.col("commit").cast(pl.String).replace_strict(request.positions, default=None, return_dtype=pl.Int64)
    return results.with_columns(position=position).drop_nulls("position")


def _series(snapshot: Snapshot, results: pl.DataFrame) -> Iterator[Series]:
    """The watched series of these results, each without its points outside them."""
    positions = np.full(len(snapshot.results), -1)
    positions[results["result_index"].to_numpy()] = results["position"].to_numpy()
    watched = snapshot.series.filter("watched", pl.col("test_index").is_in(results["test_index"].implode()))
    columns = ("series_index", "test_id", "metric", "start", "count", "least_change")
    for index, test_id, metric, start, count, least_change in watched.select(columns).rows():
        points = np.arange(start, start + count)
        points = points[positions[snapshot.points.results_at(points)] >= 0]
        if not len(points):
            continue
        level_starts = np.searchsorted(points, snapshot.levels.filter(series_index=index)["start"].to_numpy())
        drifts = snapshot.changes.filter("drift", series_index=index).select(pl.col("earliest") - 1, "latest")
        own = positions[snapshot.points.results_at(points)]
        order = np.argsort(own, kind="stable")  # the lake's order, unless it lacks some commits' ancestry
        yield Series(
            name=SeriesName(test_id, metric),
            positions=own[order],
            values=snapshot.points.values_at(points[order]),
            level_starts=sorted({0, *level_starts.tolist()} - {len(points)}),
            drifts=list(map(tuple, np.searchsorted(points, drifts.to_numpy()).clip(0, len(points) - 1).tolist())),
            least_size=least_change / 100,
        )


def _comparisons(
    request: BackfillRequest, records: Sequence[BackfillRecord], aliases: Mapping[str, str]
) -> dict[CommitPair, PairedRounds]:
    comparisons: dict[CommitPair, PairedRounds] = {}
    positions = request.positions
    for record in records:
        if not isinstance(record, Round) or record.before not in positions or record.after not in positions:
            continue
        comparison = comparisons.setdefault(
            CommitPair(positions[record.before], positions[record.after]), PairedRounds()
        )
        comparison.rounds += 1
        # A profiler that failed is not tried again, but another is.
        has_profiles = record.profiler is not None and record.profile_error is None
        comparison.profiled_rounds += has_profiles or request.profiler in (None, record.profiler)
        for (test_id, metric), gaps in record.gaps:
            comparison.gaps.setdefault(SeriesName(present_name(test_id, aliases), metric), []).extend(gaps)
    return comparisons
