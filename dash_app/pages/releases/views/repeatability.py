"""The tests whose runs agree least."""

import polars as pl

from benchlake.dash_app import kit
from benchlake.dash_app.figures.spread import scatter_figure
from benchlake.dash_app.kit import Child, Column
from benchlake.dash_app.pages.columns import METRIC_COLUMN, value_column
from benchlake.dash_app.pages.releases.views import gallery
from benchlake.dash_app.pages.releases.views.spread_parts import charted_rows, share_column, with_nginx_modes
from benchlake.dash_app.request import Request
from benchlake.etl.queries.releases.spread import FEWEST_RUNS, least_repeatable, repeated_series
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.metrics import describe
from benchlake.models.selection import Selection

TITLE = "The least repeatable tests"
NOTE = f"Each dot is a run. Tests that passed at least {FEWEST_RUNS} times are ranked by their deviation."
COLUMNS = (
    METRIC_COLUMN,
    Column("runs", "Runs"),
    *(value_column(name, name.capitalize()) for name in ("mean", "min", "max")),
    share_column("deviation_percent", "Deviation"),
    share_column("range_percent", "Range"),
)


def applies(snapshot: Snapshot, selection: Selection) -> bool:
    return not repeated_series(snapshot, selection).is_empty()


def render(snapshot: Snapshot, request: Request, selection: Selection) -> Child:
    rows = gallery.with_editions(with_nginx_modes(least_repeatable(snapshot, selection)))
    if rows.is_empty():
        return kit.empty_state("Too few runs", f"No selected test passed {FEWEST_RUNS} times with one version.")
    labels = {metric: describe(metric).label for metric in rows["metric"].unique()}
    ranked = rows.drop_nulls("deviation_percent").with_columns(label=pl.col("metric").cast(pl.String).replace(labels))
    figure, height = scatter_figure(charted_rows(ranked, "label"))
    return [
        kit.card(kit.chart(figure, TITLE, height=height), title=TITLE, note=NOTE) if len(ranked) else None,
        gallery.rows_table(request, rows, COLUMNS, "repeatability", "stdev"),
    ]
