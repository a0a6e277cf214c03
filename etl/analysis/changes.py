"""The trend and the changes of every trending series."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from benchlake.etl.analysis.detecting import Detected, Detections, SeriesSlice
from benchlake.etl.analysis.exact_counts import exact_counts
from benchlake.etl.analysis.machines import cpu_models
from benchlake.etl.snapshot.points import offsets_of, rows_of
from benchlake.etl.snapshot.schemas import CHANGES, LEVELS, STORED_SERIES, conformed, distinct_rows
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.workers.executors import Executor, thread_pool
from benchlake.models.alerts.watching import watch_columns
from benchlake.models.arrays import Mask, Positions
from benchlake.models.detection.judging import CHANGE_PERCENT
from benchlake.models.detection.peers import Company
from benchlake.models.detection.stretches import Stretches
from benchlake.models.settings import Method, Settings

# Series are analysed in slices of about this many points, which bounds the memory used.
POINTS_PER_SLICE = 250_000
# A job with this many unwatched points has slices of its own, which stay the same until it runs again.
POINTS_OF_LARGE_JOB = 50_000


def analysed(
    snapshot: Snapshot, settings: Settings, executor: Executor | None = None, earlier: Detections | None = None
) -> Snapshot:
    """The snapshot with its `levels` and `changes`, and with each series marked as watched or not.

    Without an executor that has workers, the slices are shared among threads.
    """
    is_exact = exact_counts(snapshot)
    series = snapshot.stored_series.with_columns(watch_columns(snapshot.series, settings, is_exact))
    snapshot = replace(snapshot, stored_series=conformed(series, STORED_SERIES))
    machines = _machine_codes(snapshot, settings.method)
    chosen = list(_slices(snapshot))
    slices = (_slice_of(snapshot, settings.method, machines, is_exact, own) for own in chosen)
    with thread_pool() as threads:
        # A small lake is done before a worker would have loaded the detector.
        is_worth_sending = len(snapshot.points) > POINTS_PER_SLICE
        workers = executor if executor and executor.has_workers and is_worth_sending else threads
        answers = (earlier or Detections()).of(slices, workers)
        found = [_located(snapshot, own, answer) for own, answer in zip(chosen, answers, strict=True)]
    levels = pl.concat([LEVELS.to_frame(), *(own for own, _ in found)], rechunk=True)
    changes = _described(snapshot, pl.concat(own for _, own in found)) if found else CHANGES.to_frame()
    return replace(snapshot, levels=levels.sort("start"), changes=changes.sort("point_index"))


def _machine_codes(snapshot: Snapshot, method: Method) -> list[np.ndarray]:
    """For each way in which machines take turns at a test, a number for the machine of each result."""
    codes = []
    # A CI service's hosts are new in every run, but its few CPU models take turns as sibling hosts do.
    cpus = cpu_models(snapshot.results["environment"]).rank("dense").fill_null(0)
    if cpus.sum():
        codes.append(cpus)
    if method == "robust":
        codes.append(distinct_rows(snapshot.results.select("testbed", "hosts"))[1])
    return [each.to_numpy() for each in codes]


def _slices(snapshot: Snapshot) -> Iterator[Positions]:
    """The trending series, some at a time. The watched ones are kept apart, as the others' outliers are wilder."""
    series = snapshot.series.select("series_index", "count", "watched", "job", "trending").filter("trending")
    others = series.remove("watched")
    others = others.with_columns(pl.when(pl.col("count").sum().over("job") >= POINTS_OF_LARGE_JOB).then("job"))
    for group in (series.filter("watched"), *others.partition_by("job")):
        if len(group):
            slice_of = offsets_of(group["count"].to_numpy())[:-1] // POINTS_PER_SLICE
            yield from np.split(
                group["series_index"].to_numpy().astype(np.int64), np.flatnonzero(np.diff(slice_of)) + 1
            )


def _slice_of(
    snapshot: Snapshot, method: Method, machines: list[np.ndarray], is_exact: Mask, series: Positions
) -> SeriesSlice:
    starts, ends = snapshot.points.bounds(series)
    indexes = rows_of(starts, ends - starts)
    results = snapshot.points.results_at(indexes)
    company = None
    if snapshot.stored_series["watched"][int(series[0])]:  # only those are worth the time that peers cost
        runs = snapshot.results["run_index"].to_numpy()[results]
        company = Company(_renumbered(runs), _renumbered(snapshot.stored_series["test_index"].to_numpy()[series]))
    own_machines = [_renumbered(codes[results]) for codes in machines]
    values = snapshot.points.values_at(indexes)
    return SeriesSlice(method, values, offsets_of(ends - starts), is_exact[series], own_machines, company)


def _renumbered(numbers: np.ndarray) -> np.ndarray:
    """The numbers without the gaps between them, so that they do not change with those that others have."""
    is_used = np.zeros(int(numbers.max()) + 1, bool)
    is_used[numbers] = True
    return (np.cumsum(is_used, dtype=np.int32) - 1).take(numbers)


def _located(snapshot: Snapshot, series: Positions, found: Detected) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A slice's rows of LEVELS, and its changes. Places in the slice become the snapshot's indexes."""
    starts, ends = snapshot.points.bounds(series)
    own = Stretches.of(ends - starts)

    def moved(table: pl.DataFrame, *places: str) -> pl.DataFrame:
        owners = own.holding(table["position"].to_numpy())
        return table.with_columns(
            pl.col(places) + pl.Series((starts - own.starts)[owners]), series_index=series[owners]
        )

    levels = moved(found.levels, "position").rename({"position": "start"})
    return conformed(levels, LEVELS), moved(found.changes, "position", "earliest", "latest")


def _described(snapshot: Snapshot, changes: pl.DataFrame) -> pl.DataFrame:
    """The detector's changes with the columns of CHANGES."""
    before = pl.col("before")
    after = pl.col("after")
    position = changes["position"].to_numpy()
    higher_is_better = snapshot.stored_series["better"].gather(changes["series_index"]) == "higher"
    described = changes.with_columns(
        point_index="position",
        result_index=snapshot.points.results_at(position),
        previous_result_index=snapshot.points.results_at(position - 1),
        change_percent=CHANGE_PERCENT,
        direction=pl.when((after > before) == higher_is_better)
        .then(pl.lit("progression"))
        .otherwise(pl.lit("regression")),
        alert=None,
        change=None,
    )
    return conformed(described, CHANGES)
