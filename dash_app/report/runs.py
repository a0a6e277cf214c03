"""The builds that a report was made from, and how long their jobs took."""

from collections.abc import Iterator
from functools import partial

import polars as pl

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child, Column
from benchlake.dash_app.pages.jobs import parts
from benchlake.dash_app.report.subject import ReportSubject, Sheet, distinct_values
from benchlake.dash_app.request import Request
from benchlake.etl.queries.lab.jobs import job_runs


def build_sheets(subject: ReportSubject) -> Iterator[Sheet]:
    """Yield the sheet that lists the builds, with those of the previous release if the report compares with it."""
    yield Sheet("The builds that this report was made from", partial(_draw_builds, subject))


def duration_sheets(subject: ReportSubject) -> Iterator[Sheet]:
    """Yield the sheet of the jobs' durations, if any run has one."""
    if _runs_of(subject, subject.results)["duration"].count():
        yield Sheet("Job durations", partial(_draw_durations, subject))


def _runs_of(subject: ReportSubject, results: pl.DataFrame) -> pl.DataFrame:
    """The `job_runs` that `results` come from. The column `used` counts the results of each."""
    used = results.group_by("run_index").len("used")
    runs = pl.concat(job_runs(subject.snapshot, job) for job in distinct_values(results, "job"))
    return runs.join(used, "run_index", maintain_order="left").drop("run_index", "rejected", "withdrawn")


def _draw_builds(subject: ReportSubject, request: Request) -> Child:
    title = f"Release {subject.release}" if subject.release else None
    tables = [_runs_table(request, _runs_of(subject, subject.results), "builds", title)]
    if review := subject.review:
        before = subject.snapshot.results.filter(review.comparison.sides[0].mask)
        title = f"Release {subject.previous_release}, for the comparisons"
        tables.append(_runs_table(request, _runs_of(subject, before), "previous", title))
    return tables


def _runs_table(request: Request, runs: pl.DataFrame, name: str, title: str | None) -> Child:
    columns = [
        Column("job", "Job", wrap=True),
        Column("build", "Build"),
        Column("start_time", "Started (UTC)"),
        parts.version_column(request.snapshot, runs),
        parts.HOSTS_COLUMN,
        Column("passed", "Passed"),
        Column("failed", "Failed", parts.failed_count),
        Column("used", "In this report"),
    ]
    if runs["ci_url"].count():
        columns.append(Column("ci_url", "Links", parts.outside_links))
    return kit.table(request, runs, columns, name=name, title=title)


def _draw_durations(subject: ReportSubject, request: Request) -> Child:
    seconds = pl.col("duration")
    figures = {
        "Mean": seconds.mean(),
        "Deviation": seconds.std(ddof=0),
        "Shortest": seconds.min(),
        "Longest": seconds.max(),
        "Total": seconds.sum(),
    }
    names = {f"{label.lower()}_seconds": label for label in figures}
    jobs = (
        _runs_of(subject, subject.results)
        .drop_nulls("duration")
        .group_by("job", maintain_order=True)
        .agg(runs=pl.len(), **dict(zip(names, figures.values(), strict=True)))
    )

    def column(name: str) -> Column:
        return Column(name, names[name], lambda job: parts.duration_text(job[name]))

    columns = [Column("job", "Job", wrap=True), Column("runs", "Runs"), *map(column, names)]
    return kit.table(request, jobs, columns, filename="durations.csv")
