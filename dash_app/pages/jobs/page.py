"""/jobs: every job at a glance, rejected files, and the history of ingests."""

from datetime import UTC, datetime

import polars as pl
from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child, Column, Tone, el
from benchlake.dash_app.links import link
from benchlake.dash_app.naming import joined, link_to_build
from benchlake.dash_app.pages.jobs import parts
from benchlake.dash_app.pages.jobs.job import job_view
from benchlake.dash_app.request import Request
from benchlake.etl.ingest import history
from benchlake.etl.queries.facets import facets
from benchlake.etl.queries.lab.jobs import jobs, named_job, select_runs
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.triage.retirements import RETIREMENTS
from benchlake.models.dimension import Aspect
from benchlake.models.dimensions import (
    VERSIONED,
    keys_of,
)
from benchlake.models.rows import Row
from benchlake.models.selection import Selection

VIEWS = {"jobs": "Jobs", "rejected": "Rejected files", "ingests": "Ingests"}
STRIP_RUNS = 20
"""The recent runs that get a mark in a job's row: about three weeks of a daily job."""
MAX_INGESTS = 30
"""Only the latest ingests are shown, since each has to be read from the lake."""
_INGEST_TONES: dict[str, Tone] = {"ok": "good", "rejected": "warn", "failed": "bad"}


def render(snapshot: Snapshot, request: Request) -> Child:
    selection = request.selection("view", "run")
    view = request.choice("view", VIEWS)
    names = selection.values("job")
    if view == "jobs" and len(names) == 1 and (name := named_job(snapshot, names[0])):
        return job_view(snapshot, request, name, selection)
    found = jobs(snapshot, selection, datetime.now(UTC), request.journals.read(RETIREMENTS))
    counts = (f"{count:,} {state}" for state in ("late", "retired") if (count := int(found[state].sum())))
    top: Child = [
        kit.page_header("Jobs", joined(kit.count_text(len(found), "job"), *counts)),
        kit.tabs(request.without("q", "sort"), "view", VIEWS),
    ]
    if view == "ingests" or snapshot.runs.is_empty():
        return [top, _ingests_table(request)]
    menus = facets(snapshot, selection, ("testbed", VERSIONED.key, *keys_of(Aspect.METHOD), "branch", "release"))
    body = _jobs_table(snapshot, request, found) if view == "jobs" else _rejected_files(snapshot, request, selection)
    return [top, kit.filter_bar(request, menus, "tests"), body]


def _jobs_table(snapshot: Snapshot, request: Request, found: pl.DataFrame) -> Child:
    if found.is_empty():
        clear = kit.button("Show all jobs", link("/jobs"), primary=True)
        return kit.empty_state("No jobs match", "Check the job's name, or remove a filter.", clear, icon="search")

    def strip(job: Row) -> Child:
        runs = snapshot.runs.filter(snapshot.runs["job"] == job["job"]).tail(STRIP_RUNS)
        return el(html.Span, list(map(_run_mark, runs.to_dicts())), cls="run-strip wide")

    def name(job: Row) -> Child:
        return [parts.job_link(job), el(html.P, joined(job["rhythm"].capitalize(), job["dut_version"]), cls="footnote")]

    columns = [
        Column("job", "Job", name, wrap=True),
        Column("late", "Status", lambda job: kit.row(parts.job_status(job), parts.retire_form(request, job))),
        Column("runs", "Recent runs", strip),
        Column("build", "Last build", parts.build_link),
        Column("start_time", "Started (UTC)"),
        Column("passed", "Passed"),
        Column("failed", "Failed", parts.failed_count),
        parts.DURATION_COLUMN,
    ]
    return kit.table(request, found.drop("run_index"), columns, filename="jobs.csv", page_size=40)


def _run_mark(run: Row) -> Child:
    """A link to one run, drawn as a mark that is filled from the bottom by the share of tests that failed."""
    total = 0 if run["withdrawn"] else run["passed"] + run["failed"]
    outcome = "withdrawn" if run["withdrawn"] else f"{run['passed']:,} passed, {run['failed']:,} failed"
    label = joined(f"Build {run['build']}", run["start_time"] and kit.time_text(run["start_time"]), outcome)
    # The fill starts at a fifth, so that one failure among many tests can be seen.
    style = {"--failed": f"{20 + 80 * run['failed'] / total:.0f}%"} if total and run["failed"] else None
    return el(html.A, href=link_to_build(run), title=label, cls="mixed" if total else "absent", style=style)


def _rejected_files(snapshot: Snapshot, request: Request, selection: Selection) -> Child:
    advice = "A file that cannot be read is listed here with the cause, until it is replaced."
    table = parts.rejected_table(request, select_runs(snapshot, selection))
    return table or kit.empty_state("No rejected files", advice, icon="check")


def _ingests_table(request: Request) -> Child:
    if not (reports := history.recent(request.lake, MAX_INGESTS)):
        return kit.empty_state("No ingests yet", ["Load results with ", el(html.Code, "benchlake ingest FOLDER"), "."])
    rows = pl.DataFrame(
        {name: getattr(report, name) for name in ("start_time", "status", "runs", "results", "rejected")}
        | {"seconds": float(report.seconds), "sources": ", ".join(report.sources), "problems": _problems_text(report)}
        for report in reports
    )
    columns = [
        Column("start_time", "Started (UTC)"),
        Column("status", "Status", lambda row: kit.badge(row["status"], _INGEST_TONES[row["status"]])),
        Column("seconds", "Duration", lambda row: parts.duration_text(row["seconds"])),
        *(Column(name, name.capitalize()) for name in ("runs", "results", "rejected")),
        Column("sources", "Sources", wrap=True),
        Column(
            "problems",
            "Problems",
            lambda row: el(html.P, row["problems"], title=row["problems"], cls="clamped"),
            wrap=True,
            optional=True,
        ),
    ]
    return kit.table(request, rows, columns, title="The latest ingests", filename="ingests.csv", page_size=MAX_INGESTS)


def _problems_text(report: history.IngestReport) -> str:
    return "\n".join([*report.errors, *(f"{each.url}: {each.cause}" for each in report.rejected_files)])
