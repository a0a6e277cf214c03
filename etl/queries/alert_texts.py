"""An alert's links, and its text to paste."""

from urllib.parse import quote

import polars as pl

from benchlake.etl.analysis.alerts.summary import OTHER_CPU, counted_changes
from benchlake.etl.queries.alert_states import state_sentences
from benchlake.etl.snapshot.alerts import Alert
from benchlake.etl.snapshot.code import commit_subject
from benchlake.etl.snapshot.schemas import LIST_SEPARATOR
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.triage.triaged_alerts import TriagedAlert, TriagedAlerts
from benchlake.models.alerts.moved_metrics import moved_like
from benchlake.models.csit.bisect_trigger import trigger_comment
from benchlake.models.csit.jobs import logs_url
from benchlake.models.csit.vpp_versions import commit_of
from benchlake.models.markdown import markdown_code, markdown_table, markdown_text
from benchlake.models.rows import Row
from benchlake.models.units import format_value
from benchlake.models.versions import compare_url, short_version

MOST_LISTED = 10
"""Series in a bug report's table. An alert can have thousands, and a report should stay short."""
COMMIT_RANGE = "Commit range"
RUN_LABELS = {"regression": ("Last good", "First bad"), "progression": ("Last before", "First after")}
"""For each direction, the labels of the runs on either side of a change."""


def links(snapshot: Snapshot, alert: Alert) -> dict[str, str]:
    """The addresses of the alert's commit range and logs, by label.

    Simulated results have none, because their commits and builds do not exist.
    """
    good, bad = _results_around(snapshot, alert)
    if _is_simulated(good) or _is_simulated(bad):
        return {}
    has_range = alert.good_commit != alert.bad_commit and alert.cause != OTHER_CPU
    before, after = RUN_LABELS[alert.direction]
    found = {
        COMMIT_RANGE: compare_url(bad["repository"], alert.good_commit, alert.bad_commit) if has_range else None,
        f"{before} logs": logs_url(good["job"], good["build"]),
        f"{after} logs": logs_url(bad["job"], bad["build"]),
    }
    return {label: url for label, url in found.items() if url}


def bisect_trigger(snapshot: Snapshot, triaged: TriagedAlerts, alert: TriagedAlert) -> str | None:
    """The Gerrit comment, for the first bad change, that has CSIT bisect the test that moved most clearly."""
    good = commit_of(alert.last_good)
    bad = commit_of(alert.first_bad)
    if not good or not bad or good == bad or (alert.narrowed and alert.culprit) or alert.cause == OTHER_CPU:
        return None
    results = snapshot.results[triaged.changes_of(alert).sort("evidence", descending=True)["result_index"]]
    return trigger_comment(results.with_columns(pl.col("tags").cast(pl.String).str.split(LIST_SEPARATOR)), good)


def trigger_place(alert: TriagedAlert) -> str:
    """Where the bisect trigger is posted."""
    return f"the first {'bad' if alert.direction == 'regression' else 'improved'} change in Gerrit"


def start_word(alert: Alert) -> str:
    """The word before the alert's date. A drift is dated by its end, so it had happened `by` then."""
    return "by" if alert.drift else "since"


def start_label(alert: TriagedAlert) -> str:
    """The label of the alert's time, where that stands alone."""
    return "Built up by" if alert.drift else "First seen"


def headline(alert: TriagedAlert) -> str:
    """Plain text, such as `Regression of -14.3%: all of ip6, on every testbed`."""
    size = " from 0" if alert.change_percent is None else f" of {alert.change_percent:+.1f}%"
    kind = ("" if alert.confirmed else "unconfirmed ") + ("slow " if alert.drift else "") + alert.direction
    return f"{kind.capitalize()}{size}: {alert.title}"


def culprit_text(alert: Alert) -> str | None:
    """Plain text, such as `3f2a9c1d0e4b Escape quotes (changes 3 lines of escape)`; None without a culprit."""
    if not alert.culprit:
        return None
    reason = None if alert.narrowed else f"({alert.culprit_reason})"
    return " ".join(filter(None, (short_version(alert.culprit), alert.culprit_subject, reason)))


