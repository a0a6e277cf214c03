"""The trend and the changes of every trending series."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import polars as pl

from benchlake.etl.analysis.machines import cpu_models
from benchlake.etl.snapshot.points import offsets_of
from benchlake.etl.snapshot.schemas import CHANGES, LEVELS
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.alerts.watching import watch_columns
from benchlake.models.arrays import Positions
from benchlake.models.detection.judging import CHANGE_PERCENT, judge
from benchlake.models.detection.siblings import without_host_effects
from benchlake.models.detection.stretches import between
from benchlake.models.settings import Settings

# Series are analysed in slices of about this many points, which bounds the memory used.
POINTS_PER_SLICE = 250_000
THREADS = 2


def analysed(snapshot: Snapshot, settings: Settings) -> Snapshot:
    snapshot = replace(
        snapshot, stored_series=snapshot.stored_series.with_columns(watch_columns(snapshot.series, settings))
    )
    machines = (
        snapshot.results.select(pl.struct("testbed", "hosts").rank("dense")).to_series().to_numpy().astype(np.intp)
    )
    cpus = cpu_models(snapshot.results["environment"]).rank("dense").fill_null(0).to_numpy().astype(np.intp)

    def analyse(series: Positions) -> tuple[pl.DataFrame, pl.DataFrame]:
        rows, own = between(*snapshot.points.bounds(series))
        values = snapshot.points.values_at(rows)
        results = snapshot.points.results_at(rows)
        # A CI service's hosts are new in every run, but its few CPU models take turns as siblings do.
        if cpus.any():
            values = without_host_effects(values, own, cpus[results])
        if settings.method == "robust":
            values = without_host_effects(values, own, machines[results])
        segments, levels, stdevs, changes = judge(values, own, settings.method)
        columns = [series[own.holding(segments.starts)], rows[segments.starts], segments.sizes, levels, stdevs]
        places = {name: rows[changes[name].to_numpy()] for name in ("position", "earliest", "latest")}
        changes = changes.with_columns(series_index=series[own.holding(changes["position"].to_numpy())], **places)
        return pl.DataFrame(columns, LEVELS, orient="col"), _described(snapshot, changes)

    with ThreadPoolExecutor(THREADS) as threads:
        found = [(pl.DataFrame(schema=LEVELS), pl.DataFrame(schema=CHANGES)), *threads.map(analyse, _slices(snapshot))]
    groups, changes = (pl.concat(tables, rechunk=True) for tables in zip(*found, strict=True))
    return replace(snapshot, levels=groups.sort("start"), changes=changes.sort("point_index"))


def _slices(snapshot: Snapshot) -> Iterator[Positions]:
    """Watched series are kept apart from the others, whose wilder outliers would make theirs look common."""
    for is_watched in (True, False):
        series = snapshot.series.filter("trending", pl.col("watched") == is_watched)
        slice_of = offsets_of(series["count"].to_numpy())[:-1] // POINTS_PER_SLICE
        if len(series):
            yield from np.split(
                series["series_index"].to_numpy().astype(np.int64), np.flatnonzero(np.diff(slice_of)) + 1
            )


def _described(snapshot: Snapshot, changes: pl.DataFrame) -> pl.DataFrame:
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
    return described.select(CHANGES.names()).cast(CHANGES)
