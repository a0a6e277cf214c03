"""The top of a comparison: its counts, a plot of all changes, and their means by group and testbed."""

from collections.abc import Iterable

import polars as pl
from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.figures.comparison import MOST_LINES, VERDICT_STYLES, changes_figure
from benchlake.dash_app.kit import Child, Tone, el
from benchlake.dash_app.naming import SEPARATOR
from benchlake.dash_app.pages.comparisons.tables import FAMILIES, of_family
from benchlake.dash_app.request import Request
from benchlake.etl.queries.comparisons import Comparison, summarise
from benchlake.etl.queries.comparisons.summary import count_verdicts
from benchlake.etl.queries.comparisons.version_names import listed_versions
from benchlake.etl.queries.findings.review import Review
from benchlake.etl.queries.releases.versions import set_aside
from benchlake.models.comparison import BETTER, TOO_FEW, UNCLEAR, WORSE
from benchlake.models.dimension import NameLength
from benchlake.models.dimensions import (
    GROUPING,
    SUITE,
    named_in,
    stored_columns,
)
from benchlake.models.rows import Row
from benchlake.models.versions import natural_key, short_version

MARKS = {"judged": "With a verdict", "all": "All"}
FULL_TINT_PERCENT = 10
"""A mean change of this size gets the strongest colour, so that one huge change does not make the others pale."""
MAX_TESTBEDS_BESIDE_PLOT = 7
"""With more, the means take the whole width, or some would be out of sight."""


def versions_text(comparison: Comparison) -> str:
    """What each side measured, and which earlier versions of their releases do not count."""
    ref, cmp = comparison.versions
    selections = comparison.question.selections
    earlier = [
        each.version for side in selections for each in set_aside(comparison.snapshot, side) if not each.is_stray
    ]
    return f"{cmp} against {ref}" + (
        f"; not counted: {listed_versions(map(short_version, earlier))}" if earlier else ""
    )


def summary(request: Request, review: Review) -> Child:
    """Tiles that count the verdicts, the plot of the changes, and the table of means."""
    rows = of_family(request, review.explained_rows)
    tiles = _tiles(request, review.comparison, count_verdicts(rows), int(rows["unexplained"].sum()))
    return [tiles, overview_cards(request, review.comparison, rows)]


def overview_cards(request: Request, comparison: Comparison, rows: pl.DataFrame) -> Child:
    """The plot of these rows' changes, and the table of their means."""
    means = (comparison.summary if len(rows) == len(comparison.rows) else summarise(rows)).means
    cards = [_changes_plot(request, rows), _means_card(request, means, comparison.question.least_percent)]
    cards = [card for card in cards if card]
    fit_side_by_side = means["testbed"].n_unique() <= MAX_TESTBEDS_BESIDE_PLOT
    return kit.grid(cards, column=520, stretch=True) if fit_side_by_side else cards


def _tiles(request: Request, comparison: Comparison, counts: dict[str, int], unexplained: int) -> Child:
    def tile(label: str, count: int, note: str, tone: Tone, **keys: str) -> Child:
        href = _link_unless_shown(request, **dict.fromkeys(("verdict", "unexplained", "view", "finding")) | keys)
        return kit.stat_tile(label, f"{count:,}", note, tone=tone if count else "neutral", href=href)

    def share(verdict: str) -> str:
        return f"{counts[verdict] / max(1, sum(counts.values())):.1%} of the rows"

    unpaired = dict(comparison.unpaired["status"].value_counts().rows())
    statuses = ", ".join(f"{unpaired.get(status, 0):,} {status}" for status in ("failed", "vanished", "new"))
    return kit.grid(
        tile("Worse", counts[WORSE], share(WORSE), "bad", verdict="worse"),
        tile("Unexplained", unexplained, "no note or decision", "warn", unexplained="on"),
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


def _changes_plot(request: Request, rows: pl.DataFrame) -> Child:
    """The changes as marks, on a line for their group, or for their metric if they have no group.

    At first it has only those that are better or worse, since the noisiest of the others would set its scale.
    """
    change = pl.col("change_percent")
    has_verdict = pl.col("verdict").is_in([BETTER, WORSE]) & change.is_finite()
    has_choice = rows.select(has_verdict.any() & ~has_verdict.all()).item()
    shows_all = request.choice("marks", MARKS) == "all" or not has_choice
    changes = (
        rows.lazy()
        .filter(change.is_finite() if shows_all else has_verdict)
        .select(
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
        .collect()
    )
    if changes.is_empty():
        return None
    lines = min(max(changes["line"].n_unique(), 3), MOST_LINES)
    height = 90 + 24 * lines
    verdicts = list(VERDICT_STYLES) if shows_all else [WORSE, BETTER]
    return kit.card(
        kit.chart(changes_figure(changes), "Changes", height=height, click_key="row"),
        kit.legend((VERDICT_STYLES[verdict], verdict.capitalize(), None) for verdict in verdicts),
        title="All changes" if shows_all else "Better and worse rows",
        note="A larger mark holds more rows",
        aside=kit.segmented(request, "marks", MARKS) if has_choice else None,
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
    view = {} if request.static else {"view": "rows"}
    href = _link_unless_shown(request, **group, testbed=row["testbed"] or None, family=row["family"], **view)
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
