"""The snapshot in memory. `schemas` has the columns of its tables."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

import polars as pl

from benchlake.etl.lake.commits import STORED_COMMITS
from benchlake.etl.snapshot.alerts import ALERTS
from benchlake.etl.snapshot.points import Points
from benchlake.etl.snapshot.schemas import CALIBRATIONS, CHANGES, LEVELS, TESTS

_PLAIN_TABLES = ("runs", "results", "stored_series", "levels", "changes", "alerts", "calibrations", "commits")
EVIDENCE_PREFIX = "evidence-"


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The whole history of a lake, or the part that a question needs. Row numbers hold only within one snapshot."""

    runs: pl.DataFrame
    """RUNS, in the order of `history_time`."""
    results: pl.DataFrame
    """RESULTS, in the order of `history_time`."""
    stored_series: pl.DataFrame
    """STORED_SERIES. Queries read `series`, which adds what is known of each one's test."""
    points: Points
    levels: pl.DataFrame = field(default_factory=LEVELS.to_frame)
    """LEVELS: the stretches of one level in each trending series, in the order of their points."""
    changes: pl.DataFrame = field(default_factory=CHANGES.to_frame)
    """CHANGES: steps, drifts and unconfirmed newest runs, in the order of their points."""
    alerts: pl.DataFrame = field(default_factory=ALERTS.to_frame)
    """ALERTS, oldest first, as analysis found them. `triage` adds what people decided."""
    evidence: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    """A table for each kind of cause, by its name: what differs before and after each change of an alert."""
    calibrations: pl.DataFrame = field(default_factory=CALIBRATIONS.to_frame)
    """CALIBRATIONS, oldest first. They measure the machine, so they are in none of the other tables."""
    commits: pl.DataFrame = field(default_factory=STORED_COMMITS.to_frame)
    """STORED_COMMITS, oldest first. `files` is null outside the alerts' ranges, as it is most of the table's size."""
    created: datetime | None = None
    since: datetime | None = None
    """If it lacks older runs, the time from which it has all. Each test may have a few older results."""
    has_parameters: bool = False
    """Whether the lake is known to have a test with HAS_PARAMETERS, which this snapshot may lack."""

    @cached_property
    def tests(self) -> pl.DataFrame:
        """TESTS: one row for each stream, testbed and test id, as its newest result describes it."""
        newest = self.results.select("test_index", "result_index").group_by("test_index").max().sort("test_index")
        return self.results.select(TESTS.names())[newest["result_index"]]

    @cached_property
    def series(self) -> pl.DataFrame:
        """SERIES: one row for each metric and unit of each test."""
        starts, _ = self.points.bounds()
        own = self.stored_series.with_row_index("series_index").with_columns(start=pl.Series(starts))
        return own.hstack(self.tests.drop("test_index")[own["test_index"]])

    def stored_tables(self) -> dict[str, pl.DataFrame]:
        """Every table that is not worked out from the others, by name."""
        tables = {name: getattr(self, name) for name in _PLAIN_TABLES}
        evidence = {f"{EVIDENCE_PREFIX}{kind}": table for kind, table in self.evidence.items()}
        return {**tables, "points": self.points.to_table(), **evidence}
