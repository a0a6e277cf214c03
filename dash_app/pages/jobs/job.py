"""/jobs?job=J: one job's runs."""

from datetime import UTC, datetime

import polars as pl
from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.figures.runs import OUTCOMES, duration_figure, outcomes_figure
from benchlake.dash_app.kit import Child, Column, el
from benchlake.dash_app.links import link
from benchlake.dash_app.naming import joined, link_to_build
from benchlake.dash_app.pages.failures.parts import explained_message
from benchlake.dash_app.pages.jobs import parts
from benchlake.dash_app.request import Request
from benchlake.etl.queries.lab.failures import with_pattern
from benchlake.etl.queries.lab.jobs import job_runs, jobs, select_runs
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.triage.known_issues import KNOWN_ISSUES, with_known_issue
from benchlake.etl.triage.retirements import RETIREMENTS
from benchlake.models.rows import Row
from benchlake.models.selection import Selection

MAX_CHARTED_RUNS = 400
"""Over a year of daily runs. More could hardly be told apart in a chart."""
MAX_NAMED_FAILURES = 20
"""A run's drawer only counts further failures, and links to the build's page."""


def job_view(snapshot: Snapshot, request: Request, name: str, selection: Selection) -> Child:
    """The page of one job: its status, charts and a table of its selected runs, and its rejected files."""
    every_job = jobs(snapshot, Selection(), datetime.now(UTC), request.journals.read(RETIREMENTS))
    job = every_job.filter(job=name).row(0, named=True)
    runs = job_runs(snapshot, name)
    times = runs["start_time"].drop_nulls()
    summary: Child = [parts.job_status(job), " ", joined(job["rhythm"].capitalize(), kit.count_text(len(runs), "run"))]
    if (other_filters := selection.without("job")) != Selection():
        # A withdrawn run has no results to select it by.
        in_period = pl.col("start_time").is_between(
            other_filters.since or times.min(), other_filters.until or times.max()
        )
        chosen = pl.col("run_index").is_in(select_runs(snapshot, other_filters)["run_index"].implode())
        runs = runs.filter(chosen | (pl.col("withdrawn").is_not_null() & in_period))
    links = kit.row(
        kit.time_range(request, times) if len(times) else None,
        el(html.Span, cls="spacer"),
        kit.button("Trends", link("/trending", job=name)),
        kit.button("Failures", link("/failures", job=name)),
        kit.button("Ingests", link("/jobs", view="ingests")),
        kit.button("All jobs", link("/jobs")),
    )
    return [
        kit.page_header(name, summary, parts.retire_form(request, job)),
        links,
        kit.filter_bar(request, {}, "tests") if other_filters.filters else None,
        _charts(runs.filter(pl.col("withdrawn").is_null(), pl.col("start_time").is_not_null())),
        _runs_table(request, runs),
        parts.rejected_table(request, runs),
        [_run_drawer(snapshot, request, run) for run in runs.filter(build=request.get("run")).to_dicts()],
    ]


def _charts(runs: pl.DataFrame) -> Child:
    """Charts of each run's passed and failed tests and, if any is known, of its duration."""
    if runs.is_empty():
        return None
    shown = runs.tail(MAX_CHARTED_RUNS).to_dicts()
    title_suffix = f", the last {MAX_CHARTED_RUNS} runs" if len(runs) > MAX_CHARTED_RUNS else ""
    legend = kit.legend((style, name.capitalize(), None) for name, style in OUTCOMES.items())
    outcomes = kit.chart(outcomes_figure(shown), "Tests in each run", height=200, click_key="run", zooms_time=True)
    tests = kit.card(outcomes, title=f"Tests{title_suffix}", aside=legend)
    if not runs["duration"].count():
        return tests
    durations = kit.chart(duration_figure(shown), "Duration of each run", height=200, click_key="run", zooms_time=True)
    return kit.grid(tests, kit.card(durations, title=f"Duration{title_suffix}"), column=420, stretch=True)


def _runs_table(request: Request, runs: pl.DataFrame) -> Child:
    def remarks(run: Row) -> Child:
        return [
            [kit.badge("Withdrawn", "warn"), f" {run['withdrawn']} "] if run["withdrawn"] else None,
            kit.badge(f"{run['rejected']:,} rejected", "warn") if run["rejected"] else None,
        ]

    rows = runs.reverse().drop("run_index", "revision").with_columns(pl.col("rejected").list.len())
    columns = [
        Column("build", "Build", parts.build_link),
        Column("start_time", "Started (UTC)"),
        Column("passed", "Passed"),
        Column("failed", "Failed", parts.failed_count),
        parts.DURATION_COLUMN,
        parts.version_column(request.snapshot, rows),
        parts.HOSTS_COLUMN,
    ]
    if rows["withdrawn"].count() or rows["rejected"].sum():
        columns.append(Column("withdrawn", "Remarks", remarks, wrap=True))
    if rows["ci_url"].count():
        columns.append(Column("ci_url", "Links", parts.outside_links))
    return kit.table(request, rows, columns, title="Runs", filename="runs.csv")


def _run_drawer(snapshot: Snapshot, request: Request, run: Row) -> Child:
    """The drawer of a run that was clicked in a chart: its facts and its first failures."""
    failed = snapshot.results.filter(pl.col("run_index") == run["run_index"], ~pl.col("passed"))
    shown = failed.head(MAX_NAMED_FAILURES).with_columns(pl.col(pl.Categorical).cast(pl.String))
    shown = with_known_issue(with_pattern(snapshot, shown), request.journals.read(KNOWN_ISSUES))
    names = [el(html.Li, parts.test_link(row), explained_message(row)) for row in shown.to_dicts()]
    return kit.drawer(
        "run",
        f"Build {run['build']}: {run['passed']:,} passed, {run['failed']:,} failed",
        parts.run_facts(snapshot, run),
        kit.row(kit.button("Open the build", link_to_build(run), primary=True)),
        el(html.Ul, names, cls="failed-names") if names else None,
        el(html.P, f"And {len(failed) - MAX_NAMED_FAILURES:,} more", cls="footnote")
        if len(failed) > MAX_NAMED_FAILURES
        else None,
    )
