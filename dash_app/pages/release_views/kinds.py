"""Box plots of reconfiguration, host stack and GSO tests. They are few, so all frame sizes and cores share a chart."""

from typing import NamedTuple

import polars as pl

from dash_app import kit
from dash_app.figures.ranked import box_figure
from dash_app.kit import Child, el
from dash_app.naming import joined
from dash_app.pages.release_views import gallery as parts
from dash_app.pages.release_views.boxes import CHARTS_PER_PAGE, COLUMNS, EXPLANATION
from dash_app.pages.release_views.spread_parts import with_builds, with_modes
from dash_app.request import Request
from etl.queries.release_values import release_series, series_statistics
from etl.queries.selection import Selection
from etl.queries.trends import Row
from etl.snapshot.tables import Snapshot
from models.metrics import METRICS

CHART_KEYS = ("testbed", "area", "nic", "metric", "unit")
TEST_KEYS = ("test", "driver", "frame_size", "cores", "test_id")
MOST_TESTS = 18


class Kind(NamedTuple):
    name: str
    usual: tuple[str, ...]
    """What is drawn until a filter names a metric. Then any whose name starts with `name` can be."""
    unit: str | None = None
    follows_clock: bool = True

    def applies(self, snapshot: Snapshot, selection: Selection) -> bool:
        return not self._series(snapshot, selection).is_empty()

    def render(self, snapshot: Snapshot, request: Request, selection: Selection) -> Child:
        frequencies = parts.frequencies_of(request) if self.follows_clock else None
        rows = series_statistics(snapshot, selection, self._series(snapshot, selection), frequencies)
        rows = parts.with_editions(with_modes(with_builds(snapshot, selection, rows)))
        rows, charts, pager = parts.gallery(
            request, rows, CHART_KEYS, TEST_KEYS, most=MOST_TESTS, per_page=CHARTS_PER_PAGE
        )
        styles = parts.edition_styles(rows)
        return [
            parts.toolbar(EXPLANATION, pager, parts.normalise_toggle(request) if self.follows_clock else None),
            parts.frequency_notice(rows, frequencies),
            el("div", [_card(chart, styles) for chart in charts], cls="stack gallery"),
            parts.rows_table(request, rows, COLUMNS, self.name, "q1", "q3"),
        ]

    def _series(self, snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
        rarer = [name for name in METRICS if name.startswith(self.name)] if selection.values("metric") else []
        series = release_series(snapshot, selection, [*self.usual, *rarer])
        return series.filter(unit=self.unit) if self.unit else series


def _card(chart: list[Row], styles: dict[str, kit.SeriesStyle]) -> Child:
    lanes, title = parts.lanes_of(chart, styles), parts.chart_title(chart)
    note = joined(parts.shared_setup(chart), f"{chart[0]['better']} is better")
    figure = kit.chart(box_figure(chart, lanes), title, height=lanes.height)
    return kit.card(figure, title=title, note=note, aside=parts.lanes_legend(lanes, styles))


reconf = Kind("reconf", ("reconf_loss_time", "reconf_loss_packets"), follows_clock=False)
hoststack = Kind("hoststack", ("hoststack_rate", "hoststack_bandwidth", "hoststack_latency"))
# With segmentation offload, packets have no fixed size, so the rate is in bits.
gso = Kind("gso", ("mrr",), unit="bps")
