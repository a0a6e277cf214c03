"""For each page of CSIT-Dash, the view here that shows a permalink's selection."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import msgspec
from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child, el
from benchlake.dash_app.links import link
from benchlake.dash_app.old_links import states
from benchlake.dash_app.old_links.lookup import apply_renamings, combine_filters, results_of, tests_of
from benchlake.dash_app.old_links.notices import describe_filters, list_absent, not_found_error
from benchlake.dash_app.old_links.permalink import PermalinkError, read_permalink
from benchlake.dash_app.old_links.vocabulary import (
    Filters,
    any_of,
    area_filters,
    release_name,
    series_filters,
    side_filters,
)
from benchlake.dash_app.pages.coverage.tables import TITLES
from benchlake.dash_app.pages.telemetry.history import LABEL_PREFIX
from benchlake.dash_app.pages.trending import kept
from benchlake.etl.queries.lab.jobs import named_job
from benchlake.etl.queries.trends.choice import kept_name
from benchlake.etl.snapshot.tables import Snapshot

_MOVED_PATHS = {"/report": "/releases", "/stats": "/jobs", "/news": "/"}
_OLD_DOCS_FOLDER = "cdocs"
# What is not literal text in a regular expression: an escape, a set, a count, an optional character, or an operator.
_REGEXP_SYNTAX = re.compile(r"\\.|\[.*?\]|\{.*?\}|.[*?]|[.+^$]")


class Destination(NamedTuple):
    """The view that an old link leads to."""

    path: str
    pairs: Sequence[tuple[str, str]] = ()
    """The keys and values of its query."""
    remarks: Sequence[Child] = ()
    """What the reader should know, such as how the view differs from the old one."""

    @property
    def notice(self) -> Child:
        """A card with the remarks, to stand above the view, or None if there are none."""
        return kit.card(self.remarks, title="From a CSIT-Dash link") if self.remarks else None


def present_path(path: str) -> str:
    """The path here of a page of CSIT-Dash. Any other path is returned as it is.

    A redirect needs no more than this, because browsers take the fragment along.
    """
    return "/docs" if path.split("/")[1] == _OLD_DOCS_FOLDER else _MOVED_PATHS.get(path, path)


def follow(snapshot: Snapshot, path: str, fragment: str) -> Destination:
    """The view that shows what a permalink selects. `path` is what `present_path` returned.

    Raises PermalinkError if the link cannot be read, and NotFoundError, with the names of what is absent, if the lake
    has nothing to show.
    """
    if path not in _PAGES:
        raise PermalinkError("CSIT-Dash has no such page")
    return _PAGES[path](snapshot, fragment)


def _follow_trending(snapshot: Snapshot, fragment: str) -> Destination:
    state = read_permalink(fragment, states.TrendingState)
    options = _switches(normalise=state.norm, trials=state.trials)
    if not state.store_sel:
        return Destination("/trending", options)
    parts, remarks = _find_series(snapshot, "/trending", state.store_sel)
    filters, is_exact = combine_filters(snapshot, parts)
    pairs = list(filters.items())
    tests = tests_of(snapshot, parts)
    if not is_exact and len(tests) <= kept.MOST_KEPT and _are_whole_tests(snapshot, parts):
        # No filters select just these series, but the page can also show tests by name.
        pairs = [(kept.KEY, kept_name(test)) for test in tests.to_dicts()]
        pairs.append(("metric", filters["metric"]))
    elif not is_exact:
        remarks.append(_wider_view_remark("/trending", parts, options))
    if panels := _telemetry_buttons(state, filters):
        remarks.append(kit.row(el(html.Span, "Its telemetry panels:"), panels))
    return Destination("/trending", [*pairs, *options], remarks)


def _are_whole_tests(snapshot: Snapshot, parts: Sequence[Filters]) -> bool:
    """True if naming the tests and the metrics selects no more than `parts` do.

    That is so if each test is asked for with all its results, and with every metric that its type has in the link.
    """
    metrics_by_type = defaultdict(set)
    metrics_by_test = defaultdict(set)
    for part in parts:
        results = results_of(snapshot, part)
        test_indexes = results["test_index"].unique()
        all_results_count = snapshot.results["test_index"].is_in(test_indexes.implode()).sum()
        if len(results) < all_results_count:
            return False
        metrics_by_type[part["test_type"]].add(part["metric"])
        for test in test_indexes:
            metrics_by_test[part["test_type"], test].add(part["metric"])
    return all(metrics == metrics_by_type[test_type] for (test_type, _), metrics in metrics_by_test.items())


def _telemetry_buttons(state: states.TrendingState, filters: Filters) -> list[Child]:
    """A button to the telemetry page for each counter of each panel."""
    buttons: list[Child] = []
    for number, panel in enumerate(state.telemetry):
        ticks = state.ignore_host[number] if number < len(state.ignore_host) else None
        for counter, labels in _labels_by_counter(panel, ignore_host=any(ticks or ())).items():
            keys = {LABEL_PREFIX + label: any_of(values) for label, values in labels.items()}
            keys |= {"counter": counter, "by": any_of(labels), "interfaces": "on"}
            buttons.append(kit.button(counter, link("/telemetry", (filters | keys).items())))
    return buttons


def _labels_by_counter(panel: states.LinkedPanel, *, ignore_host: bool) -> dict[str, dict[str, list[str]]]:
    """For each counter of a panel, the values that each label has on the counter's lines."""
    counters: dict[str, dict[str, list[str]]] = {}
    for line, counter in panel.metric.items():
        labels = counters.setdefault(counter, {})
        for label, value in panel.labels.get(line, ()):
            if not (ignore_host and label == "hostname"):
                labels.setdefault(label, []).append(value)
    return counters


