"""What an alert gives a bisection to start from."""

from typing import NamedTuple

import polars as pl

from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.triage.triaged_alerts import TriagedAlerts
from benchlake.models.csit.vpp_versions import commit_of
from benchlake.models.errors import UsageError


class AlertRange(NamedTuple):
    """The commits between which an alert's change happened, and the series that changed."""

    good: str
    bad: str
    series: list[tuple[str, str]]
    """Test ids and metrics, the greatest change first."""


def alert_range(snapshot: Snapshot, triaged: TriagedAlerts, alert_id: str) -> AlertRange:
    """The range of an alert. Raises UsageError if its results name no commits."""
    alert = triaged.require(alert_id)
    ends = snapshot.results[[alert.good_result_index, alert.bad_result_index]]
    # A result without a commit may have one in its version.
    good, bad = (commit or commit_of(version or "") for commit, version in ends.select("commit", "dut_version").rows())
    if not good or not bad:
        raise UsageError(f"the results of alert {alert.id} name no commits; give the range as GOOD..BAD")
    changes = triaged.changes_of(alert).sort(pl.col("change_percent").abs(), descending=True, nulls_last=True)
    series = snapshot.series[changes["series_index"]]
    return AlertRange(good, bad, series.select("test_id", "metric").rows())
