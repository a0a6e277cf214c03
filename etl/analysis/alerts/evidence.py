"""Limiting the evidence for a change by the noise of the series that are like its own."""

import polars as pl

from benchlake.etl.snapshot.tables import Snapshot

# The noise of a series' peers weighs as much as this many runs of its own: much in a short series only.
RUNS_THAT_PEERS_COUNT_FOR = 4


def moderated_evidence(snapshot: Snapshot, changes: pl.DataFrame) -> pl.Series:
    """Each change's evidence, capped at what its size would give with the least noise that its series can have.

    Among thousands of short series, some look quiet by luck, and any wobble in them would look like proof.
    """
    series = snapshot.series.select(
        least_variance=_least_variances(snapshot), first="start", end=pl.col("start") + pl.col("count")
    )
    position = pl.col("point_index")
    follows_change = pl.col("series_index").diff() == 0
    runs_before = position - pl.when(follows_change).then(position.shift(1)).otherwise("first")
    runs_after = pl.when(follows_change.shift(-1)).then(position.shift(-1)).otherwise("end") - position
    variance_of_step = pl.col("least_variance") * (1 / runs_before + 1 / runs_after)
    cap = (pl.col("change_percent") / 100) ** 2 / (2 * variance_of_step)
    described = changes.hstack(series[changes["series_index"]])
    return described.select(pl.min_horizontal("evidence", cap.fill_nan(None))).to_series()


def _least_variances(snapshot: Snapshot) -> pl.Series:
    """For each series, its relative variance if it had no noise but for a few runs with that of its metric."""
    count = pl.col("count")
    variance = (pl.col("stdev") / pl.col("level")) ** 2
    own = (
        snapshot.levels.filter(pl.col("level") != 0, count > 1)
        .group_by("series_index")
        .agg(variance=(variance * count).sum() / (count - 1).sum())
    )
    series = snapshot.series.join(own, "series_index", "left", maintain_order="left")
    weight = RUNS_THAT_PEERS_COUNT_FOR / (RUNS_THAT_PEERS_COUNT_FOR + count)
    return series.select(pl.col("variance").median().over("stream", "metric") * weight).to_series()
