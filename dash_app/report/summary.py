"""The first sheet: how much ran, how it went, and what changed."""

from collections.abc import Iterator
from functools import partial

import polars as pl

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child, Column
from benchlake.dash_app.naming import joined
from benchlake.dash_app.pages.jobs.parts import failed_count
from benchlake.dash_app.report.comparisons import overview
from benchlake.dash_app.report.notes import alerts_table, own_alerts
from benchlake.dash_app.report.subject import Sheet, Subject
from benchlake.dash_app.request import Request
from benchlake.models.dimensions import (
    VERSIONED,
)
from benchlake.models.versions import version_key

MOST_ALERTS = 10


def sheets(subject: Subject) -> Iterator[Sheet]:
    yield Sheet("Summary", partial(_summary, subject))


def _summary(subject: Subject, request: Request) -> Child:
    results = subject.results
    active = own_alerts(subject).filter(pl.col("status").is_in(["open", "acknowledged"]), direction="regression")
    failed = int((~results["passed"]).sum())
    tiles = [
        kit.stat_tile(
            "Tests",
            f"{results['test_index'].n_unique():,}",
            f"on {kit.count_text(results['testbed'].n_unique(), 'testbed')}",
        ),
        kit.stat_tile(
            "Results", f"{len(results):,}", f"from {kit.count_text(results['run_index'].n_unique(), 'build')}"
        ),
        kit.stat_tile(
            "Failed", f"{failed:,}", f"{failed / len(results):.1%} of results", tone="bad" if failed else "good"
        ),
        kit.stat_tile(
            "Active regression alerts",
            f"{len(active):,}",
            "open or acknowledged",
            tone="bad" if len(active) else "good",
        ),
    ]
    return [
        kit.grid(tiles, column=180, stretch=True),
        kit.card(_facts(subject)),
        overview(subject),
        alerts_table(request, active.head(MOST_ALERTS), "Active regression alerts of the greatest impact", "alerts"),
        _testbeds(request, results),
    ]


def _facts(subject: Subject) -> Child:
    times = subject.results["start_time"]
    tested = subject.results.select(VERSIONED.key, "dut_version").unique().rows()
    versions = sorted((" ".join(filter(None, each)) for each in tested), key=version_key)
    return kit.facts(
        {
            "Versions": ", ".join(versions) if subject.release else None,
            "Previous release": subject.previous_release,
            "Tested": f"{times[0]:%Y-%m-%d} to {times[-1]:%Y-%m-%d}",
            "Filters": joined(*(f"{key}={value}" for key, value in subject.filters)),
        }
    )


def _testbeds(request: Request, results: pl.DataFrame) -> Child:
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
