"""The first sheet: the decision and the findings, how much ran, how it went, and what changed."""

from collections.abc import Iterator
from functools import partial

import polars as pl

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child, Column
from benchlake.dash_app.naming import joined
from benchlake.dash_app.pages.jobs.parts import failed_count
from benchlake.dash_app.report.comparisons import decision, overview
from benchlake.dash_app.report.notes import alerts_table, subject_alerts
from benchlake.dash_app.report.subject import ReportSubject, Sheet
from benchlake.dash_app.request import Request
from benchlake.etl.queries.releases.versions import set_aside
from benchlake.models.dimensions import VERSIONED
from benchlake.models.selection import Selection
from benchlake.models.versions import version_key

# The summary is to be read at a glance. The chapter of alerts has them all.
MOST_ALERTS = 10


def sheets(subject: ReportSubject) -> Iterator[Sheet]:
    yield Sheet("Summary", partial(_draw_summary, subject))


def _draw_summary(subject: ReportSubject, request: Request) -> Child:
    results = subject.results
    active = subject_alerts(subject).filter(pl.col("status").is_in(["open", "acknowledged"]), direction="regression")
    return [
        decision(subject),
        kit.grid(_tiles(results, len(active)), column=180, stretch=True),
        kit.card(_facts(subject)),
        overview(subject),
        alerts_table(request, active.head(MOST_ALERTS), "Active regression alerts of the greatest impact", "alerts"),
        _testbeds_table(request, results),
    ]


def _tiles(results: pl.DataFrame, active_alerts: int) -> Child:
    testbeds = kit.count_text(results["testbed"].n_unique(), "testbed")
    builds = kit.count_text(results["run_index"].n_unique(), "build")
    failed = int((~results["passed"]).sum())
    failed_share = f"{failed / len(results):.1%} of results"
    alerts_tone: kit.Tone = "bad" if active_alerts else "good"
    return [
        kit.stat_tile("Tests", f"{results['test_index'].n_unique():,}", f"on {testbeds}"),
        kit.stat_tile("Results", f"{len(results):,}", f"from {builds}"),
        kit.stat_tile("Failed", f"{failed:,}", failed_share, tone="bad" if failed else "good"),
        kit.stat_tile("Active regression alerts", f"{active_alerts:,}", "open or acknowledged", tone=alerts_tone),
    ]


def _facts(subject: ReportSubject) -> Child:
    """The report's versions, previous release, dates and filters."""
    times = subject.results["start_time"]
    tested = subject.results.select(VERSIONED.key, "dut_version").unique().rows()
    versions = sorted((" ".join(filter(None, each)) for each in tested), key=version_key)
    strays = set_aside(subject.snapshot, Selection(subject.pairs)) if subject.release else []
    return kit.facts(
        {
            "Versions": ", ".join(versions) if subject.release else None,
            "Previous release": subject.previous_release,
            "Tested": f"{times[0]:%Y-%m-%d} to {times[-1]:%Y-%m-%d}",
            "Filters": joined(*(f"{key}={value}" for key, value in (*subject.filters, *subject.period))),
            "Set aside": "; ".join(each.text for each in strays),
        }
    )


def _testbeds_table(request: Request, results: pl.DataFrame) -> Child:
    """How many tests and builds ran, and how many results passed and failed, by testbed and device under test."""
    rows = results.group_by(pl.col("testbed", VERSIONED.key).cast(pl.String)).agg(
        tests=pl.col("test_index").n_unique(),
        builds=pl.col("run_index").n_unique(),
        passed=pl.col("passed").sum(),
        failed=(~pl.col("passed")).sum(),
    )
    labels = {
        "testbed": "Testbed",
        VERSIONED.key: VERSIONED.label,
        "tests": "Tests",
        "builds": "Builds",
        "passed": "Passed",
    }
    columns = [Column(name, label) for name, label in labels.items() if rows[name].count()]
    columns.append(Column("failed", "Failed", failed_count))
    return kit.table(request, rows.sort("testbed", VERSIONED.key), columns, title="What ran", filename="testbeds.csv")
