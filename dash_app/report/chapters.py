"""The chapters that a report can have, in their order. One that yields no sheets for a subject is left out."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from benchlake.dash_app.report import comparisons, notes, results, runs, summary, testbeds, trends
from benchlake.dash_app.report.subject import ReportSubject, Sheet
from benchlake.models.errors import UsageError


class Chapter(NamedTuple):
    """A tab of the report's navigation bar, and the function that yields its sheets."""

    title: str
    sheets: Callable[[ReportSubject], Iterable[Sheet]]
    always: bool = False
    """True if the settings file cannot leave it out."""
    in_one_file: bool = False
    """True if a report in one file has it by default. The others can run to hundreds of pages."""


CHAPTERS = {
    "summary": Chapter("Summary", summary.sheets, always=True),
    "notes": Chapter("Release notes", notes.sheets, in_one_file=True),
    "comparisons": Chapter("Comparisons", comparisons.sheets),
    "charts": Chapter("Charts", results.chart_sheets),
    "coverage": Chapter("Coverage", results.coverage_sheets),
    "trends": Chapter("Trends", trends.trend_sheets, in_one_file=True),
    "alerts": Chapter("Alerts", trends.alert_sheets, in_one_file=True),
    "testbeds": Chapter("Testbeds", testbeds.sheets),
    "durations": Chapter("Job durations", runs.duration_sheets),
    "builds": Chapter("Builds", runs.build_sheets, always=True),
}


def chosen_chapters(subject: ReportSubject, *, in_one_file: bool = False) -> list[Chapter]:
    """The chapters that the settings file names, or else the usual. Raises UsageError if it names an unknown one."""
    usual = [name for name, chapter in CHAPTERS.items() if chapter.in_one_file or not in_one_file]
    wanted = [name.strip().lower() for name in subject.outline.chapters] or usual
    if unknown := [name for name in wanted if name not in CHAPTERS]:
        raise UsageError(f"the settings file names the chapter {unknown[0]!r}; use some of: {', '.join(CHAPTERS)}")
    return [chapter for name, chapter in CHAPTERS.items() if chapter.always or name in wanted]
