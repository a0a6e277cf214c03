"""What the lake knows of a backfill's range, in the planner's terms."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from benchlake.etl.snapshot.alerts import Alert
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.workflows.backfill.journal import BackfillRecord, Round, skips_in
from benchlake.etl.workflows.backfill.known import Comparison, Known, Neighbours, Series, SeriesName
from benchlake.etl.workflows.backfill.request import BackfillRequest
from benchlake.models.history.aliases import present_name


def read_known(
    request: BackfillRequest, snapshot: Snapshot, records: Sequence[BackfillRecord], aliases: Mapping[str, str]
) -> Known:
    """The range's runs and changes from the snapshot, and its skips and comparisons from the journal."""
    results = results_in_range(request, snapshot)
    position_of = dict(results.select("result_index", "position").rows())
    alerts = [alert for alert in Alert.from_table(snapshot.alerts) if alert.confirmed]
    return Known(
        commits=len(request.line),
        runs=Counter(results.unique("run_index")["position"].to_list()),
        skipped={request.positions[commit] for commit in skips_in(records) if commit in request.positions},
        series=list(_series(snapshot, results)),
        comparisons=_comparisons(request, records, aliases),
        alerts={ends for alert in alerts if (ends := ends_of(alert, position_of))},
    )


def results_in_range(request: BackfillRequest, snapshot: Snapshot) -> pl.DataFrame:
    """The site's rows of `snapshot.results` that are of the range's commits, with the `position` of each."""
    is_of_branch = pl.col("trending") | pl.col("branch").eq_missing(request.branch)
    results = snapshot.results.filter(is_of_branch, pl.col("side").is_null(), **request.site._asdict())
    position = pl.col("commit").cast(pl.String).replace_strict(request.positions, default=None, return_dtype=pl.Int64)
    return results.with_columns(position=position).drop_nulls("position")


def ends_of(alert: Alert, position_of: Mapping[int, int]) -> Neighbours | None:
    """The commits of the runs on either side of an alert, if both are among these results."""
    if alert.good_result_index in position_of and alert.bad_result_index in position_of:
        return Neighbours(position_of[alert.good_result_index], position_of[alert.bad_result_index])
    return None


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
) -> dict[Neighbours, Comparison]:
    comparisons: dict[Neighbours, Comparison] = {}
    positions = request.positions
    for record in records:
        if not isinstance(record, Round) or record.before not in positions or record.after not in positions:
            continue
        comparison = comparisons.setdefault(Neighbours(positions[record.before], positions[record.after]), Comparison())
        comparison.rounds += 1
        # A profiler that failed is not tried again, but another is.
        has_profiles = record.profiler is not None and record.profile_error is None
        comparison.profiled_rounds += has_profiles or request.profiler in (None, record.profiler)
        for (test_id, metric), gaps in record.gaps:
            comparison.gaps.setdefault(SeriesName(present_name(test_id, aliases), metric), []).extend(gaps)
    return comparisons
