"""The trend and the changes of every trending series."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from benchlake.etl.analysis.exact_counts import exact_counts
from benchlake.etl.analysis.machines import cpu_models
from benchlake.etl.snapshot.points import offsets_of
from benchlake.etl.snapshot.schemas import CHANGES, LEVELS, STORED_SERIES, conformed
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.alerts.watching import watch_columns
from benchlake.models.arrays import Mask, Positions
from benchlake.models.detection.judging import CHANGE_PERCENT, judge
from benchlake.models.detection.peers import Company
from benchlake.models.detection.siblings import without_host_effects
from benchlake.models.detection.stretches import gather_ranges
from benchlake.models.settings import Method, Settings

# Series are analysed in slices of about this many points, which bounds the memory used.
POINTS_PER_SLICE = 250_000
# numpy releases the GIL for only a part of this work, and each further thread holds another slice in memory.
THREADS = 2


def analysed(snapshot: Snapshot, settings: Settings) -> Snapshot:
    """The snapshot with its `levels` and `changes`, and with each series marked as watched or not."""
    is_exact = exact_counts(snapshot)
    series = snapshot.stored_series.with_columns(watch_columns(snapshot.series, settings, is_exact))
    snapshot = replace(snapshot, stored_series=conformed(series, STORED_SERIES))
    analyse = partial(_analyse, snapshot, settings.method, _machine_codes(snapshot, settings.method), is_exact)
    with ThreadPoolExecutor(THREADS) as threads:
        found = list(threads.map(analyse, _slices(snapshot)))
    levels = pl.concat([LEVELS.to_frame(), *(own for own, _ in found)], rechunk=True)
    changes = pl.concat([CHANGES.to_frame(), *(own for _, own in found)], rechunk=True)
    return replace(snapshot, levels=levels.sort("start"), changes=changes.sort("point_index"))


def _machine_codes(snapshot: Snapshot, method: Method) -> list[Positions]:
    """For each way in which machines take turns at a test, a number for the machine of each result."""
    codes = []
    # A CI service's hosts are new in every run, but its few CPU models take turns as sibling hosts do.
    cpus = cpu_models(snapshot.results["environment"]).rank("dense").fill_null(0)
    if cpus.sum():
        codes.append(cpus)
    if method == "robust":
        codes.append(snapshot.results.select(pl.struct("testbed", "hosts").rank("dense")).to_series())
    return [each.to_numpy().astype(np.intp) for each in codes]


def _analyse(
    snapshot: Snapshot, method: Method, machine_codes: list[Positions], is_exact: Mask, series: Positions
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows of LEVELS and of CHANGES for these series."""
    indexes, own = gather_ranges(*snapshot.points.bounds(series))
    values = snapshot.points.values_at(indexes)
    results = snapshot.points.results_at(indexes)
    for codes in machine_codes:
        values = without_host_effects(values, own, codes[results])
    company = _company(snapshot, series, indexes)
    segments, levels, stdevs, changes = judge(values, own, method, company=company, is_exact=is_exact[series])
    # The detector gives places in `values`, which become the snapshot's indexes here.
    columns = [series[own.holding(segments.starts)], indexes[segments.starts], segments.sizes, levels, stdevs]
    places = {name: indexes[changes[name].to_numpy()] for name in ("position", "earliest", "latest")}
    changes = changes.with_columns(series_index=series[own.holding(changes["position"].to_numpy())], **places)
    return pl.DataFrame(columns, LEVELS, orient="col"), _described(snapshot, changes)


def _company(snapshot: Snapshot, series: Positions, indexes: Positions) -> Company | None:
    """Which points of a slice were measured together. Only watched series are worth the time that this costs."""
    if not snapshot.stored_series["watched"][int(series[0])]:
        return None
    runs = snapshot.results["run_index"].to_numpy()[snapshot.points.results_at(indexes)]
    return Company(runs, snapshot.stored_series["test_index"].to_numpy()[series])


def _slices(snapshot: Snapshot) -> Iterator[Positions]:
    """The trending series, some at a time. The watched ones are kept apart, as the others' outliers are wilder."""
    for is_watched in (True, False):
        series = snapshot.series.filter("trending", pl.col("watched") == is_watched)
        slice_of = offsets_of(series["count"].to_numpy())[:-1] // POINTS_PER_SLICE
        if len(series):
            yield from np.split(
                series["series_index"].to_numpy().astype(np.int64), np.flatnonzero(np.diff(slice_of)) + 1
            )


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
