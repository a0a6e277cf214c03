"""How much there is to read: alerts, against the rows that CSIT's method lists for the same lab."""

from collections.abc import Iterator

from benchlake.etl.analysis.alerts.assemble import with_alerts
from benchlake.etl.analysis.changes import analysed
from benchlake.etl.analysis.loading import load_snapshot
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.settings import Settings
from benchmarks.bench import Bench, expect
from benchmarks.table import Row

MOST_OTHERS = 2  # the target allows this many alerts besides the planted ones


def planted_changes(bench: Bench) -> Iterator[Row]:
    """Alerts on the 130-day lab."""
    planted = bench.lab("lab130").truth.changes
    lake = LakeStore(str(bench.lake("lab130")))
    stored = load_snapshot(lake)
    # Without the stored analysis, so that each method starts from the points alone.
    bare = Snapshot(stored.runs, stored.results, stored.stored_series, stored.points)
    alerts = with_alerts(analysed(bare, Settings()), lake).snapshot.alerts
    mdl = analysed(bare, Settings(method="mdl"))
    seen = [(alert["start_time"].date(), alert["direction"], alert["suspect"]) for alert in alerts.to_dicts()]
    wanted = [(each.day, "progression" if each.factor > 1 else "regression", each.node) for each in planted]
    expect("alerts with each planted day, direction and node", [seen.count(key) for key in wanted], [1] * len(wanted))
    rows = int(mdl.stored_series["watched"].gather(mdl.changes["series_index"]).sum())
    work = f"Alerts for {len(planted)} planted changes (all found, {len(alerts) - len(planted)} others)"
    yield Row(work, len(alerts), "`mdl` changes in the same series", rows, "rows", under=len(planted) + MOST_OTHERS + 1)


CASES = [planted_changes]
