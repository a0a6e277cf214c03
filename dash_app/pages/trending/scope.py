"""What the trend charts of one view share: its results, its x axes, and how it shows values."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.figures.trend import TrendLine, trend_figure
from benchlake.dash_app.kit import Child, el
from benchlake.dash_app.naming import full_name, link_to_test
from benchlake.dash_app.pages.trending.axes import HistoryAxes
from benchlake.dash_app.pages.trending.lab_notes import remarks
from benchlake.dash_app.pages.trending.lens import WITHOUT_TRIALS, range_and_lens
from benchlake.dash_app.request import Request
from benchlake.etl.queries.samples import MOST_RESULTS, Trials, trials
from benchlake.etl.queries.trends.series import MOST_HOST_SETS, DisplayOptions, Trend, trends
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.arrays import Mask
from benchlake.models.csit.normalisation import unknown_testbeds
from benchlake.models.metrics import METRICS
from benchlake.models.rows import Row

MARKS = (
    ("▼▲", "bad", "Regression"),
    ("△▽", "good", "Progression"),
    ("○", "warn", "Unconfirmed"),
    ("✕", "bad", "Failed"),
)
"""The glyph, tone and meaning of each mark in a trend chart."""
MOST_OVERLAID = 12
"""The series that the overlay layout puts in one chart. More lines could not be told apart."""
SMALL_HEIGHT = 200
"""A chart up to so many pixels high has room for fewer ticks, and is drawn compact."""


@dataclass(frozen=True)
class ChartScope:
    """Loads and draws the trends of one view, so that all its charts agree."""

    snapshot: Snapshot
    request: Request
    mask: Mask
    """The selected rows of `snapshot.results`."""
    axes: HistoryAxes
    """For those of them that belong to the view's tests."""
    display: DisplayOptions
    trials: Trials = field(default_factory=dict)
    """Filled by `trends`, if the address asks for trials."""

    @staticmethod
    def of(
        snapshot: Snapshot, request: Request, mask: Mask, series: pl.DataFrame, display: DisplayOptions
    ) -> "ChartScope":
        """The scope whose axes span the selected results of these series' tests. There must be at least one."""
        is_drawn = np.zeros(len(snapshot.tests), bool)
        is_drawn[series["test_index"].to_numpy()] = True
        is_own = mask & is_drawn[snapshot.results["test_index"].to_numpy()]
        times = snapshot.results["history_time"].filter(is_own)  # Results are in the order of this time.
        return ChartScope(snapshot, request, mask, HistoryAxes(request, is_own, (times[0], times[-1])), display)

    def trends(self, series: pl.DataFrame) -> list[Trend]:
        """Loads the trends of these series, and their trials if the address asks for them."""
        drawn = trends(self.snapshot, self.mask, series, self.display)
        self.trials.update(trials(self.request.lake, self.snapshot, self._results_needing_trials(drawn)))
        return drawn

    def chart(self, drawn: Sequence[Trend], styles: Sequence[kit.SeriesStyle], label: str, height: int) -> Child:
        """One chart of trends that share a unit, with its notes. A click on a mark opens that point."""
        pairs = zip(drawn, styles, strict=True)
        lines = [TrendLine(trend, full_name(trend.series), style, self.trials) for trend, style in pairs]
        notes = remarks(self.request, drawn)
        figure = trend_figure(lines, self.axes.axis_of(drawn), compact=height <= SMALL_HEIGHT, remarks=notes)
        return kit.chart(figure, label, height=height, click_key="point", zooms_time=self.axes.is_time)

    def link(self, series: Row) -> str:
        """The address of the series' test page, with the same time range and the same way of showing values."""
        return link_to_test(series, **range_and_lens(self.request))

    def notices(self, drawn: Sequence[Trend]) -> Child:
        """A notice for each thing that the address asks and the charts could not do, and a prompt to pick a sample."""
        rows = [trend.series for trend in drawn]
        request = self.request
        unknown = unknown_testbeds((row["testbed"] for row in rows if row["normalised"] is False), {})
        texts: list[Child] = []
        if unknown:
            texts.append(f"Not normalised: {', '.join(unknown)}. Add the GHz to the setting `frequencies`.")
        if self.display.frequencies is not None and any(row["metric"] not in METRICS for row in rows):
            texts.append("Only CSIT's rates, bandwidths and latencies are normalised. Other metrics are as measured.")
        if self.display.percent and (count := sum(not row["is_relative"] for row in rows)):
            texts.append(f"No baseline above zero for {kit.count_text(count, 'series', 'series')}, so no percentage.")
        if self.display.split and any((row["host_sets"] or 0) > MOST_HOST_SETS for row in rows):
            texts.append(f"Series that ran on more than {MOST_HOST_SETS} sets of hosts are not split. Filter by host.")
        if len(self._results_needing_trials(drawn)) > MOST_RESULTS:
            texts.append(f"Trials are shown for the newest {MOST_RESULTS:,} results. Narrow the time range for others.")
        if self._asks_for_trials and not self.trials:
            texts.append("These results have no single trials to show.")
        if request.get("over") and not request.get("point"):
            cancel = el(html.A, "Cancel", href=request.link(over=None))
            texts.append(["Click a sample to lay its latency over the run that you chose. ", cancel])
        return [el(html.P, text, cls="trend-notice", role="status") for text in texts]

    @property
    def _asks_for_trials(self) -> bool:
        return kit.is_on(self.request, "trials") and self.request.get("layout").lower() != "heatmap"

    def _results_needing_trials(self, drawn: Sequence[Trend]) -> set[int]:
        """The result_index of each sample whose trials are to be drawn."""
        if not self._asks_for_trials:
            return set()
        with_trials = (trend for trend in drawn if trend.series["metric"] not in WITHOUT_TRIALS)
        return {point["result_index"] for trend in with_trials for point in trend.points}


def marks_legend() -> Child:
    return el(
        html.Div, [el(html.Span, el(html.I, glyph, cls=tone), label) for glyph, tone, label in MARKS], cls="row marks"
    )
