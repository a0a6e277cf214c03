"""Whether a view's trend charts run along time, builds or commits, and the switch for that."""

from collections.abc import Iterable, Sequence

import polars as pl
from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.figures.history_axis import HistoryAxis, RunAxis, Span, TimeAxis
from benchlake.dash_app.kit import Child, el
from benchlake.dash_app.request import Request
from benchlake.etl.queries.trends.run_order import history_runs, run_places, times_tell_apart
from benchlake.etl.queries.trends.series import Trend
from benchlake.models.arrays import Mask

HISTORY_AXIS_KEY = "axis"
"""The key of the address that names one of AXES."""
AXES = {"time": "Time", "build": "Build", "commit": "Commit"}


class HistoryAxes:
    """The x axes of one view's trend charts. Charts of the same jobs get the same axis.

    `results` are flags or row numbers of `snapshot.results`, and include all that the charts draw. `span` is what a
    time axis shows.
    """

    def __init__(self, request: Request, results: Mask | Sequence[int], span: Span) -> None:
        self.span = span
        self.runs = history_runs(request.snapshot, results)
        self.default = _default_kind(self.runs)
        self.kind = request.choice(HISTORY_AXIS_KEY, [self.default, *(kind for kind in AXES if kind != self.default)])
        self._request = request
        self._by_jobs: dict[frozenset[str], RunAxis] = {}

    @property
    def is_time(self) -> bool:
        return self.kind == "time"

    def axis_of(self, trends: Iterable[Trend]) -> HistoryAxis:
        """The axis for a chart of these trends. The runs of other jobs take no place on it."""
        if self.is_time:
            return TimeAxis(self.span)
        jobs = frozenset(mark["job"] for trend in trends for mark in (*trend.points, *trend.failures))
        if jobs not in self._by_jobs:
            runs = self.runs.filter(pl.col("job").is_in(list(jobs))) if jobs else self.runs
            self._by_jobs[jobs] = RunAxis(run_places(runs, by_commit=self.kind == "commit"), AXES[self.kind])
        return self._by_jobs[jobs]

    def switch(self) -> Child:
        """The control for the kind of axis. Every choice goes in the address, as the default follows the filters."""
        has_commits = self.runs["code"].count() > 0
        links = [
            el(
                html.A,
                label,
                href=self._request.link(**{HISTORY_AXIS_KEY: kind}),
                aria_current=kind == self.kind or None,
            )
            for kind, label in AXES.items()
            if kind != "commit" or has_commits or kind == self.kind
        ]
        return kit.segments(links, "Axis of the history")


def _default_kind(runs: pl.DataFrame) -> str:
    """Time if that tells the runs apart. Otherwise builds, unless they have no numbers and every run names its code."""
    if times_tell_apart(runs):
        return "time"
    are_numbered = runs["build"].cast(pl.String).str.contains("^[0-9]+$").all()
    return "build" if are_numbered or runs["code"].has_nulls() else "commit"