def bug_report(snapshot: Snapshot, triaged: TriagedAlerts, alert: TriagedAlert) -> str:
    """The alert as Markdown for a bug tracker: its facts, its largest changes, and how to bisect it."""
    commits = f" ({alert.commits} commit{'s' * (alert.commits > 1)} later)" if alert.commits else ""
    at_limit = f"{alert.at_limit} series at the NIC's limit, which can hide part of the change"
    before, after = RUN_LABELS[alert.direction]
    facts = {
        "Alert": f"{alert.id}, {alert.series} series",
        start_label(alert): f"{alert.start_time:%Y-%m-%d %H:%M} UTC",
        before: markdown_code(alert.last_good),
        after: markdown_code(alert.first_bad) + commits,
        "Its subject": markdown_text(commit_subject(snapshot, alert.bad_commit) or ""),
        "All ranges": ", ".join(map(markdown_code, alert.ranges)),
        "Cause": markdown_text(alert.cause or ""),
        "Culprit": markdown_text(culprit_text(alert) or ""),
        "Measured": markdown_text(alert.narrowed or ""),
        "Hints": markdown_text(" ".join(alert.hints)),
        "Limit": at_limit if alert.at_limit else None,
        "Undone by": alert.undone_by,
        "Since then": markdown_text(" ".join(state_sentences(alert))),
    } | {label: f"<{quote(url, safe=':/%?=&#~')}>" for label, url in links(snapshot, alert).items()}
    trigger = bisect_trigger(snapshot, triaged, alert)
    parts = [
        f"## {markdown_text(headline(alert))}",
        "These results are simulated." if _is_simulated(_results_around(snapshot, alert)[1]) else None,
        "\n".join(f"- **{label}:** {text}" for label, text in facts.items() if text),
        _largest_changes(snapshot, alert, triaged.changes_of(alert)),
        trigger and f"To bisect, comment on {trigger_place(alert)}:\n\n    {trigger}",
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def triage_report(triaged: TriagedAlerts, alert: TriagedAlert) -> str:
    """The alert's status and who did what to it, as Markdown."""
    found = f"{alert.found:%Y-%m-%d %H:%M} UTC" if alert.found else None
    fields = {"Status": alert.status, "Found": found, "Owner": alert.owner, "Note": alert.note, "Bug": alert.bug}
    facts = [f"- **{label}:** {markdown_text(text)}" for label, text in fields.items() if text]
    events = [
        f"- {event.time:%Y-%m-%d %H:%M} UTC, {markdown_text(f'{event.author}: {event.text}')} "
        f"({event.edit}{', undone' * event.is_undone})"
        for event in triaged.history(alert.id)
    ]
    return "\n".join(["### Triage", "", *facts, *(["", "### History", "", *events] if events else [])]) + "\n"


def _largest_changes(snapshot: Snapshot, alert: TriagedAlert, changes: pl.DataFrame) -> str:
    """A Markdown table of the MOST_LISTED largest changes. Those that the headline's size is of come first."""
    changes = counted_changes(changes, is_confirmed=alert.confirmed)
    order = (moved_like(alert.change_percent), pl.col("change_percent").abs())
    largest = changes.sort(order, descending=True).head(MOST_LISTED)
    series = snapshot.series.select("testbed", "test_id", "metric", "unit")[largest["series_index"]]
    rows = largest.hstack(series).to_dicts()
    columns = {
        "Testbed": [markdown_code(row["testbed"]) for row in rows],
        "Test": [markdown_code(row["test_id"]) for row in rows],
        "Metric": [markdown_code(row["metric"]) for row in rows],
        "Before": [markdown_text(format_value(row["before"], row["unit"])) for row in rows],
        "After": [markdown_text(format_value(row["after"], row["unit"])) for row in rows],
        "Change": ["from 0" if percent is None else f"{percent:+.1f}%" for percent in largest["change_percent"]],
    }
    table = markdown_table(columns, right_aligned=("Before", "After", "Change"))
    more = len(changes) - len(largest)
    return table + (f"\n\nAnd {more} more." if more else "")


def _results_around(snapshot: Snapshot, alert: Alert) -> list[Row]:
    """The alert's last result before the change, and its first one after."""
    return snapshot.results[[alert.good_result_index, alert.bad_result_index]].to_dicts()


def _is_simulated(result: Row) -> bool:
    return "SIMULATED" in (result["tags"] or "").upper().split(LIST_SEPARATOR)