def _follow_report(snapshot: Snapshot, fragment: str) -> Destination:
    state = read_permalink(fragment, states.ReportState)
    options = _switches(normalise=state.norm)
    if not state.store_sel:
        return Destination("/releases", options)
    options.append(("view", "throughput"))  # The link is to charts, however many they are.
    parts, remarks = _find_series(snapshot, "/releases", state.store_sel)
    filters, is_exact = combine_filters(snapshot, parts)
    if not is_exact:
        remarks.append(_wider_view_remark("/releases", parts, options))
    return Destination("/releases", [*filters.items(), *options], remarks)


def _follow_comparisons(snapshot: Snapshot, fragment: str) -> Destination:
    state = read_permalink(fragment, states.ComparisonsState)
    options = _switches(normalise=state.norm, drop_outliers=state.outliers)
    if not state.selected:
        return Destination("/comparisons", options)
    reference = state.selected.reference.selection
    change = state.selected.compare
    takes_list = isinstance(getattr(reference, change.parameter), list)
    value = [change.value] if takes_list else change.value
    ref = side_filters(reference)
    cmp = side_filters(msgspec.structs.replace(reference, **{change.parameter: value}))
    if absent := [side for side in (ref, cmp) if results_of(snapshot, side).is_empty()]:
        title = f"This lake lacks {'both sides' if len(absent) > 1 else 'one side'} of the link's comparison"
        raise not_found_error(title, list_absent(snapshot, "/releases", absent), "/comparisons")
    # What both sides have becomes an ordinary filter. The rest is written as `ref=key=value` or `cmp=key=value`.
    shared = [pair for pair in ref.items() if pair in cmp.items()]
    sides = {"ref": ref, "cmp": cmp}
    own = [(name, "=".join(pair)) for name, side in sides.items() for pair in side.items() if pair not in shared]
    return Destination("/comparisons", [*own, *shared, *options, ("view", "rows")])


