"""Box plots of a release's repeated runs. Each view here draws one family of metrics."""

from typing import NamedTuple

import polars as pl

from dash_app import kit
from dash_app.figures.ranked import box_figure
from dash_app.kit import Child, Column, el
from dash_app.naming import joined
from dash_app.pages.release_views import gallery as parts
from dash_app.request import Request
from etl.queries.release_scaling import RATES
from etl.queries.release_values import release_series, run_values, series_statistics
from etl.queries.selection import Selection
from etl.queries.trends import Row
from etl.snapshot.tables import Snapshot
from models.metrics import METRICS

CHART_KEYS = ("testbed", "area", "frame_size", "cores", "metric", "unit")
TEST_KEYS = ("test", "driver", "nic", "test_id")
MOST_TESTS = 12
CHARTS_PER_PAGE = 6
EXPLANATION = "Each dot is a run. A box spans the middle half, with a line at the median."
COLUMNS = (
    parts.METRIC_COLUMN,
    Column("runs", "Runs"),
    *(parts.value_column(name, name.capitalize()) for name in ("median", "mean", "stdev", "min", "max")),
)


class Boxes(NamedTuple):
    family: str
    usual: tuple[str, ...] = ()
    """What is drawn until a filter names a metric. Without any, it is the metrics unknown to benchlake."""

    def applies(self, snapshot: Snapshot, selection: Selection) -> bool:
        return not self._series(snapshot, selection).is_empty()

    def render(self, snapshot: Snapshot, request: Request, selection: Selection) -> Child:
        series = self._series(snapshot, selection)
        frequencies = parts.frequencies_of(request) if self.usual else None
        rows = parts.with_editions(series_statistics(snapshot, selection, series, frequencies))
        rows, charts, pager = parts.gallery(
            request, rows, CHART_KEYS, TEST_KEYS, most=MOST_TESTS, per_page=CHARTS_PER_PAGE
        )
        drawn = series.filter(pl.col("series_index").is_in([row["series_index"] for chart in charts for row in chart]))
        runs = run_values(snapshot, selection, drawn).select("series_index", "version", "build")
        builds = {key: own["build"].to_list() for key, own in runs.group_by("series_index", "version")}
        styles = parts.edition_styles(rows)
        cards = [
            _card([row | {"builds": builds[row["series_index"], row["version"]]} for row in chart], styles)
            for chart in charts
        ]
        return [
            parts.toolbar(EXPLANATION, pager, parts.normalise_toggle(request) if self.usual else None),
            parts.frequency_notice(rows, frequencies),
            el("div", cards, cls="stack gallery"),
            parts.rows_table(request, rows, COLUMNS, self.family, "q1", "q3"),
        ]

    def _series(self, snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
        family = [name for name, info in METRICS.items() if info.family == self.family]
        is_own = pl.col("metric").is_in(family if selection.values("metric") else list(self.usual))
        is_unknown = ~pl.col("metric").is_in(list(METRICS))
        return release_series(snapshot, selection).filter(is_own if self.usual else is_own | is_unknown)


def _card(chart: list[Row], styles: dict[str, kit.SeriesStyle]) -> Child:
    lanes, title = parts.lanes_of(chart, styles), parts.chart_title(chart)
    return kit.card(
        kit.chart(box_figure(chart, lanes), title, height=lanes.height),
        title=title,
        note=joined(parts.shared_setup(chart), f"{chart[0]['better']} is better"),
        aside=parts.lanes_legend(lanes, styles),
    )


throughput = Boxes("throughput", RATES)
bandwidth = Boxes("bandwidth", tuple(f"{rate}_bandwidth" for rate in RATES))
latency = Boxes("latency", ("latency_forward_50_avg",))
other = Boxes("other")
