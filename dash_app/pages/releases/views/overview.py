"""The view that /releases opens on: totals, and a cell for each group and testbed that leads to its charts."""

from collections.abc import Sequence

import polars as pl
from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child, Tone, el
from benchlake.dash_app.links import link
from benchlake.dash_app.naming import joined
from benchlake.dash_app.pages.comparisons.summary import change_tint, in_natural_order, mean_change_text
from benchlake.dash_app.pages.comparisons.tables import FAMILIES
from benchlake.dash_app.pages.coverage.tables import FAILED
from benchlake.dash_app.request import Request
from benchlake.etl.queries.comparisons import Question, side_texts
from benchlake.etl.queries.releases.notes import RELEASE_KEYS
from benchlake.etl.queries.releases.overview import ReleaseOverview
from benchlake.models.comparison import LEAST_PERCENT
from benchlake.models.dimensions import GROUPING, SUITE
from benchlake.models.rows import Row

GROUPS_PER_PAGE = 40
"""More than CSIT has areas. A project can have hundreds of suites, which would be slow to draw."""
MeanKind = tuple[str, str]
"""The `family` and `better` of a mean change."""


def draw_overview(request: Request, overview: ReleaseOverview, charts_view: str) -> Child:
    """The tiles and the table. A cell opens `charts_view`, or the first view that has something for it."""
    return [_tiles(request, overview), _table_card(request, overview, charts_view)]


def _tiles(request: Request, overview: ReleaseOverview) -> Child:
    totals = overview.cells.select(pl.col(pl.UInt32).sum()).row(0, named=True)

    def tile(label: str, count: int, note: str, tone: Tone, href: str) -> Child:
        return kit.stat_tile(label, f"{count:,}", note, tone=tone if count else "neutral", href=href if count else None)

    failures = _coverage_link(request, overview, view=FAILED)
    passed = totals["tests"] - totals["failed"] - totals["mixed"]
    tiles = [
        tile("Tests", totals["tests"], f"{passed:,} passed in every run", "neutral", _coverage_link(request, overview)),
        tile("Failed", totals["failed"], "in every run", "bad", failures),
        tile("Mixed", totals["mixed"], "failed in some runs", "warn", failures),
    ]
    if (question := overview.question) and totals["rows"]:
        previous = question.ref.values("release")[0]
        note = f"of {kit.count_text(totals['rows'], 'metric')}"
        verdicts: list[tuple[str, str, Tone]] = [
            ("worse", f"Worse than {previous}", "bad"),
            ("better", f"Better than {previous}", "good"),
            ("too_few", "Too few to judge", "neutral"),
        ]
        tiles += [
            tile(label, totals[f"{verdict}_rows"], note, tone, _rows_link(request, question, verdict))
            for verdict, label, tone in verdicts
        ]
    return kit.grid(tiles, column=150, stretch=True)


def _coverage_link(request: Request, overview: ReleaseOverview, **keys: str | None) -> str:
    return link("/coverage", request.without("release", *keys).filters, release=overview.release, **keys)


def _rows_link(request: Request, question: Question, verdict: str) -> str:
    """The address of the comparison's rows that have this verdict."""
    sides = [(name, text) for name, side in (("ref", question.ref), ("cmp", question.cmp)) for text in side_texts(side)]
    return link("/comparisons", [*sides, *request.without(*RELEASE_KEYS).filters], verdict=verdict)


def _table_card(request: Request, overview: ReleaseOverview, charts_view: str) -> Child:
    """A row for each area, or for each suite of the tests that have none, and a column for each testbed."""
    rows = overview.cells.with_columns(group=pl.coalesce(GROUPING.key, SUITE.key)).to_dicts()
    cells = {(row["group"], row["testbed"]): row for row in rows}
    groups = in_natural_order(group for group, _ in cells)
    testbeds = in_natural_order(testbed for _, testbed in cells)
    offset, pager = kit.paging(request, len(groups), GROUPS_PER_PAGE)
    noun = (GROUPING if overview.cells[GROUPING.key].count() else SUITE).label.lower()
    usual_kind = _commonest_kind(rows)

    def cell(row: Row | None) -> Child:
        return _cell(row, _cell_link(request, overview, row, charts_view), usual_kind) if row else el(html.Td)

    def line(group: str | None) -> Child:
        name = group or (f"No {noun}" if any(groups) else "All tests")
        return el(html.Tr, el(html.Th, name, scope="row"), [cell(cells.get((group, each))) for each in testbeds])

    head = el(html.Tr, el(html.Td), [el(html.Th, name or "Any testbed", scope="col") for name in testbeds])
    body = list(map(line, groups[offset : offset + GROUPS_PER_PAGE]))
    table = el(html.Table, el(html.Thead, head) if any(testbeds) else None, el(html.Tbody, body), cls="stacking matrix")
    keys = [name for name, values in ((noun, groups), ("testbed", testbeds)) if any(values)]
    return kit.card(
        el(html.Div, table, cls="release-overview"),
        title=f"Release {overview.release} by {' and '.join(keys)}" if keys else f"Release {overview.release}",
        note=f"{_explanation(overview, usual_kind)} A cell opens its charts.",
        aside=pager,
    )


def _commonest_kind(rows: Sequence[Row]) -> MeanKind | None:
    kinds = sorted((row["family"], row["better"]) for row in rows if row["family"])
    return max(dict.fromkeys(kinds), key=kinds.count, default=None)


def _explanation(overview: ReleaseOverview, kind: MeanKind | None) -> str:
    if overview.question is None:
        return "No earlier release ran these tests."
    previous = overview.question.ref.values("release")[0]
    if kind is None:
        return f"Nothing pairs up with release {previous}."
    family, better = kind
    subject = "" if family == "other" else f" in {family}"
    return f"Geometric mean of the changes{subject} since {previous}; {better} is better."


def _cell_link(request: Request, overview: ReleaseOverview, row: Row, charts_view: str) -> str:
    """The address of a cell's charts, or of its results if it has no measurement to draw."""
    place = {key: row[key] for key in (GROUPING.key, SUITE.key, "testbed") if row[key]}
    if row["measured"]:
        return request.link(**place, view=charts_view, page=None)
    return _coverage_link(request, overview, **place, view=FAILED if row["failed"] else None)


def _cell(row: Row, href: str, usual_kind: MeanKind | None) -> Child:
    """The mean change, tinted by its size, above the counts. Its kind is named if it is not the table's usual one."""
    has_change = row["change_percent"] is not None
    kind = None
    if has_change and (row["family"], row["better"]) != usual_kind:
        kind = f"{row['better']} is better" if row["family"] == "other" else FAMILIES[row["family"]].lower()
    marks = [el(html.Span, f"{row[name]:,} {name}", cls=name) for name in ("failed", "mixed") if row[name]]
    marks += [
        el(html.Span, f"{kit.count_text(count, 'metric')} {name}", cls=name)
        for name in ("worse", "better")
        if (count := row[f"{name}_rows"])
    ]
    inside = [
        el(html.B, mean_change_text(row["change_percent"])) if has_change else None,
        el(html.Small, joined(kind, kit.count_text(row["tests"], "test"))),
        el(html.Div, marks) if marks else None,
    ]
    tint = {"background": change_tint(row["gain_percent"], LEAST_PERCENT)} if has_change else None
    return el(html.Td, el(html.A, inside, href=href, style=tint), data_label=row["testbed"] or None)
