"""What an alert gives a bisection to start from, and what a bisection gives back to it."""

import math
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import polars as pl

from benchlake.etl.git.command import git
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.queries.commits import ranking_of
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.triage.bisections import BISECTIONS, RecordedBisection
from benchlake.etl.triage.records import LONGEST_TEXT, local_user
from benchlake.etl.triage.triaged_alerts import TriagedAlerts
from benchlake.models.code.pins import LEAST_SHARE
from benchlake.models.csit.vpp_versions import commit_of
from benchlake.models.errors import UsageError
from benchlake.models.redaction.mail_addresses import without_mail_addresses
from benchlake.models.redaction.redactor import redact


class AlertRange(NamedTuple):
    """The commits between which an alert's change happened, and the series that changed."""

    good: str
    bad: str
    series: list[tuple[str, str]]
    """Test ids and metrics, the greatest change first."""
    likeliest: Mapping[str, float] = {}
    """Commits of the range with their scores from 0 to 1, the likeliest first."""
    direction: str | None = None


def alert_range(snapshot: Snapshot, triaged: TriagedAlerts, alert_id: str) -> AlertRange:
    """The whole range between an alert's runs, so that a bisection can overrule an earlier measurement.

    Raises UsageError if its results name no commits.
    """
    alert = triaged.require(alert_id)
    ends = snapshot.results[[alert.good_result_index, alert.bad_result_index]]
    # A result without a commit may have one in its version.
    good, bad = (commit or commit_of(version or "") for commit, version in ends.select("commit", "dut_version").rows())
    if not good or not bad:
        raise UsageError(f"the results of alert {alert.id} name no commits; give the range as GOOD..BAD")
    changes = triaged.changes_of(alert).sort(pl.col("change_percent").abs(), descending=True, nulls_last=True)
    series = snapshot.series[changes["series_index"]]
    ranked = ranking_of(snapshot, triaged, replace(alert, good_commit=good, bad_commit=bad))
    likeliest = {each.commit.hash: each.score for each in ranked if each.score > 0}
    if alert.culprit:
        likeliest = {alert.culprit: 1.0} | {name: score for name, score in likeliest.items() if name != alert.culprit}
    return AlertRange(good, bad, series.select("test_id", "metric").rows(), likeliest, alert.direction)


def record_bisection(
    lake: LakeStore,
    snapshot: Snapshot,
    triaged: TriagedAlerts,
    alert_id: str,
    repository_root: Path,
    good: str,
    bad: str,
    test_id: str,
    change_percent: float,
) -> bool:
    """Narrow an alert to the commits across which a step was confirmed.

    Returns False, and records nothing, if that step is too small to be the alert's change.
    """
    alert = triaged.require(alert_id)
    changes = triaged.changes_of(alert).filter(direction=alert.direction)
    of_test = changes.filter(snapshot.series["test_id"].gather(changes["series_index"]) == test_id)
    sizes = (of_test if len(of_test) else changes)["change_percent"].abs().drop_nulls().to_list()
    if abs(change_percent) < LEAST_SHARE * min(sizes, default=0):
        return False
    subject = git(repository_root, "log", "-1", "--no-show-signature", "--format=%s", bad)
    searched = snapshot.results["commit"].gather([alert.good_result_index, alert.bad_result_index])
    record = RecordedBisection(
        time=datetime.now(UTC),
        author=local_user(),
        ids=alert.ids,
        searched=(searched[0] or "", searched[1] or ""),
        good=good,
        bad=bad,
        commits=int(git(repository_root, "rev-list", "--count", f"{good}..{bad}")),
        subject=without_mail_addresses(redact(subject))[:LONGEST_TEXT],
        test_id=test_id,
        change_percent=change_percent if math.isfinite(change_percent) else None,
    )

    def unless_repeated(stored: list[RecordedBisection]) -> list[RecordedBisection]:
        own = [(each.searched, each.good, each.bad) for each in stored if not set(each.ids).isdisjoint(alert.ids)]
        return [] if own[-1:] == [(record.searched, good, bad)] else [record]

    BISECTIONS.extend(lake, unless_repeated)
    return True
