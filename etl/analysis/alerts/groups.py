"""Grouping a snapshot's watched changes. The rules are in models/alerts; this gives them their arrays."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from benchlake.etl.analysis.alerts.controls import ControlSeries
from benchlake.etl.analysis.alerts.timeline import Timeline
from benchlake.etl.analysis.alerts.watchlist import Watchlist
from benchlake.models.alerts.candidates import Background, Candidates, Group
from benchlake.models.alerts.grouping import group_changes
from benchlake.models.arrays import Mask, Positions


def alert_groups(watchlist: Watchlist, watched: pl.DataFrame) -> Iterator[tuple[Group, pl.DataFrame]]:
    """Each group with its rows of `watched`. Streams and directions are grouped apart."""
    timeline = Timeline(watchlist)
    controls = ControlSeries(watchlist)
    described = watched.hstack(watchlist.snapshot.series.select("stream", "test_index")[watched["series_index"]])
    for part in described.sort("stream", "direction", maintain_order=True).partition_by("stream", "direction"):
        for group in group_changes(_candidates(part, watchlist, timeline, controls)):
            yield group, part.select(watched.columns)[group.rows]


def _candidates(changes: pl.DataFrame, watchlist: Watchlist, timeline: Timeline, controls: ControlSeries) -> Candidates:
    def steady_tests(rows: Positions, start: float, end: float) -> Mask:
        return controls.reactions(changes[rows], start, end).steady

    return Candidates(
        series=changes["series_index"].to_numpy().astype(np.intp),
        test=changes["test_index"].to_numpy().astype(np.intp),
        likeliest=timeline.likeliest(changes),
        plausible=timeline.plausible(changes),
        nearby=timeline.nearby(changes),
        evidence=changes["evidence"].to_numpy(),
        confirmed=changes["confirmed"].to_numpy(),
        drift=changes["drift"].to_numpy(),
        ramp=changes["ramp"].to_numpy(),
        suspect=changes["suspect"].to_numpy(),
        background=Background(watchlist.family, watchlist.traits, steady_tests, watchlist.search_space),
    )
