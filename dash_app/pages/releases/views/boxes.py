"""Box plots of a release's repeated runs. Each view here draws one family of metrics."""

from typing import NamedTuple

import polars as pl
from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.figures.ranked import box_figure
from benchlake.dash_app.kit import Child, Column, el
from benchlake.dash_app.naming import joined
from benchlake.dash_app.pages.columns import METRIC_COLUMN, value_column
from benchlake.dash_app.pages.releases.views import gallery
from benchlake.dash_app.pages.releases.views.spread_parts import with_builds, with_nginx_modes
from benchlake.dash_app.request import Request
from benchlake.etl.queries.releases.scaling import RATES
from benchlake.etl.queries.releases.values import release_series, series_statistics
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.metrics import METRICS
from benchlake.models.rows import Row
from benchlake.models.selection import Selection


class ChartGrouping(NamedTuple):
    """How rows are cut into charts."""

    chart_keys: tuple[str, ...]
    """Rows that agree in these columns share a chart."""
    test_keys: tuple[str, ...]
    """Within a chart, rows that agree in these are one test."""
    most_tests: int
    """Further tests go on to another chart, so that none grows too tall."""


BY_SETUP = ChartGrouping(
    ("testbed", "area", "frame_size", "cores", "metric", "unit"), ("test", "driver", "nic", "test_id"), 12
)
"""A chart for each frame size and number of cores."""
BY_NIC = ChartGrouping(
    ("testbed", "area", "nic", "metric", "unit"), ("test", "driver", "frame_size", "cores", "test_id"), 18
)
"""For kinds of test that are few, so that all frame sizes and cores share a chart."""
CHARTS_PER_PAGE = 6
EXPLANATION = "Each dot is a run. A box spans the middle half, with a line at the median."
COLUMNS = (
    METRIC_COLUMN,
    Column("runs", "Runs"),
    *(value_column(name, name.capitalize()) for name in ("median", "mean", "stdev", "min", "max")),
)


class BoxView(NamedTuple):
    """A view that draws the metrics of one family as box plots."""

    name: str
    """A family of metrics, or the start of their names. It also names the CSV."""
    default_metrics: tuple[str, ...] = ()
    """What is drawn until a filter names a metric. Without any, it is the metrics unknown to benchlake."""
    grouping: ChartGrouping = BY_SETUP
    unit: str | None = None
    """If set, only series in this unit are drawn."""
    can_normalise: bool = True
    """Whether the values depend on the clock frequency, so that the view offers them at 2 GHz."""

    def applies(self, snapshot: Snapshot, selection: Selection) -> bool:
        return not self._series(snapshot, selection).is_empty()

    def fits_on_a_page(self, snapshot: Snapshot, selection: Selection) -> bool:
        """Whether the selection has charts here, and no more than one page holds."""
        chart_keys, test_keys, most = self.grouping
        tests = self._series(snapshot, selection).group_by(chart_keys).agg(tests=pl.struct(test_keys).n_unique())
        return 0 < (tests["tests"] / most).ceil().sum() <= CHARTS_PER_PAGE

    def render(self, snapshot: Snapshot, request: Request, selection: Selection) -> Child:
        frequencies = gallery.requested_frequencies(request) if self.can_normalise else None
        rows = series_statistics(snapshot, selection, self._series(snapshot, selection), frequencies)
        rows = gallery.with_editions(with_nginx_modes(rows))
        chart_keys, test_keys, most = self.grouping
        rows, charts, pager = gallery.gallery(request, rows, chart_keys, test_keys, most=most, per_page=CHARTS_PER_PAGE)
        drawn = rows.filter(pl.col("chart").is_in([chart[0]["chart"] for chart in charts]))
        styles = gallery.edition_styles(rows)
        drawn = with_builds(snapshot, selection, drawn)
        cards = [_card(chart.to_dicts(), styles) for chart in drawn.partition_by("chart")]
        return [
            gallery.toolbar(EXPLANATION, pager, gallery.normalise_toggle(request) if self.can_normalise else None),
            gallery.frequency_notice(rows, frequencies),
            el(html.Div, cards, cls="stack gallery"),
            gallery.rows_table(request, rows, COLUMNS, self.name, "q1", "q3"),
        ]

    def _series(self, snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
        """The selected series that belong in this view."""
        related = [name for name, info in METRICS.items() if info.family == self.name or name.startswith(self.name)]
        # The family's other metrics are drawn only when a filter asks for them.
        metrics = [*self.default_metrics, *related] if selection.values("metric") else list(self.default_metrics)
        is_own = pl.col("metric").is_in(metrics)
        is_unknown = ~pl.col("metric").is_in(list(METRICS))
        series = release_series(snapshot, selection).filter(is_own if self.default_metrics else is_own | is_unknown)
        return series.filter(unit=self.unit) if self.unit else series


def _card(chart: list[Row], styles: dict[str, kit.SeriesStyle]) -> Child:
    lanes = gallery.chart_lanes(chart, styles)
    title = gallery.chart_title(chart)
    return kit.card(
        kit.chart(box_figure(chart, lanes), title, height=lanes.height),
        title=title,
        note=joined(gallery.shared_setup(chart), f"{chart[0]['better']} is better"),
        aside=gallery.lanes_legend(lanes, styles),
    )


throughput = BoxView("throughput", RATES)
bandwidth = BoxView("bandwidth", tuple(f"{rate}_bandwidth" for rate in RATES))
latency = BoxView("latency", ("latency_forward_50_avg",))
other = BoxView("other", can_normalise=False)
reconf = BoxView("reconf", ("reconf_loss_time", "reconf_loss_packets"), BY_NIC, can_normalise=False)
hoststack = BoxView("hoststack", ("hoststack_rate", "hoststack_bandwidth", "hoststack_latency"), BY_NIC)
# With segmentation offload, packets have no fixed size, so the rate is in bits.
gso = BoxView("gso", ("mrr",), BY_NIC, unit="bps")
