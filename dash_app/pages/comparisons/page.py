"""/comparisons: any selection against any other."""

from dataclasses import replace

from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child, Node, el
from benchlake.dash_app.links import link
from benchlake.dash_app.pages.comparisons.last_comparison import comparison_for
from benchlake.dash_app.pages.comparisons.releases import releases_view
from benchlake.dash_app.pages.comparisons.row import row_drawer
from benchlake.dash_app.pages.comparisons.sides import (
    DATE_KEYS,
    SideFilters,
    pair_texts,
    picker_drawer,
    read_sides,
    sides_bar,
)
from benchlake.dash_app.pages.comparisons.summary import summary
from benchlake.dash_app.pages.comparisons.tables import FAMILIES, explained_rows, rows_table, unpaired_table
from benchlake.dash_app.pages.flame_card import FLAME_KEYS
from benchlake.dash_app.pages.trending.lens import normalise_toggle
from benchlake.dash_app.request import Request
from benchlake.etl.queries.comparisons import Comparison, Question, parse_percent
from benchlake.etl.queries.contents import contents
from benchlake.etl.queries.facets import FACET_KEYS, facets
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.comparison import LEAST_PERCENT
from benchlake.models.errors import UsageError
from benchlake.models.selection import Selection

OPTIONS = (
    *("ref", "cmp", "normalise", "drop_outliers", "least", "view", "family", "verdict", "unexplained"),
    *("row", "pick", "releases", *DATE_KEYS, *FLAME_KEYS),
)
"""The page's own keys in the address. Any other key is a filter."""
VIEWS = {"rows": "Rows", "unpaired": "Failed, vanished and new", "releases": "Releases side by side"}
VERDICTS = {"": "Any verdict", "worse": "Worse", "better": "Better", "unclear": "No clear change", "too_few": "Too few"}


def render(snapshot: Snapshot, request: Request) -> Child:
    where = request.selection(*OPTIONS)
    # The sides are filled in later, by whichever view is shown.
    options = Question(
        Selection(),
        Selection(),
        where,
        kit.is_on(request, "normalise"),
        kit.is_on(request, "drop_outliers"),
        _least_percent(request),
    )
    if request.choice("view", VIEWS) == "releases":
        return [
            kit.page_header("Releases side by side", None, _option_controls(request)),
            _filter_bar(request, where, {"release"}),
            _tabs(request),
            releases_view(snapshot, request, options),
        ]
    request, sides = read_sides(snapshot, request, where)
    try:
        asked = Question.parse(snapshot, pair_texts(sides["ref"]), pair_texts(sides["cmp"]), where)
        comparison = comparison_for(request, replace(options, ref=asked.ref, cmp=asked.cmp))
    except UsageError as error:  # On the way from one pair of sides to another, the reader needs the controls.
        header = kit.page_header("Comparisons")
        body = _empty_notice(request, "Nothing to compare", str(error))
    else:
        header = _header(request, comparison)
        body = _comparison_body(request, comparison)
    return [
        header,
        sides_bar(request, sides, _option_controls(request)),
        _filter_bar(request, where, _keys_on_both_sides(sides)),
        el(html.Div, body, cls="stack"),
        picker_drawer(snapshot, request, sides, where),
    ]


def _tabs(request: Request) -> Child:
    """The tabs of the views. That of releases is offered only if the lake has some, or if it is open."""
    has_releases = contents(request.snapshot).releases or request.choice("view", VIEWS) == "releases"
    return kit.tabs(request, "view", {name: VIEWS[name] for name in VIEWS if has_releases or name != "releases"})


def _least_percent(request: Request) -> float:
    return parse_percent(request.get("least", str(LEAST_PERCENT)))


def _option_controls(request: Request) -> Child:
    least = kit.query_input(request, "least", "Least change", placeholder=f"{LEAST_PERCENT:g}", type="text")
    return [
        normalise_toggle(request, "Normalise"),
        kit.toggle(request, "drop_outliers", "Drop outliers"),
        el(html.Label, "Least change", least, "%", cls="row least muted", in_report=kit.InReport.NEVER),
    ]


def _keys_on_both_sides(sides: SideFilters) -> set[str]:
    return {key.lower() for key, _ in sides["ref"]} & {key.lower() for key, _ in sides["cmp"]}


def _filter_bar(request: Request, where: Selection, overridden: set[str]) -> Child:
    """The filter bar, less the menus of `overridden`: keys in lower case that the view sets itself."""
    menus = facets(request.snapshot, where, [key for key in FACET_KEYS if key not in overridden])
    return kit.filter_bar(
        request, {key: options for key, options in menus.items() if key.lower() not in overridden}, "tests"
    )


def _header(request: Request, comparison: Comparison) -> Node:
    ref_label, cmp_label = comparison.labels
    present = {"all", request.get("family"), *comparison.rows["family"].unique()}
    families = {name: label for name, label in FAMILIES.items() if name in present}
    # With one family, "All metrics" and that family would show the same rows.
    has_choice = len(families) > 2 or bool(request.get("family"))
    return kit.page_header(
        [cmp_label.replace("release ", "Release ", 1), el(html.Span, " against ", cls="muted"), ref_label],
        f"{kit.count_text(len(comparison.rows), 'row')}, each one metric of a test that ran on both sides",
        kit.segmented(request, "family", families) if has_choice else None,
    )


def _comparison_body(request: Request, comparison: Comparison) -> Child:
    """The warnings, the summary, the chosen table, and the drawer of an opened row."""
    warnings = [el(html.P, line, cls="footnote warning", role="status") for line in comparison.warnings]
    if comparison.rows.is_empty():
        advice = "No test has a result on both sides. Choose other sides, or remove a filter."
        unpaired = unpaired_table(request, comparison) if len(comparison.unpaired) else None
        return [warnings, _empty_notice(request, "Nothing pairs up", advice), unpaired]
    rows = explained_rows(request, comparison)
    is_rows_view = request.choice("view", VIEWS) == "rows"
    return [
        el(html.Div, warnings) if warnings else None,
        summary(request, comparison, rows),
        _tabs(request),
        [_row_filters(request), rows_table(request, comparison, rows)]
        if is_rows_view
        else unpaired_table(request, comparison),
        row_drawer(request, comparison),
    ]


def _row_filters(request: Request) -> Child:
    """The switches that narrow the rows. If `verdict` in the address names several, no segment is marked."""
    segments = [
        el(
            html.A,
            label,
            href=request.link(verdict=name or None, page=None),
            aria_current=name == request.get("verdict") or None,
        )
        for name, label in VERDICTS.items()
    ]
    verdicts = kit.segments(segments, "verdict")
    return kit.row(verdicts, kit.toggle(request, "unexplained", "Only unexplained regressions"))


def _empty_notice(request: Request, title: str, advice: str) -> Child:
    actions = [kit.button("Start again", link(request.path))] if request.pairs else []
    return kit.empty_state(title, advice, *actions)
