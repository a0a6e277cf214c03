"""What an alert gives a bisection to start from."""

from typing import NamedTuple

import polars as pl

from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.triage.board import Board
from benchlake.models.errors import UsageError
from benchlake.models.versions import commit_of


class AlertRange(NamedTuple):
    good: str
    bad: str
    series: list[tuple[str, str]]
    """Test ids and metrics, the greatest change first."""


def alert_range(snapshot: Snapshot, board: Board, alert_id: str) -> AlertRange:
    alert = board.require(alert_id)
    ends = snapshot.results[[alert.good_result_index, alert.bad_result_index]]
    good, bad = (commit or commit_of(version or "") for commit, version in ends.select("commit", "dut_version").rows())
    if not good or not bad:
        raise UsageError(f"the results of alert {alert.id} name no commits; give the range as GOOD..BAD")
    changes = board.changes_of(alert).sort(pl.col("change_percent").abs(), descending=True, nulls_last=True)
    return AlertRange(good, bad, snapshot.series[changes["series_index"]].select("test_id", "metric").rows())
