"""What the trend charts of one view share: its results, its time axis, and how it shows values."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.figures.trend import Span, TrendLine, trend_figure
from benchlake.dash_app.kit import Child, el
from benchlake.dash_app.naming import full_name, link_to_test
from benchlake.dash_app.pages.trending.lab_notes import remarks
from benchlake.dash_app.request import Request
from benchlake.etl.queries.contents import contents
from benchlake.etl.queries.samples import MOST_RESULTS, Trials, trials
from benchlake.etl.queries.trends.series import MOST_HOST_SETS, DisplayOptions, Trend, trends
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.arrays import Mask
from benchlake.models.csit.normalisation import unknown_testbeds
from benchlake.models.metrics import METRICS
from benchlake.models.rows import Row
from benchlake.models.selection import TIME_KEYS

LENS_KEYS = ("normalise", "values", "split")
"""The keys of the address that say how values are shown."""
VIEW_KEYS = (*LENS_KEYS, "trials", "point", "over")
"""The keys that every page with trend charts has. `point` opens a sample, and `over` lays another's latency on it."""
VALUES = {"absolute": "Values", "percent": "% of baseline"}
SPLITS = {"none": "Together", "host": "By host"}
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
_WITHOUT_TRIALS = set(METRICS) - {"mrr", "mrr_bandwidth"}
"""Of the metrics that benchlake knows, only MRR has trials to show. Any unknown metric may have them."""


@dataclass(frozen=True)
class ChartScope:
    """Loads and draws the trends of one view, so that all its charts agree."""

    snapshot: Snapshot
    request: Request
    mask: Mask
    """The selected rows of `snapshot.results`."""
    span: Span
    """The times of the first and the last of them that belong to the view's tests."""
    display: DisplayOptions
    trials: Trials = field(default_factory=dict)
    """Filled by `trends`, if the address asks for trials."""

    @staticmethod
    def of(
        snapshot: Snapshot, request: Request, mask: Mask, series: pl.DataFrame, display: DisplayOptions
    ) -> "ChartScope":
        """The scope whose time axis spans the selected results of these series' tests. There must be at least one."""
        is_drawn = np.zeros(len(snapshot.tests), bool)
        is_drawn[series["test_index"].to_numpy()] = True
        rows = np.flatnonzero(mask & is_drawn[snapshot.results["test_index"].to_numpy()])
        times = snapshot.results["history_time"]
        span = (times[int(rows[0])], times[int(rows[-1])])  # Results are in the order of this time.
        return ChartScope(snapshot, request, mask, span, display)

    def trends(self, series: pl.DataFrame) -> list[Trend]:
        """Loads the trends of these series, and their trials if the address asks for them."""
        drawn = trends(self.snapshot, self.mask, series, self.display)
        self.trials.update(trials(self.request.lake, self.snapshot, self._results_needing_trials(drawn)))
        return drawn

    def chart(self, drawn: Sequence[Trend], styles: Sequence[kit.SeriesStyle], label: str, height: int) -> Child:
        """One chart of trends that share a unit, with its lab notes. A click on a mark opens that point."""
        pairs = zip(drawn, styles, strict=True)
        lines = [TrendLine(trend, full_name(trend.series), style, self.trials) for trend, style in pairs]
        notes = remarks(self.request, lines, self.span)
        figure = trend_figure(lines, self.span, compact=height <= SMALL_HEIGHT, remarks=notes)
        return kit.chart(figure, label, height=height, click_key="point", zooms_time=True)

    def link(self, series: Row) -> str:
        """The address of the series' test page, with the same time range and the same way of showing values."""
        return link_to_test(series, **{key: self.request.get(key) or None for key in (*TIME_KEYS, *LENS_KEYS)})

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
        if request.get("over") and not request.get("point"):
            cancel = el(html.A, "Cancel", href=request.link(over=None))
            texts.append(["Click a sample to lay its latency over the run that you chose. ", cancel])
        return [el(html.P, text, cls="trend-notice", role="status") for text in texts]

    def _results_needing_trials(self, drawn: Sequence[Trend]) -> set[int]:
        """The result_index of each sample whose trials are to be drawn."""
        if not kit.is_on(self.request, "trials") or self.request.get("layout").lower() == "heatmap":
            return set()
        with_trials = (trend for trend in drawn if trend.series["metric"] not in _WITHOUT_TRIALS)
        return {point["result_index"] for trend in with_trials for point in trend.points}


def requested_lens(request: Request) -> DisplayOptions:
    """How the address asks for values to be shown."""
    return DisplayOptions(
        frequencies=request.settings.frequencies if kit.is_on(request, "normalise") else None,
        percent=request.choice("values", VALUES) == "percent",
        split=request.choice("split", SPLITS) == "host",
    )


def view_switches(request: Request, *, values: bool = True) -> Child:
    """The switches for how values are shown. Without `values`, only those that apply to a view always in percent."""
    has_hosts = contents(request.snapshot).hosts
    split = kit.segmented(request, "split", SPLITS) if has_hosts or request.get("split") else None
    if not values:
        return split
    toggles = [normalise_toggle(request, "At 2 GHz"), kit.toggle(request, "trials", "Trials")]
    return [kit.segmented(request, "values", VALUES), split, toggles]


def normalise_toggle(request: Request, label: str) -> Child:
    """The switch to values at 2 GHz. None if the lake has nothing to normalise, unless it is on and must go off."""
    is_offered = contents(request.snapshot).network_metrics or kit.is_on(request, "normalise")
    return kit.toggle(request, "normalise", label) if is_offered else None


def marks_legend() -> Child:
    return el(
        html.Div, [el(html.Span, el(html.I, glyph, cls=tone), label) for glyph, tone, label in MARKS], cls="row marks"
    )
