"""What needs attention now: the morning page, and the digest."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

import polars as pl

from benchlake.etl.queries.alerts import select_alerts
from benchlake.etl.queries.facets import STREAM_KEYS
from benchlake.etl.queries.lab.failures import RECENT_RUNS, failure_groups, latest_results, select_failures
from benchlake.etl.queries.lab.jobs import jobs
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.triage.known_issues import KnownIssue
from benchlake.etl.triage.retirements import Retirement
from benchlake.etl.triage.triaged_alerts import TriagedAlerts
from benchlake.models.selection import Selection

RECENT = timedelta(days=14)
"""Counted back from the newest run, so that an old lake still shows how things stood."""
UNRESOLVED_STATUSES = ("open", "acknowledged")
"""The statuses of alerts that still need attention."""


class Briefing(NamedTuple):
    """The alerts, failures and jobs that need attention."""

    regressions: pl.DataFrame
    """Rows of `triaged.alerts` that are open or acknowledged: the open ones first, then by impact."""
    unconfirmed: pl.DataFrame
    """Unconfirmed regressions that a job's latest run shows."""
    progressions: pl.DataFrame
    """Confirmed progressions that began within RECENT."""
    recovered: pl.DataFrame
    """Regressions that are fixed, and whose series came back within RECENT."""
    awaiting_runs: pl.DataFrame
    """Regressions that were marked fixed, and that later runs can still confirm or open again."""
    failures: pl.DataFrame
    """`failure_groups` of `failed_tests`."""
    failed_tests: pl.DataFrame
    """Rows of `select_failures` that failed in their job's latest run, or lately went missing."""
    jobs: pl.DataFrame
    """Rows of `jobs`, less the retired ones."""
    late_jobs: pl.DataFrame
    """Empty when `ended` is set."""
    newest: datetime | None
    """When the lake's newest run started."""
    ended: datetime | None
    """`newest`, if that was long ago and no job is still expected to report."""


def briefing(
    snapshot: Snapshot,
    triaged: TriagedAlerts,
    selection: Selection,
    now: datetime,
    retirements: Sequence[Retirement] = (),
    known: Sequence[KnownIssue] = (),
) -> Briefing:
    """Collect what needs attention within the selection at the time `now`.

    `retirements` is what RETIREMENTS holds, and `known` what KNOWN_ISSUES does.
    """
    every_job = jobs(snapshot, Selection(), now, retirements)
    newest: datetime | None = every_job.select(pl.col("start_time").max()).item()
    recent = min(newest or now, selection.until or now) - RECENT
    working = every_job.filter(~pl.col("retired"))
    is_on_schedule = pl.col("due").is_not_null() & ~pl.col("late")
    expects_runs = not working.filter(is_on_schedule).is_empty()
    ended = newest if newest and now - newest > RECENT and not expects_runs else None
    # The selection's period is ignored here: a job that stopped reporting has no run in it, but must be listed.
    chosen = jobs(snapshot, Selection(selection.filters), now, retirements).filter(~pl.col("retired"))
    is_current = (pl.col("start_time") >= recent) | is_on_schedule
    current = working.filter(is_current)["job"]

    found = select_alerts(snapshot, triaged, selection, unconfirmed=True, statuses=UNRESOLVED_STATUSES)
    fixed = select_alerts(snapshot, triaged, selection, statuses=["fixed"])
    is_regression = pl.col("direction") == "regression"
    confirmed = pl.col("confirmed")
    failed = _failed_tests(snapshot, selection, current, known)
    is_still_shown = pl.col("id").is_in(_unconfirmed_in_latest_runs(snapshot, triaged, current))
    return Briefing(
        regressions=found.filter(is_regression, confirmed).sort(pl.col("status") != "open", maintain_order=True),
        unconfirmed=found.filter(is_regression, ~confirmed, is_still_shown),
        progressions=found.filter(~is_regression, confirmed, pl.col("start_time") >= recent),
        recovered=fixed.filter(pl.col("recovered") >= recent),
        awaiting_runs=fixed.filter(pl.col("recovery").ne_missing("stopped"), fix="waiting"),
        failures=failure_groups(failed),
        failed_tests=failed,
        jobs=chosen,
        late_jobs=chosen.clear() if ended else chosen.filter("late"),
        newest=newest,
        ended=ended,
    )


def _unconfirmed_in_latest_runs(snapshot: Snapshot, triaged: TriagedAlerts, current_jobs: pl.Series) -> list[str]:
    """The ids of the unconfirmed alerts that the latest run of a current job shows.

    A series that stopped on an odd value keeps its unconfirmed change for good, so the others are left out.
    """
    changes = triaged.changes.filter(~pl.col("confirmed"), pl.col("alert").is_not_null())
    is_current = snapshot.results["job"].gather(changes["result_index"]).cast(pl.String).is_in(current_jobs.implode())
    is_latest = latest_results(snapshot)[changes["result_index"].to_numpy()]
    return changes.filter(is_current.to_numpy() & is_latest)["alert"].unique().to_list()


def _failed_tests(
    snapshot: Snapshot, selection: Selection, current_jobs: pl.Series, known: Sequence[KnownIssue]
) -> pl.DataFrame:
    """The tests that are failing or lately went missing.

    Unless a filter asks for other streams, only the trending results of current jobs count.
    """
    is_missing = (pl.col("state") == "not_run") & (pl.col("streak") <= RECENT_RUNS)
    found = select_failures(snapshot, selection, known).filter(pl.col("failing") | is_missing)
    if any(map(selection.values, STREAM_KEYS)):
        return found
    return found.filter("trending", pl.col("job").is_in(current_jobs.implode()))
