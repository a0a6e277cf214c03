"""Signs that the lab changed, rather than the software under test."""

import numpy as np
import polars as pl

from benchlake.etl.analysis.alerts.controls import Reactions
from benchlake.etl.analysis.alerts.timeline import VERSION, Timeline
from benchlake.etl.snapshot.points import rows_of
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.csit.alerts import LOOPBACK_HINT, loopback_tests
from benchlake.models.versions import short_version

# Enough runs on each side for hosts that take turns to turn up on both.
RUNS_FOR_HOSTS = 5


def lab_hints(snapshot: Snapshot, timeline: Timeline, changes: pl.DataFrame, reactions: Reactions) -> list[str]:
    """A sentence for each sign that most of these changes show. `changes` has the columns of their series too."""
    labels = snapshot.results.select("tg_version", version=VERSION)
    before = labels[changes["previous_result_index"]]
    after = labels[changes["result_index"]]
    half = len(changes) / 2
    hints = []

    has_same_version = (before["version"] == after["version"]).fill_null(False)
    if has_same_version.sum() > half:
        version = short_version(after["version"].filter(has_same_version)[0])
        hints.append(f"The version did not change: it is {version} on both sides.")

    has_other_generator = (before["tg_version"] != after["tg_version"]).fill_null(False)
    if has_other_generator.sum() > half:
        old = before["tg_version"].filter(has_other_generator)[0]
        new = after["tg_version"].filter(has_other_generator)[0]
        hints.append(f"The traffic generator changed from {old} to {new}.")

    moves = _host_moves(snapshot, timeline, changes)
    if len(moves) > half:
        hints.append(f"The hosts changed from {moves[0][0]} to {moves[0][1]}.")

    # Loopback tests run weekly, so their values tell weeks before a change of their own is confirmed.
    is_loopback = loopback_tests(snapshot.tests, changes)
    if reactions.followed[is_loopback].sum() > reactions.steady[is_loopback].sum():
        hints.append(LOOPBACK_HINT)
    return hints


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
