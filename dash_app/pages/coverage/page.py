"""/coverage: every result of a release by suite, and what ran where."""

from collections.abc import Collection

import polars as pl
from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child, el
from benchlake.dash_app.links import link
from benchlake.dash_app.naming import joined
from benchlake.dash_app.pages.address_keys import table_reset
from benchlake.dash_app.pages.coverage.tables import FAILED, TITLES, section_table
from benchlake.dash_app.pages.trending.lens import range_keys
from benchlake.dash_app.request import Request
from benchlake.etl.queries.facets import facets
from benchlake.etl.queries.parameter_menus import ANY_PARAMETER
from benchlake.etl.queries.releases.coverage import (
    INTERNAL_COLUMNS,
    OTHER,
    VANISHED,
    covered_tests,
    failed_tests,
    newest_release,
    section_results,
    vanished_tests,
    what_ran_where,
)
from benchlake.etl.queries.releases.versions import VERSION_KEYS, releases, stray_warnings
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.dimension import Aspect
from benchlake.models.dimensions import (
    GROUPING,
    keys_of,
)
from benchlake.models.rows import Row
from benchlake.models.selection import Selection
from benchlake.models.versions import natural_key

MATRIX = "matrix"
SECTIONS = {MATRIX: "What ran where", **TITLES}
FACETS = (*keys_of(Aspect.LOCATION, Aspect.SUBJECT), "test", *keys_of(Aspect.SETUP), ANY_PARAMETER, "tag")
SHOWN_RELEASES = 6
"""The newest releases that get a link in the header, which has room for only a few."""
SHOWN_VERSIONS = 6
"""A release's versions that are named in the header."""


def render(snapshot: Snapshot, request: Request) -> Child:
    selection = request.selection("view", "runs")
    if not (known := releases(snapshot)):
        advice = "Results belong to a release when their file, their job's name or benchlake ingest --release says so."
        manual = kit.button("Read more", link("/docs/coverage"))
        return [kit.page_header("Coverage"), kit.empty_state("This lake has no releases", advice, manual)]
    if not selection.values("release"):
        selection = selection.narrowed(release=newest_release(snapshot, selection))
    tests = _covered_tests(snapshot, request, selection)
    vanished = vanished_tests(snapshot, selection)
    section = request.choice("view", SECTIONS)
    versions = sorted(tests["dut_version"].drop_nulls().unique(), key=natural_key)
    summary = joined(f"Release {', '.join(selection.values('release'))}", *versions[:SHOWN_VERSIONS])

    return [
        kit.page_header(
            "Coverage", summary, kit.toggle(request, "runs", "Each run"), _release_links(request, known, selection)
        ),
        kit.filter_bar(request, facets(snapshot, selection, FACETS), "tests"),
        # A release has no time range of its own, but one in the address applies, so it must be in sight.
        kit.time_range(request, snapshot.results["start_time"]) if range_keys(request) else None,
        [el(html.P, line, cls="footnote warning") for line in stray_warnings(snapshot, selection)],
        _tiles(request, tests, len(vanished)),
        kit.tabs(request, "view", _tab_labels(tests, vanished, section)),
        _draw_sections(snapshot, request, tests, vanished, [section]),
    ]


def coverage_sections(
    snapshot: Snapshot, request: Request, selection: Selection, sections: Collection[str] = SECTIONS
) -> Child:
    """The totals and those SECTIONS that have rows, one under another. `selection` names the release."""
    tests = _covered_tests(snapshot, request, selection)
    vanished = vanished_tests(snapshot, selection)
    return [_tiles(request, tests, len(vanished)), _draw_sections(snapshot, request, tests, vanished, sections)]


def _covered_tests(snapshot: Snapshot, request: Request, selection: Selection) -> pl.DataFrame:
    return covered_tests(snapshot, selection, each_run=kit.is_on(request, "runs"))


def _sections_with_rows(tests: pl.DataFrame, vanished: pl.DataFrame) -> set[str]:
    sections = set(tests["section"].unique())
    if len(tests) or len(vanished):
        sections.add(MATRIX)
    if len(vanished):
        sections.add(VANISHED)
    if tests["failed"].sum():
        sections.add(FAILED)
    return sections


def _tab_labels(tests: pl.DataFrame, vanished: pl.DataFrame, open_section: str) -> dict[str, str]:
    """The labels of the sections that have rows, and of the open one."""
    present = _sections_with_rows(tests, vanished)
    labels = {name: label for name, label in SECTIONS.items() if name in present or name == open_section}
    # "Other tests" makes no sense where they are the only ones.
    if OTHER in labels and labels.keys() <= {MATRIX, OTHER, FAILED, VANISHED}:
        labels[OTHER] = "Results"
    return labels


def _draw_sections(
    snapshot: Snapshot, request: Request, tests: pl.DataFrame, vanished: pl.DataFrame, sections: Collection[str]
) -> Child:
    def draw(section: str) -> Child:
        if section == MATRIX:
            return _matrix(request, what_ran_where(tests, vanished))
        if section == VANISHED:
            return section_table(request, section, vanished.drop(*INTERNAL_COLUMNS, "failed"))
        rows = failed_tests(tests) if section == FAILED else section_results(snapshot, tests, section)
        return section_table(request, section, rows)

    present = _sections_with_rows(tests, vanished)
    drawn = [draw(section) for section in sections if section in present]
    return drawn or kit.empty_state("No such results", "Choose another tab or release, or remove a filter.")


