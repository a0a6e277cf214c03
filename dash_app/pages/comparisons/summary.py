"""The top of a comparison: its counts, a plot of all changes, and their means by group and testbed."""

import polars as pl

from benchlake.dash_app import kit
from benchlake.dash_app.figures.comparison import MOST_LINES, VERDICT_STYLES, changes_figure
from benchlake.dash_app.kit import Child, Tone, el
from benchlake.dash_app.naming import SEPARATOR
from benchlake.dash_app.pages.comparisons.tables import FAMILIES, explained_rows, of_family
from benchlake.dash_app.request import Request
from benchlake.etl.queries.comparisons import Comparison, summarise
from benchlake.etl.queries.trends.series import Row
from benchlake.models.comparison import BETTER, TOO_FEW, UNCLEAR, WORSE
from benchlake.models.dimension import NameLength
from benchlake.models.dimensions import (
    GROUPING,
    named_in,
    stored_columns,
)
from benchlake.models.versions import natural_key

FULL_TINT_PERCENT = 10
MOST_TESTBEDS_BESIDE = 7
"""With more, the means take the whole width, or some would be out of sight."""


def summary(request: Request, comparison: Comparison, rows: pl.DataFrame | None = None) -> Child:
    """`rows` are `explained_rows`, for a caller that has them already."""
    rows = of_family(request, explained_rows(request, comparison) if rows is None else rows)
    counts, means = summarise(rows)
    cards = [card for card in (_plot(rows), _means(request, means, comparison.question.least_percent)) if card]
    return [
        _tiles(request, comparison, counts, int(rows["unexplained"].sum())),
        kit.grid(cards, column=520, stretch=True) if means["testbed"].n_unique() <= MOST_TESTBEDS_BESIDE else cards,
    ]


def _tiles(request: Request, comparison: Comparison, counts: dict[str, int], unexplained: int) -> Child:
    def tile(label: str, count: int, note: str, tone: Tone, **keys: str) -> Child:
        href = request.without("verdict", "unexplained", "view", "row", "page").link(**keys)
        return kit.stat_tile(label, f"{count:,}", note, tone=tone if count else "neutral", href=href)

    def share(verdict: str) -> str:
        return f"{counts[verdict] / max(1, sum(counts.values())):.1%} of the rows"

    alone = dict(comparison.unpaired["status"].value_counts().rows())
    statuses = ", ".join(f"{alone.get(status, 0):,} {status}" for status in ("failed", "vanished", "new"))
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


def _plot(rows: pl.DataFrame) -> Child:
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
    height = 90 + 24 * min(max(changes["line"].n_unique(), 3), MOST_LINES)
    return kit.card(
        kit.chart(changes_figure(changes), "All changes", height=height, click_key="row"),
        kit.legend((style, verdict.capitalize(), None) for verdict, style in VERDICT_STYLES.items()),
        title="All changes",
        note="A larger mark holds more rows",
    )


def _means(request: Request, means: pl.DataFrame, least_percent: float) -> Child:
    """Of one kind of metric, since rates and delays make no mean together."""
    if not means[GROUPING.key].count() and means["testbed"].n_unique() < 2:
        return None
    kinds = means.select("family", "better").unique().rows()
    family, better = min(kinds, key=lambda kind: (list(FAMILIES).index(kind[0]), kind[1]))
    cells = {(row[GROUPING.key], row["testbed"]): row for row in means.filter(family=family, better=better).to_dicts()}
    groups, testbeds = (
        sorted(set(names), key=lambda name: natural_key(name or "")) for names in zip(*cells, strict=True)
    )

    def cell(row: Row | None) -> Child:
        if row is None:
            return el("td")
        gain = row["gain_percent"]
        tint = 0 if abs(gain) < least_percent else 10 + 30 * min(1, abs(gain) / FULL_TINT_PERCENT)
        colour = f"color-mix(in srgb, var(--{'good' if gain > 0 else 'bad'}) {tint:.0f}%, var(--page))"
        href = request.link(
            **{GROUPING.key: row[GROUPING.key] or None},
            testbed=row["testbed"] or None,
            family=family,
            page=None,
            row=None,
        )
        text = kit.percent_text(round(row["change_percent"], 1) or 0.0).removesuffix("%")
        return el(
            "td", el("a", text, href=href, title=kit.count_text(row["rows"], "row")), style={"background": colour}
        )

    noun = GROUPING.label.lower()
    head = el("tr", el("td"), [el("th", testbed or "Any testbed", scope="col") for testbed in testbeds])
    body = [
        el(
            "tr",
            el("th", group or f"Any {noun}", scope="row"),
            [cell(cells.get((group, testbed))) for testbed in testbeds],
        )
        for group in groups
    ]
    return kit.card(
        el("div", el("table", el("thead", head), el("tbody", body)), cls="change-means"),
        title=f"{FAMILIES[family]} by {noun} and testbed" if any(groups) else f"{FAMILIES[family]} by testbed",
        note=f"Geometric mean of the changes, in percent; {better} is better",
    )
