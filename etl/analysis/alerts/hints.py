"""Signs that the lab changed, rather than the software under test."""

import numpy as np
import polars as pl

from benchlake.etl.analysis.alerts.controls import Reactions
from benchlake.etl.analysis.alerts.timeline import VERSION, Timeline
from benchlake.etl.snapshot.points import rows_of
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.csit.alerts import LOOPBACK_HINT, SOFTWARE, loopback_tests
from benchlake.models.versions import short_version

# Enough runs on each side for hosts that take turns to turn up on both.
RUNS_FOR_HOSTS = 5


class LabHints:
    """Words the signs that some changes of one snapshot show."""

    def __init__(self, snapshot: Snapshot, timeline: Timeline) -> None:
        self._snapshot = snapshot
        self._timeline = timeline
        self._versions = snapshot.results.select(VERSION).to_series()
        self._has_several_hosts = snapshot.results["hosts"].n_unique() > 1

    def of(self, changes: pl.DataFrame, reactions: Reactions) -> list[str]:
        """A sentence for each sign that most of these changes show. `changes` has the columns of their series too."""
        snapshot = self._snapshot
        half = len(changes) / 2
        hints = []

        kept = [old for old, new in _on_both_sides(self._versions, changes) if old == new]
        if len(kept) > half:
            hints.append(f"The version did not change: it is {short_version(kept[0])} on both sides.")

        generators = [(old, new) for old, new in _on_both_sides(snapshot.results["tg_version"], changes) if old != new]
        if len(generators) > half:
            hints.append(f"The traffic generator changed from {generators[0][0]} to {generators[0][1]}.")

        moves = _host_moves(snapshot, self._timeline, changes) if self._has_several_hosts else []
        if len(moves) > half:
            hints.append(f"The hosts changed from {moves[0][0]} to {moves[0][1]}.")

        # Loopback tests run weekly, so their values tell weeks before a change of their own is confirmed.
        if snapshot.tests[SOFTWARE].count():
            is_loopback = loopback_tests(snapshot.tests, changes)
            if reactions.followed[is_loopback].sum() > reactions.steady[is_loopback].sum():
                hints.append(LOOPBACK_HINT)
        return hints


def _on_both_sides(labels: pl.Series, changes: pl.DataFrame) -> list[tuple[str, str]]:
    """The labels of the results before and after each change that has both."""
    before, after = (labels[changes[side].to_numpy()].to_list() for side in ("previous_result_index", "result_index"))
    return [(old, new) for old, new in zip(before, after, strict=True) if old is not None and new is not None]


def _host_moves(snapshot: Snapshot, timeline: Timeline, changes: pl.DataFrame) -> list[tuple[str, str]]:
    """The old and the new hosts of each change after which no run used hosts from before it."""
    width = 2 * RUNS_FOR_HOSTS
    counts = np.full(len(changes), width)
    repeated = changes.select("series_index")[np.repeat(np.arange(len(changes)), counts)]
    around = rows_of(changes["point_index"].to_numpy() - RUNS_FOR_HOSTS, counts)
    hosts = snapshot.results["hosts"].gather(timeline.results_at(repeated, around))
    codes = hosts.to_physical().to_numpy().reshape(len(changes), width)
    old = codes[:, :RUNS_FOR_HOSTS]
    new = codes[:, RUNS_FOR_HOSTS:]
    is_shared = (old[:, :, None] == new[:, None, :]).any(axis=(1, 2))
    # Cloud hosts are new in every run, and one run on a sibling is no move yet.
    was_fixed = (old[:, -1:] == old[:, :-1]).any(axis=1)
    first_new = np.flatnonzero(~is_shared & was_fixed) * width + RUNS_FOR_HOSTS
    return list(zip(hosts.gather(first_new - 1), hosts.gather(first_new), strict=True))
