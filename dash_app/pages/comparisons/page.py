"""/comparisons: any selection against any other."""

from dataclasses import replace

from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child, Node, el
from benchlake.dash_app.links import link
from benchlake.dash_app.naming import joined
from benchlake.dash_app.pages.comparisons.findings import finding_cards
from benchlake.dash_app.pages.comparisons.last_comparison import ROW_KEYS, comparison_for
from benchlake.dash_app.pages.comparisons.releases import releases_view
from benchlake.dash_app.pages.comparisons.reruns import reruns_table
from benchlake.dash_app.pages.comparisons.row import row_drawer
from benchlake.dash_app.pages.comparisons.sides import (
    DATE_KEYS,
    SideFilters,
    link_to_question,
    pair_texts,
    picker_drawer,
    read_sides,
    sides_bar,
)
from benchlake.dash_app.pages.comparisons.signing import signoff_card
from benchlake.dash_app.pages.comparisons.summary import overview_cards, summary, versions_text
from benchlake.dash_app.pages.comparisons.tables import (
    FAMILIES,
    download_buttons,
    of_family,
    rows_table,
    unpaired_table,
)
from benchlake.dash_app.pages.flame_card import FLAME_KEYS
from benchlake.dash_app.pages.trending.lens import normalise_toggle
from benchlake.dash_app.request import Request
from benchlake.etl.queries.comparisons import Comparison, Question, parse_percent
from benchlake.etl.queries.comparisons.question import newest_within
from benchlake.etl.queries.contents import contents
from benchlake.etl.queries.facets import FACET_KEYS, facets
from benchlake.etl.queries.findings.review import Review
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.comparison import LEAST_PERCENT
from benchlake.models.errors import UsageError
from benchlake.models.selection import Selection

OPTIONS = (
    *("ref", "cmp", "normalise", "drop_outliers", "least", "view", "family", "verdict", "unexplained"),
    *("finding", "marks", "row", "pick", "releases", *DATE_KEYS, *FLAME_KEYS),
)
"""The page's own keys in the address. Any other key is a filter."""
VIEWS = {
    "findings": "Findings",
    "rows": "Rows",
    "unpaired": "Failed, vanished and new",
    "rerun": "To run again",
    "releases": "Releases side by side",
}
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
    if _view(request) == "releases":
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
        body = _comparison_body(request, Review(request, comparison))
    return [
        header,
        sides_bar(request, sides, _option_controls(request)),
        _filter_bar(request, where, _keys_on_both_sides(sides)),
        el(html.Div, body, cls="stack"),
        picker_drawer(snapshot, request, sides, where),
    ]


def _view(request: Request) -> str:
    """The chosen view. An address that chooses or orders rows shows them, unless it names another."""
    has_row_keys = any(map(request.get, ROW_KEYS)) and not request.get("view")
    return "rows" if has_row_keys else request.choice("view", VIEWS)


def _tabs(request: Request) -> Child:
    """The tabs of the views. That of releases is offered only if the lake has some, or if it is open."""
    current = _view(request)

    def tab(name: str) -> Child:
        cleared = dict.fromkeys(ROW_KEYS if name == "findings" else ["page"])
        href = request.link(**cleared, view=None if name == "findings" else name)
        return el(html.A, VIEWS[name], href=href, aria_current=name == current or None)

    has_releases = contents(request.snapshot).releases or current == "releases"
    return kit.tab_row([tab(name) for name in VIEWS if has_releases or name != "releases"], "view")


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
    is_by_family = has_choice and _view(request) in ("rows", "rerun")
    shown = len(of_family(request, comparison.rows)) if is_by_family else len(comparison.rows)
    of_all = f" of {len(comparison.rows):,}" if shown < len(comparison.rows) else ""
    return kit.page_header(
        [cmp_label.replace("release ", "Release ", 1), el(html.Span, " against ", cls="muted"), ref_label],
        joined(versions_text(comparison), f"{kit.count_text(shown, 'row')}{of_all}, each one metric of a test"),
        kit.segmented(request, "family", families) if is_by_family else None,
    )


def _comparison_body(request: Request, review: Review) -> Child:
    """The warnings, the tabs, the chosen view, and the drawer of an opened row."""
    comparison = review.comparison
    view = _view(request)
    lines = review.warnings if view == "findings" else comparison.warnings
    warnings = (
        el(html.Div, [el(html.P, line, cls="footnote warning", role="status") for line in lines]) if lines else None
    )
    if comparison.rows.is_empty():
        unpaired = unpaired_table(request, review) if len(comparison.unpaired) else None
        lacking = [signoff_card(request, review), finding_cards(request, review)] if review.findings else None
        return [warnings, _nothing_pairs_up(request, comparison), lacking, unpaired]
    if view == "findings":
        body = _findings_view(request.without("family"), review)
    elif view == "rows":
        body = [summary(request, review), _row_filters(request, review), rows_table(request, review)]
    elif view == "rerun":
        body = reruns_table(request, comparison, of_family(request, comparison.rows))
    else:
        body = unpaired_table(request, review)
    return [warnings, _tabs(request), body, row_drawer(request, review)]


def _findings_view(request: Request, review: Review) -> Child:
    nothing = kit.empty_state("No findings", "No row is better or worse, and no result is lacking.", icon="check")
    findings_csv = kit.download_button(request, "findings.csv", review.table, "Findings")
    downloads = download_buttons(request, review, lambda: review.rows, lambda: review.comparison.rows)
    return [
        signoff_card(request, review),
        finding_cards(request, review) or nothing,
        overview_cards(request, review.comparison, review.comparison.rows),
        kit.row(el(html.Span, "Download", cls="muted"), findings_csv, downloads),
    ]


def _nothing_pairs_up(request: Request, comparison: Comparison) -> Child:
    """The notice, with a way to the sides that the filtered results do have."""
    advice = "No test has a result on both sides. Choose other sides, or remove a filter."
    question = comparison.question
    other = newest_within(request.snapshot, question.where)
    if other is None or (other.ref, other.cmp) == (question.ref, question.cmp):
        return _empty_notice(request, "Nothing pairs up", advice)
    way_on = kit.button(
        f"Compare {other.labels[1]} with {other.labels[0]}", link_to_question(request, other), primary=True
    )
    return kit.empty_state("Nothing pairs up", advice, way_on, kit.button("Start again", link(request.path)))


def _row_filters(request: Request, review: Review) -> Child:
    """The switches that narrow the rows. If `verdict` in the address names several, no segment is marked."""
    segments = [
        el(
            html.A,
            label,
            href=request.link(verdict=name or None, view="rows", page=None),
            aria_current=name == request.get("verdict") or None,
        )
        for name, label in VERDICTS.items()
    ]
    verdicts = kit.segments(segments, "verdict")
    chips = [
        el(
            html.Span,
            review.require(name).finding.title,
            el(
                html.A,
                kit.icon("close"),
                href=request.link(finding=None, view="rows", page=None),
                aria_label="Show the rows of all findings",
            ),
            cls="chip",
        )
        for name in request.get_all("finding")
    ]
    return kit.row(verdicts, kit.toggle(request, "unexplained", "Only unexplained regressions"), chips)


def _empty_notice(request: Request, title: str, advice: str) -> Child:
    actions = [kit.button("Start again", link(request.path))] if request.pairs else []
    return kit.empty_state(title, advice, *actions)
