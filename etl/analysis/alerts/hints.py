"""Signs that the lab changed, rather than the software under test."""

import numpy as np
import polars as pl

from benchlake.etl.analysis.alerts.bystanders import Testimony
from benchlake.etl.analysis.alerts.windows import VERSION, Windows
from benchlake.etl.snapshot.points import rows_of
from benchlake.etl.snapshot.tables import Snapshot

RUNS_FOR_HOSTS = 5


def hints(snapshot: Snapshot, windows: Windows, witnesses: pl.DataFrame, testimony: Testimony) -> list[str]:
    """`witnesses` are the changes that agree on the moment, with the columns of their series."""
    before, after = (
        snapshot.results.select("tg_version", version=VERSION)[witnesses[name]]
        for name in ("previous_result_index", "result_index")
    )
    most = len(witnesses) / 2
    found = []
    if (is_same := (before["version"] == after["version"]).fill_null(False)).sum() > most:
        found.append(f"The version did not change: it is {after['version'].filter(is_same)[0]} on both sides.")
    if (is_other := (before["tg_version"] != after["tg_version"]).fill_null(False)).sum() > most:
        old, new = (side["tg_version"].filter(is_other)[0] for side in (before, after))
        found.append(f"The traffic generator changed from {old} to {new}.")
    if (moves := _new_hosts(snapshot, windows, witnesses)) and len(moves) > most:
        found.append(f"The hosts changed from {moves[0][0]} to {moves[0][1]}.")
    if _loopback_followed(snapshot, witnesses, testimony):
        found.append("TRex's own loopback tests moved too, and they do not pass through the software under test.")
    return found


def _new_hosts(snapshot: Snapshot, windows: Windows, changes: pl.DataFrame) -> list[tuple[str, str]]:
    """Old and new, where no run after a change used hosts from before it. Siblings that take turns do not count."""
    position = changes["point_index"].to_numpy()
    counts = np.full(len(changes), 2 * RUNS_FOR_HOSTS)
    repeated = changes.select("series_index")[np.repeat(np.arange(len(changes)), counts)]
    results = windows.results_at(repeated, rows_of(position - RUNS_FOR_HOSTS, counts))
    hosts = snapshot.results["hosts"].gather(results)
    codes = hosts.to_physical().to_numpy().reshape(len(changes), 2, RUNS_FOR_HOSTS)
    is_shared = (codes[:, 0, :, None] == codes[:, 1, None, :]).any(axis=(1, 2))
    # Cloud hosts are new in every run, and one run on a sibling is no move yet.
    was_fixed = (codes[:, 0, -1:] == codes[:, 0, :-1]).any(axis=1)
    firsts = np.flatnonzero(~is_shared & was_fixed) * 2 * RUNS_FOR_HOSTS + RUNS_FOR_HOSTS
    return list(zip(hosts.gather(firsts - 1), hosts.gather(firsts), strict=True))


def _loopback_followed(snapshot: Snapshot, witnesses: pl.DataFrame, testimony: Testimony) -> bool:
    """Loopback tests run weekly, so their values tell weeks before a change of their own is confirmed."""
    testbeds = witnesses.filter(pl.col("dut").ne_missing("trex"))["testbed"].unique()
    is_loopback = (
        snapshot.tests["dut"].eq_missing("trex") & snapshot.tests["testbed"].is_in(testbeds.implode())
    ).to_numpy()
    return bool(testimony.followed[is_loopback].sum() > testimony.steady[is_loopback].sum())
