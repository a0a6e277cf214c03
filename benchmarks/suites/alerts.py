"""How much there is to read: alerts, against the rows that CSIT's method lists for the same lab."""

import json
import time
from collections.abc import Iterator
from typing import Any

from benchmarks.bench import Bench, expect
from benchmarks.table import Row
from etl.alerts.assemble import with_alerts
from etl.lake.lake import Lake
from etl.snapshot.analysis import analysed
from etl.snapshot.store import load_snapshot
from etl.snapshot.tables import Snapshot
from models.settings import Settings

MOST_OTHERS = 2


def planted_changes(bench: Bench) -> Iterator[Row]:
    """Alerts on the 130-day lab."""
    lab, folder = bench.lab("lab130"), bench.lake("lab130")
    yield from measured(bench, Lake(str(folder)), json.loads((lab.folder / "truth.json").read_text())["changes"])


def measured(bench: Bench, lake: Lake, planted: list[dict[str, Any]]) -> Iterator[Row]:
    stored = load_snapshot(lake)
    bare = Snapshot(stored.runs, stored.results, stored.extents, stored.points)
    found: dict[str, Snapshot] = {}

    def analyse(settings: Settings) -> float:
        started = time.perf_counter()
        snapshot = analysed(bare, settings)
        found[settings.method] = with_alerts(snapshot, lake).snapshot if settings.method == "robust" else snapshot
        return time.perf_counter() - started

    ours, theirs = bench.medians(lambda: analyse(Settings()), lambda: analyse(Settings(method="mdl")))
    alerts, mdl = found["robust"].alerts, found["mdl"]
    seen = [(str(alert["start_time"].date()), alert["direction"], alert["suspect"]) for alert in alerts.to_dicts()]
    wanted = [(each["day"], "progression" if each["factor"] > 1 else "regression", each["node"]) for each in planted]
    expect("alerts with each planted day, direction and node", [seen.count(key) for key in wanted], [1] * len(wanted))
    rows = int(mdl.extents["watched"].gather(mdl.changes["series_index"]).sum())
    work = f"Alerts for {len(planted)} planted changes (all found, {len(alerts) - len(planted)} others)"
    yield Row(work, len(alerts), "`mdl` changes in the same series", rows, "rows", under=len(planted) + MOST_OTHERS + 1)
    yield Row("Changes, alerts and causes, from the snapshot's points", ours, "`mdl` changes alone", theirs, under=10)


CASES = [planted_changes]