def _follow_coverage(snapshot: Snapshot, fragment: str) -> Destination:
    if not (area := read_permalink(fragment, states.CoverageState).selection):
        return Destination("/coverage")
    filters = area_filters(area)
    results = results_of(snapshot, filters)
    if results.is_empty():
        raise not_found_error(
            "This lake lacks the link's tests", list_absent(snapshot, "/coverage", [filters]), "/coverage"
        )
    types = set(results["test_type"].unique())
    # Open the first section that has results.
    views = [("view", name) for name in TITLES if name in types]
    return Destination("/coverage", [*filters.items(), *views[:1]])


def _follow_stats(snapshot: Snapshot, fragment: str) -> Destination:
    if not (job := read_permalink(fragment, states.StatsState).job):
        return Destination("/jobs")
    if not named_job(snapshot, job):
        raise not_found_error("This lake lacks the link's job", el(html.P, job), "/jobs")
    return Destination("/jobs", [("job", job)])


def _follow_news(_snapshot: Snapshot, fragment: str) -> Destination:
    if read_permalink(fragment, states.NewsState).period != "period-long":
        return Destination("/")
    failures = el(html.P, "Failed tests are under ", el(html.A, "Failures", href=link("/failures")), ".")
    return Destination("/alerts", [("status", "all")], [failures])


def _follow_search(_snapshot: Snapshot, fragment: str) -> Destination:
    if not (query := read_permalink(fragment, states.SearchState).selection):
        return Destination("/search")
    is_trending = query.datatype == "trending"
    pairs = [("stream", "trending") if is_trending else ("kind", query.datatype), ("dut", query.dut)]
    if query.release and not is_trending:
        pairs.append(("release", release_name(query.release)))
    # The expression is never run, since even a short one can take for ever. Its literal parts become the words.
    pattern = query.regexp or ""
    literal = _REGEXP_SYNTAX.sub(" ", pattern)
    words = " ".join(literal.replace("|", " or ").split())
    remark = el(html.P, "Search takes words, so ", el(html.Code, pattern), " became those below, which may match more.")
    return Destination("/search", [("q", words), *pairs], [remark] if words.split() != pattern.split() else [])


def _find_series(
    snapshot: Snapshot, path: str, series: Iterable[states.LinkedSeries]
) -> tuple[list[Filters], list[Child]]:
    """The filters of each series that the lake has, and a remark on the others. Raises NotFoundError if it has none."""
    parts = [apply_renamings(snapshot, series_filters(each)) for each in series]
    absent = [part for part in parts if results_of(snapshot, part).is_empty()]
    names = list_absent(snapshot, path, absent)
    if len(absent) == len(parts):
        raise not_found_error(f"This lake lacks the link's {'tests' if len(parts) > 1 else 'test'}", names, path)
    remark: Child = [el(html.P, f"This lake lacks {len(absent)} of its {len(parts)} series:"), names]
    return [part for part in parts if part not in absent], [remark] if absent else []


def _wider_view_remark(path: str, parts: Sequence[Filters], options: Sequence[tuple[str, str]]) -> Child:
    """A remark that the view shows more than the link's series, with a link to each of them."""
    links = [
        el(html.Li, el(html.A, describe_filters(part), href=link(path, [*part.items(), *options]))) for part in parts
    ]
    summary = el(html.Summary, f"The filters also select other combinations. The link's own {len(parts)} series are:")
    return el(html.Details, summary, el(html.Ul, links))


def _switches(**ticked: Sequence[str]) -> list[tuple[str, str]]:
    """`key=on` for each switch that is on in the link."""
    return [(key, "on") for key, ticks in ticked.items() if ticks]


_PAGES: dict[str, Callable[[Snapshot, str], Destination]] = {
    "/trending": _follow_trending,
    "/releases": _follow_report,
    "/comparisons": _follow_comparisons,
    "/coverage": _follow_coverage,
    "/jobs": _follow_stats,
    "/": _follow_news,
    "/search": _follow_search,
}
