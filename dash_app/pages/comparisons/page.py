"""/comparisons: any selection against any other."""

from dataclasses import replace

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child, Node, el
from benchlake.dash_app.pages.comparisons.releases import releases_view
from benchlake.dash_app.pages.comparisons.row import row_drawer
from benchlake.dash_app.pages.comparisons.sides import DATE_KEYS, Sides, picker, read_sides, sides_bar, texts
from benchlake.dash_app.pages.comparisons.summary import summary
from benchlake.dash_app.pages.comparisons.tables import FAMILIES, explained_rows, rows_table, unpaired_table
from benchlake.dash_app.pages.trending.scope import normalise_toggle
from benchlake.dash_app.request import Request
from benchlake.etl.queries.comparisons import Comparison, Question, compare, parse_percent
from benchlake.etl.queries.contents import contents
from benchlake.etl.queries.facets import FACET_KEYS, facets
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.comparison import LEAST_PERCENT
from benchlake.models.errors import UsageError
from benchlake.models.selection import Selection

OPTIONS = (
    *("ref", "cmp", "normalise", "drop_outliers", "least", "view", "family", "verdict", "unexplained"),
    *("row", "pick", "releases", *DATE_KEYS),
)
VIEWS = {"rows": "Rows", "unpaired": "Failed, vanished and new", "releases": "Releases side by side"}
VERDICTS = {"": "Any verdict", "worse": "Worse", "better": "Better", "unclear": "No clear change", "too_few": "Too few"}


def render(snapshot: Snapshot, request: Request) -> Child:
    where = request.selection(*OPTIONS)
    options = Question(
        Selection(),
        Selection(),
        where,
        kit.is_on(request, "normalise"),
        kit.is_on(request, "drop_outliers"),
        _least(request),
    )
    if request.choice("view", VIEWS) == "releases":
        return [
            kit.page_header("Releases side by side", None, _options(request)),
            _filters(snapshot, where, {"release"}),
            _tabs(request),
            releases_view(snapshot, request, options),
        ]
    request, sides = read_sides(snapshot, request, where)
    try:
        asked = Question.parse(snapshot, texts(sides["ref"]), texts(sides["cmp"]), where)
        comparison = compare(snapshot, replace(options, ref=asked.ref, cmp=asked.cmp), request.settings)
    except UsageError as error:  # On the way from one pair of sides to another, the reader needs the controls.
        header = kit.page_header("Comparisons")
        body = _nothing(request, "Nothing to compare", str(error))
    else:
        header = _header(request, comparison)
        body = _answer(request, comparison)
    return [
        header,
        sides_bar(request, sides, _options(request)),
        _filters(snapshot, where, _on_both(sides)),
        el("div", body, cls="stack"),
        picker(snapshot, request, sides, where),
    ]


def _tabs(request: Request) -> Child:
    has_releases = contents(request.snapshot).releases or request.choice("view", VIEWS) == "releases"
    return kit.tabs(request, "view", {name: VIEWS[name] for name in VIEWS if has_releases or name != "releases"})


def _least(request: Request) -> float:
    return parse_percent(request.get("least", str(LEAST_PERCENT)))


def _options(request: Request) -> Child:
    least = el(
        "QueryInput",
        name="least",
        value=request.get("least"),
        type="number",
        min=0,
        step="any",
        placeholder=f"{LEAST_PERCENT:g}",
    )
    return [
        normalise_toggle(request, "Normalise"),
        kit.toggle(request, "drop_outliers", "Drop outliers"),
        el("label", "Least change", least, "%", cls="row least muted"),
    ]


def _on_both(sides: Sides) -> set[str]:
    return {key.lower() for key, _ in sides["ref"]} & {key.lower() for key, _ in sides["cmp"]}


def _filters(snapshot: Snapshot, where: Selection, overridden: set[str]) -> Child:
    menus = facets(snapshot, where, [key for key in FACET_KEYS if key not in overridden])
    return kit.filter_bar({key: options for key, options in menus.items() if key.lower() not in overridden}, "tests")


def _header(request: Request, comparison: Comparison) -> Node:
    (ref, cmp) = comparison.labels
    present = {"all", request.get("family"), *comparison.rows["family"].unique()}
    families = {name: label for name, label in FAMILIES.items() if name in present}
    return kit.page_header(
        [cmp.replace("release ", "Release ", 1), el("span", " against ", cls="muted"), ref],
        f"{kit.count_text(len(comparison.rows), 'row')}, each one metric of a test that ran on both sides",
        kit.segmented(request, "family", families) if len(families) > 2 or request.get("family") else None,
    )


def _answer(request: Request, comparison: Comparison) -> Child:
    warnings = [el("p", line, cls="footnote warning", role="status") for line in comparison.warnings]
    if comparison.rows.is_empty():
        advice = "No test has a result on both sides. Choose other sides, or remove a filter."
        alone = unpaired_table(request, comparison) if len(comparison.unpaired) else None
        return [warnings, _nothing(request, "Nothing pairs up", advice), alone]
    rows = explained_rows(request, comparison)
    is_rows = request.choice("view", VIEWS) == "rows"
    return [
        el("div", warnings) if warnings else None,
        summary(request, comparison, rows),
        _tabs(request),
        [_row_filters(request), rows_table(request, comparison, rows)]
        if is_rows
        else unpaired_table(request, comparison),
        row_drawer(request, comparison),
    ]


def _row_filters(request: Request) -> Child:
    """`verdict` may also name several, and then no segment is marked."""
    segments = [
        el(
            "a",
            label,
            href=request.link(verdict=name or None, page=None),
            aria_current=name == request.get("verdict") or None,
        )
        for name, label in VERDICTS.items()
    ]
    verdicts = el("div", segments, cls="segmented", role="group", aria_label="verdict")
    return kit.row(verdicts, kit.toggle(request, "unexplained", "Only unexplained regressions"))


def _nothing(request: Request, title: str, advice: str) -> Child:
    return kit.empty_state(title, advice, kit.button("Start again", replace(request, pairs=()).link()))
