"""The tests whose MRR, PDR, NDR and soak lie furthest apart, which points to sporadic loss."""

from benchlake.dash_app import kit
from benchlake.dash_app.figures.spread import gap_figure
from benchlake.dash_app.kit import Child
from benchlake.dash_app.pages.releases.views import gallery
from benchlake.dash_app.pages.releases.views.spread_parts import RATE_STYLES, charted_rows, rate_columns, share_column
from benchlake.dash_app.request import Request
from benchlake.etl.queries.releases.spread import RATES, rate_statistics, rates_apart
from benchlake.etl.queries.releases.values import release_series
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.metrics import describe
from benchlake.models.selection import Selection

TITLE = "The widest gaps between rates"
NOTE = "Each mean as a share of its test's highest. A wide gap suggests loss well below the peak rate."
COLUMNS = (*rate_columns(*RATES), share_column("gap_percent", "Gap"))


def applies(snapshot: Snapshot, selection: Selection) -> bool:
    return release_series(snapshot, selection, RATES)["metric"].n_unique() > 1


def render(snapshot: Snapshot, request: Request, selection: Selection) -> Child:
    rows = rates_apart(rate_statistics(snapshot, selection))
    if rows.is_empty():
        return kit.empty_state("Nothing to pair", "No selected test has two of MRR, PDR, NDR and soak on one testbed.")
    rows = gallery.with_editions(rows)
    figure, height = gap_figure(charted_rows(rows), RATE_STYLES)
    legend = kit.legend((style, describe(rate).label, None) for rate, style in RATE_STYLES.items())
    return [
        kit.card(kit.chart(figure, TITLE, height=height), title=TITLE, note=NOTE, aside=legend),
        gallery.rows_table(request, rows, COLUMNS, "gaps", "highest", "lowest"),
    ]
