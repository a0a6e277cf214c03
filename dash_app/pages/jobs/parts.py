"""How jobs and their runs are written, on /jobs and /build."""

import polars as pl
from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child, Column, Node, el
from benchlake.dash_app.kit.form import account_button
from benchlake.dash_app.naming import joined, link_to_build, link_to_job, link_to_test
from benchlake.dash_app.pages.commits.parts import commit_link
from benchlake.dash_app.request import Request
from benchlake.etl.queries.lab.jobs import rejected_files
from benchlake.etl.snapshot.code import commit_subject
from benchlake.etl.snapshot.schemas import LIST_SEPARATOR
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.dimension import Aspect, NameLength
from benchlake.models.dimensions import (
    columns_of,
    named_in,
    stored_columns,
)
from benchlake.models.rows import Row

NAME_COLUMNS = ("test", *stored_columns(named_in(NameLength.USUAL)), *columns_of(Aspect.METHOD))
"""The columns whose values make up a test's name in `test_link`."""
MAX_DURATION_IN_SECONDS = 120
"""Below this a duration is written in seconds, since whole minutes would be too coarse."""


def duration_text(seconds: float | None) -> str | None:
    """A duration such as `4.5 s`, `12 min` or `3 h 05 min`."""
    if seconds is None:
        return None
    if seconds < MAX_DURATION_IN_SECONDS:
        return f"{round(seconds, 1):g} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours:,} h {minutes:02} min" if hours else f"{minutes} min"


def build_link(run: Row) -> Node:
    return el(html.A, run["build"], href=link_to_build(run))


def job_link(run: Row) -> Node:
    return el(html.A, run["job"], href=link_to_job(run))


def test_link(row: Row) -> Node:
    name = joined(*(row[column] for column in NAME_COLUMNS))
    return el(html.A, name or row["test_id"], href=link_to_test(row), title=row["test_id"])


def hosts_text(run: Row) -> str:
    return str(run["hosts"] or "").replace(LIST_SEPARATOR, ", ")


HOSTS_COLUMN = Column("hosts", "Hosts", hosts_text, wrap=True, optional=True)
DURATION_COLUMN = Column("duration", "Duration", lambda run: duration_text(run["duration"]), optional=True)


def failed_count(run: Row) -> Child:
    """The number of a run's failed tests, as a badge unless it is zero."""
    return kit.badge(f"{run['failed']:,}", "bad") if run["failed"] else el(html.Span, "0", cls="muted")


def outside_links(run: Row) -> list[Child]:
    """Links to the run in CI and to its logs, for a row of `job_runs` that has them."""
    addresses = {"CI": run["ci_url"], "Logs": run["logs_url"]}
    return [[kit.external_link(label, url), " "] for label, url in addresses.items() if url]


def version_column(snapshot: Snapshot, runs: pl.DataFrame) -> Column:
    """A column of the runs' versions, or of their commits if none has a version."""
    if runs["dut_version"].count():
        return Column("dut_version", "Version", wrap=True)
    return Column("commit", "Commit", lambda run: commit_link(snapshot, run["commit"]), optional=True)


def run_facts(snapshot: Snapshot, run: Row) -> Node:
    """The list of facts about a row of `job_runs`: its job, time, version, hosts and so on."""
    own = snapshot.results.select("branch", "testbed").filter(snapshot.results["run_index"] == run["run_index"])
    branches, testbeds = (", ".join(sorted(column.drop_nulls().unique())) for column in own)
    return kit.facts(
        {
            "Job": job_link(run),
            "Started": kit.time_text(run["start_time"]) if run["start_time"] else None,
            "Duration": duration_text(run["duration"]),
            "Version": run["dut_version"],
            "Commit": commit_link(snapshot, run["commit"]),
            "Subject": commit_subject(snapshot, run["commit"]),
            "Branch": branches,
            "Testbed": testbeds or run["testbed"],
            "Hosts": hosts_text(run),
            "Links": outside_links(run),
            "Withdrawn": run["withdrawn"],
        }
    )


def job_status(job: Row) -> Node:
    """A badge for a row of `jobs`: retired, without a schedule, late or on time."""
    if job["retired"]:
        return kit.badge("Retired", hint="Its next run brings it back")
    if job["due"] is None:
        return kit.badge("No schedule")
    hint = f"Its next run should report by {kit.time_text(job['due'])}"
    return kit.badge("Late", "warn", hint=hint) if job["late"] else kit.badge("On time", "good", hint=hint)


def retire_form(request: Request, job: Row) -> Child:
    """A button that retires a late job or brings back a retired one; None for other jobs.

    A reader gets a button to sign in instead, if they can.
    """
    if not (job["late"] or job["retired"]):
        return None
    label = "Bring back" if job["retired"] else "Retire"
    if request.can_write:
        given = {"job": job["job"], "undo": "on" if job["retired"] else "off"}
        return el(html.Div, kit.form(request, "retire", given=given, submit=label), cls="row-action")
    if request.visitor.can_sign_in:
        return el(html.Div, account_button(f"Sign in to {label.lower()}"), cls="row-action")
    return None


def rejected_table(request: Request, runs: pl.DataFrame) -> Child:
    """The table of these runs' rejected files; None if they have none."""
    if (files := rejected_files(runs)).is_empty():
        return None
    columns = [
        Column("job", "Job", job_link, wrap=True),
        Column("build", "Build", build_link),
        Column("key", "File", wrap=True),
        Column("cause", "Cause", wrap=True),
    ]
    return kit.table(request, files, columns, name="rejected", title="Rejected files")
