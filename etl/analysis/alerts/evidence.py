"""A second opinion on the evidence for changes, from the noise of series like theirs."""

import polars as pl

from benchlake.etl.snapshot.tables import Snapshot

RUNS_THAT_PEERS_COUNT_FOR = 4


def moderated_evidence(snapshot: Snapshot, changes: pl.DataFrame) -> pl.Series:
    """Among thousands of short series, some look quiet by luck, and any wobble in them looks like proof.

    So a series is taken to be at least as noisy as if it had a few more runs, with the usual noise of its metric.
    """
    count = pl.col("count")
    variance = (pl.col("stdev") / pl.col("level")) ** 2
    own = (
        snapshot.levels.filter(pl.col("level") != 0, count > 1)
        .group_by("series_index")
        .agg(variance=(variance * count).sum() / (count - 1).sum())
    )
    series = snapshot.series.join(own, "series_index", "left", maintain_order="left")
    weight = RUNS_THAT_PEERS_COUNT_FOR / (RUNS_THAT_PEERS_COUNT_FOR + count)
    limits = series.select(
        least=pl.col("variance").median().over("stream", "metric") * weight, end=pl.col("start") + count, first="start"
    )
    position = pl.col("point_index")
    is_same_series = pl.col("series_index").diff() == 0
    left = position - pl.when(is_same_series).then(position.shift(1)).otherwise("first")
    right = pl.when(is_same_series.shift(-1)).then(position.shift(-1)).otherwise("end") - position
    most = (pl.col("change_percent") / 100) ** 2 / (2 * pl.col("least") * (1 / left + 1 / right))
    return (
        changes.hstack(limits[changes["series_index"]])
        .select(pl.min_horizontal("evidence", most.fill_nan(None)))
        .to_series()
    )
