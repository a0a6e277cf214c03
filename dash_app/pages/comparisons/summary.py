"""The top of a comparison: its counts, a plot of all changes, and their means by group and testbed."""

from collections.abc import Iterable

import polars as pl
from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.figures.comparison import MOST_LINES, VERDICT_STYLES, changes_figure
from benchlake.dash_app.kit import Child, Tone, el
from benchlake.dash_app.naming import SEPARATOR
from benchlake.dash_app.pages.comparisons.tables import FAMILIES, explained_rows, of_family
from benchlake.dash_app.request import Request
from benchlake.etl.queries.comparisons import Comparison, summarise
from benchlake.models.comparison import BETTER, TOO_FEW, UNCLEAR, WORSE
from benchlake.models.dimension import NameLength
from benchlake.models.dimensions import (
    GROUPING,
    SUITE,
    named_in,
    stored_columns,
)
from benchlake.models.rows import Row
from benchlake.models.versions import natural_key

FULL_TINT_PERCENT = 10
"""A mean change of this size gets the strongest colour, so that one huge change does not make the others pale."""
MAX_TESTBEDS_BESIDE_PLOT = 7
"""With more, the means take the whole width, or some would be out of sight."""


def summary(request: Request, comparison: Comparison, rows: pl.DataFrame | None = None) -> Child:
    """Tiles that count the verdicts, the plot of all changes, and the table of means.

    `rows` are `explained_rows`, for a caller that has them already.
    """
    rows = of_family(request, explained_rows(request, comparison) if rows is None else rows)
    counts, means = summarise(rows)
    cards = [
        card for card in (_changes_plot(rows), _means_card(request, means, comparison.question.least_percent)) if card
    ]
    fit_side_by_side = means["testbed"].n_unique() <= MAX_TESTBEDS_BESIDE_PLOT
    return [
        _tiles(request, comparison, counts, int(rows["unexplained"].sum())),
        kit.grid(cards, column=520, stretch=True) if fit_side_by_side else cards,
    ]


def _tiles(request: Request, comparison: Comparison, counts: dict[str, int], unexplained: int) -> Child:
    def tile(label: str, count: int, note: str, tone: Tone, **keys: str) -> Child:
        href = _link_unless_shown(request, **dict.fromkeys(("verdict", "unexplained", "view")) | keys)
        return kit.stat_tile(label, f"{count:,}", note, tone=tone if count else "neutral", href=href)

    def share(verdict: str) -> str:
        return f"{counts[verdict] / max(1, sum(counts.values())):.1%} of the rows"

    unpaired = dict(comparison.unpaired["status"].value_counts().rows())
    statuses = ", ".join(f"{unpaired.get(status, 0):,} {status}" for status in ("failed", "vanished", "new"))
    return kit.grid(
        tile("Worse", counts[WORSE], share(WORSE), "bad", verdict="worse"),
        tile("Unexplained", unexplained, "worse, and without a note", "warn", unexplained="on"),
        tile("Better", counts[BETTER], share(BETTER), "good", verdict="better"),
        tile("No clear change", counts[UNCLEAR], share(UNCLEAR), "neutral", verdict="unclear"),
        tile("Too few to judge", counts[TOO_FEW], share(TOO_FEW), "neutral", verdict="too_few"),
        tile("Tests not paired", len(comparison.unpaired), statuses, "warn", view="unpaired"),
        column=160,
        stretch=True,
    )


def _link_unless_shown(request: Request, **keys: str | None) -> str | None:
    """A link to the first page of rows with these keys, or None if the address has them already."""
    if all(request.get(key) == (value or "") for key, value in keys.items()):
        return None
    return request.link(**keys, row=None, page=None)