def _release_links(request: Request, known: list[str], selection: Selection) -> Child:
    """Links to the newest releases, and to any older one that is chosen."""
    chosen = selection.values("release")
    any_version = dict.fromkeys(VERSION_KEYS)  # A version, commit or build belongs to one release.
    links = [
        el(html.A, name, href=request.link(release=name, **any_version), aria_current=[name] == chosen or None)
        for name in known
        if name in known[-SHOWN_RELEASES:] or name in chosen
    ]
    return kit.segments(links, "release")


def _tiles(request: Request, tests: pl.DataFrame, vanished: int) -> Child:
    """The totals. With "Each run" on, a row is one result, so none is mixed."""
    counts = dict(tests["status"].value_counts().rows())
    failed = counts.get("failed", 0)
    mixed = counts.get("mixed", 0)
    suites = tests["suite"].drop_nulls().n_unique()
    places = joined(
        kit.count_text(suites, "suite") if suites else None, kit.count_text(tests["testbed"].n_unique(), "testbed")
    )
    results = kit.count_text(int(tests["runs"].sum()), "result")
    if kit.is_on(request, "runs"):
        tiles = [
            kit.stat_tile("Results", f"{len(tests):,}", places),
            kit.stat_tile("Passed", f"{len(tests) - failed:,}"),
            _failures_tile(request, "Failed", failed, None, "bad"),
        ]
    else:
        tiles = [
            kit.stat_tile("Tests", f"{len(tests):,}", joined(results, places)),
            kit.stat_tile("Passed", f"{counts.get('passed', 0):,}", "in every run"),
            _failures_tile(request, "Mixed", mixed, "failed in some runs", "warn"),
            _failures_tile(request, "Failed", failed, "in every run", "bad"),
        ]
    if vanished:
        is_open = request.choice("view", SECTIONS) == VANISHED
        href = None if is_open else request.link(view=VANISHED, **table_reset(VANISHED))
        tiles.append(kit.stat_tile("Vanished", f"{vanished:,}", "ran in the release before", tone="warn", href=href))
    return kit.grid(*tiles, column=180, stretch=True)


def _failures_tile(request: Request, label: str, count: int, note: str | None, tone: kit.Tone) -> Child:
    """A count that leads to the table of failures, unless it is zero or that table is open."""
    is_link = count > 0 and request.choice("view", SECTIONS) != FAILED
    href = request.link(view=FAILED, **table_reset(FAILED)) if is_link else None
    return kit.stat_tile(label, f"{count:,}", note, tone=tone if count else "neutral", href=href)


def _matrix(request: Request, counts: pl.DataFrame) -> Child:
    """The table "What ran where": a row for each group of tests, and a column for each testbed."""
    cells = {(cell[GROUPING.key], cell["testbed"]): cell for cell in counts.iter_rows(named=True)}
    testbeds = sorted(counts["testbed"].unique(), key=lambda name: natural_key(name or ""))
    has_groups = counts[GROUPING.key].count() > 0
    noun = GROUPING.label.lower()
    corner = GROUPING.label if has_groups else "Testbed"
    unnamed = f"No {noun}" if has_groups else "Tests"
    head = el(
        html.Tr, el(html.Th, corner, scope="col"), [el(html.Th, name or "No testbed", scope="col") for name in testbeds]
    )

    def line(group: str | None) -> Child:
        counted = [_matrix_cell(request, cells.get((group, testbed))) for testbed in testbeds]
        return el(html.Tr, el(html.Th, group or unnamed, scope="row"), counted)

    rows = [line(group) for group in counts[GROUPING.key].unique(maintain_order=True)]
    matrix = el(html.Table, el(html.Thead, head), el(html.Tbody, rows), cls="stacking matrix")
    table = el(html.Div, matrix, cls="table table-scroll coverage-matrix")
    note = f"How many ran in each {noun} on each testbed. An empty cell ran nothing." if has_groups else None
    download = kit.download_button(request, "coverage-matrix.csv", lambda: counts.drop("section"))
    return kit.card(table, title=SECTIONS[MATRIX], note=note, aside=download, flush=True)


def _matrix_cell(request: Request, cell: Row | None) -> Child:
    if cell is None:
        return el(html.Td)
    faults = [el(html.Small, f"{cell[status]:,} {status}") for status in ("failed", "mixed", VANISHED) if cell[status]]
    if cell["failed"]:
        tone = "bad"
    elif faults:
        tone = "warn"
    else:
        tone = "good"
    # A cell's failures can be of several types, and only this table has them all.
    section = FAILED if cell["failed"] or cell["mixed"] else cell["section"]
    if section != FAILED and cell[VANISHED]:
        section = VANISHED
    place = {GROUPING.key: cell[GROUPING.key], "testbed": cell["testbed"]}
    # No filter asks for a missing value. The present filter for that key then stays.
    href = request.link(**{key: value for key, value in place.items() if value}, view=section, **table_reset(section))
    return el(
        html.Td, el(html.A, f"{cell['tests']:,}", faults, href=href, cls=tone), data_label=cell["testbed"] or None
    )