def _changes_plot(rows: pl.DataFrame) -> Child:
    """Every finite change as a mark, on a line for its group, or for its metric if it has no group."""
    change = pl.col("change_percent")
    changes = rows.filter(change.is_finite()).select(
        pl.col("verdict").cast(pl.String),
        row="key",
        line=pl.coalesce(pl.col(GROUPING.key).cast(pl.String), pl.col("metric").cast(pl.String)),
        name=pl.concat_str(
            pl.coalesce("test", "test_id"),
            "testbed",
            *stored_columns(named_in(NameLength.BRIEF)),
            "metric",
            separator=SEPARATOR,
            ignore_nulls=True,
        ),
        gain=pl.when(pl.col("better") == "higher").then(change).otherwise(-change),
    )
    if changes.is_empty():
        return None
    lines = min(max(changes["line"].n_unique(), 3), MOST_LINES)
    height = 90 + 24 * lines
    return kit.card(
        kit.chart(changes_figure(changes), "All changes", height=height, click_key="row"),
        kit.legend((style, verdict.capitalize(), None) for verdict, style in VERDICT_STYLES.items()),
        title="All changes",
        note="A larger mark holds more rows",
    )


def _means_card(request: Request, means: pl.DataFrame, least_percent: float) -> Child:
    """The mean change of each group on each testbed; None if there are no groups and only one testbed.

    Tests without a value of GROUPING are grouped by suite. Only the first kind of metric that is present is shown,
    since rates and delays have no common mean.
    """
    means = means.with_columns(group=pl.coalesce(pl.col(GROUPING.key, SUITE.key).cast(pl.String)))
    if not means["group"].count() and means["testbed"].n_unique() < 2:
        return None
    kinds = means.select("family", "better").unique().rows()
    family, better = min(kinds, key=lambda kind: (list(FAMILIES).index(kind[0]), kind[1]))
    cells = {(row["group"], row["testbed"]): row for row in means.filter(family=family, better=better).to_dicts()}
    groups = in_natural_order(group for group, _ in cells)
    testbeds = in_natural_order(testbed for _, testbed in cells)

    def cell(group: str | None, testbed: str | None) -> Child:
        row = cells.get((group, testbed))
        return el(html.Td) if row is None else _mean_change_cell(request, row, least_percent)

    is_by_suite = not means[GROUPING.key].count() and means[SUITE.key].count()
    noun = (SUITE if is_by_suite else GROUPING).label.lower()
    ungrouped = f"No {noun}" if any(groups) else f"Any {noun}"
    head = el(html.Tr, el(html.Td), [el(html.Th, testbed or "Any testbed", scope="col") for testbed in testbeds])
    body = [
        el(
            html.Tr,
            el(html.Th, group or ungrouped, scope="row"),
            [cell(group, testbed) for testbed in testbeds],
        )
        for group in groups
    ]
    table = el(html.Table, el(html.Thead, head), el(html.Tbody, body), cls="stacking matrix")
    return kit.card(
        el(html.Div, table, cls="change-means"),
        title=f"{FAMILIES[family]} by {noun} and testbed" if any(groups) else f"{FAMILIES[family]} by testbed",
        note=f"Geometric mean of the changes, in percent; {better} is better",
    )


def _mean_change_cell(request: Request, row: Row, least_percent: float) -> Child:
    """One mean change, tinted by its size and linked to the rows behind it."""
    colour = change_tint(row["gain_percent"], least_percent)
    group = {GROUPING.key: row[GROUPING.key] or None}
    if row[SUITE.key]:
        group[SUITE.key] = row[SUITE.key]
    href = _link_unless_shown(request, **group, testbed=row["testbed"] or None, family=row["family"])
    text = mean_change_text(row["change_percent"]).removesuffix("%")
    change = el(html.A, text, href=href, title=kit.count_text(row["rows"], "row"), style={"background": colour})
    return el(html.Td, change, data_label=row["testbed"] or None)


def change_tint(gain_percent: float, least_percent: float) -> str:
    """The CSS colour behind a mean change: stronger for a larger one, and plain below the least change."""
    strength = min(1, abs(gain_percent) / FULL_TINT_PERCENT)
    tint_percent = 0 if abs(gain_percent) < least_percent else 10 + 30 * strength
    tone = "good" if gain_percent > 0 else "bad"
    return f"color-mix(in srgb, var(--{tone}) {tint_percent:.0f}%, var(--page))"


def mean_change_text(percent: float) -> str:
    return kit.percent_text(round(percent, 1) or 0.0)  # `or` turns -0.0 into 0.0


def in_natural_order(names: Iterable[str | None]) -> list[str | None]:
    return sorted(set(names), key=lambda name: natural_key(name or ""))
