"""For each page of CSIT-Dash, the view here that shows a permalink's selection."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import msgspec

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child, el
from benchlake.dash_app.links import link
from benchlake.dash_app.old_links import states
from benchlake.dash_app.old_links.lookup import as_named_now, results_of, tests_of, union
from benchlake.dash_app.old_links.notices import lacking, name_of, nothing_found
from benchlake.dash_app.old_links.permalink import PermalinkError, read_permalink
from benchlake.dash_app.old_links.vocabulary import (
    Filters,
    area_filters,
    either,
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

Pairs = list[tuple[str, str]]

_MOVED = {"/report": "/releases", "/stats": "/jobs", "/news": "/"}
_DOCUMENTATION = "cdocs"


class Destination(NamedTuple):
    path: str
    pairs: Sequence[tuple[str, str]] = ()
    remarks: Sequence[Child] = ()

    @property
    def notice(self) -> Child:
        """Stands above the view."""
        return kit.card(self.remarks, title="From a CSIT-Dash link") if self.remarks else None


def present_path(path: str) -> str:
    """Browsers take the fragment along when they are redirected."""
    return "/docs" if path.split("/")[1] == _DOCUMENTATION else _MOVED.get(path, path)


def follow(snapshot: Snapshot, path: str, fragment: str) -> Destination:
    """`path` is the present one. Raises NotFoundError, with the names, if the lake has nothing to show."""
    if path not in _PAGES:
        raise PermalinkError("CSIT-Dash has no such page")
    return _PAGES[path](snapshot, fragment)


def _trending(snapshot: Snapshot, fragment: str) -> Destination:
    state = read_permalink(fragment, states.Trending)
    options = _switches(normalise=state.norm, trials=state.trials)
    if not state.store_sel:
        return Destination("/trending", options)
    parts, remarks = _present(snapshot, "/trending", state.store_sel)
    filters, is_exact = union(snapshot, parts)
    pairs = list(filters.items())
    tests = tests_of(snapshot, parts)
    if not is_exact and len(tests) <= kept.MOST_KEPT and _need_only_tests(snapshot, parts):
        pairs = [*((kept.KEY, kept_name(test)) for test in tests.to_dicts()), ("metric", filters["metric"])]
    elif not is_exact:
        remarks.append(_wider("/trending", parts, options))
    if panels := _telemetry(state, filters):
        remarks.append(kit.row(el("span", "Its telemetry panels:"), panels))
    return Destination("/trending", [*pairs, *options], remarks)


def _need_only_tests(snapshot: Snapshot, parts: Sequence[Filters]) -> bool:
    """Whether each test is asked for with all its results, and with every metric that its type has in the link."""
    metrics = defaultdict(set)
    own = defaultdict(set)
    for part in parts:
        results = results_of(snapshot, part)
        if len(results) < snapshot.results["test_index"].is_in(results["test_index"].unique().implode()).sum():
            return False
        metrics[part["test_type"]].add(part["metric"])
        for test in results["test_index"].unique():
            own[part["test_type"], test].add(part["metric"])
    return all(asked == metrics[test_type] for (test_type, _), asked in own.items())


def _telemetry(state: states.Trending, filters: Filters) -> list[Child]:
    """A button for each counter of each panel."""
    buttons: list[Child] = []
    for number, panel in enumerate(state.telemetry):
        ignored = {"hostname"} if any(any(ticks or ()) for ticks in state.ignore_host[number : number + 1]) else set()
        counters: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for line, counter in panel.metric.items():
            labels = counters[counter]
            for label, value in panel.labels.get(line, ()):
                if label not in ignored:
                    labels[label].append(value)
        for counter, labels in counters.items():
            keys = {LABEL_PREFIX + label: either(values) for label, values in labels.items()}
            keys |= {"counter": counter, "by": either(labels), "interfaces": "on"}
            buttons.append(kit.button(counter, link("/telemetry", (filters | keys).items())))
    return buttons


def _report(snapshot: Snapshot, fragment: str) -> Destination:
    state = read_permalink(fragment, states.Report)
    options = _switches(normalise=state.norm)
    if not state.store_sel:
        return Destination("/releases", options)
    parts, remarks = _present(snapshot, "/releases", state.store_sel)
    filters, is_exact = union(snapshot, parts)
    if not is_exact:
        remarks.append(_wider("/releases", parts, options))
    return Destination("/releases", [*filters.items(), *options], remarks)


def _comparisons(snapshot: Snapshot, fragment: str) -> Destination:
    state = read_permalink(fragment, states.Comparisons)
    options = _switches(normalise=state.norm, drop_outliers=state.outliers)
    if not state.selected:
        return Destination("/comparisons", options)
    reference = state.selected.reference.selection
    change = state.selected.compare
    value = [change.value] if isinstance(getattr(reference, change.parameter), list) else change.value
    ref = side_filters(reference)
    cmp = side_filters(msgspec.structs.replace(reference, **{change.parameter: value}))
    if absent := [side for side in (ref, cmp) if results_of(snapshot, side).is_empty()]:
        title = f"This lake lacks {'both sides' if len(absent) > 1 else 'one side'} of the link's comparison"
        raise nothing_found(title, lacking(snapshot, "/releases", absent), "/comparisons")
    shared = [pair for pair in ref.items() if pair in cmp.items()]
    sides = {"ref": ref, "cmp": cmp}
    own = [(name, "=".join(pair)) for name, side in sides.items() for pair in side.items() if pair not in shared]
    return Destination("/comparisons", [*own, *shared, *options])


def _coverage(snapshot: Snapshot, fragment: str) -> Destination:
    if not (area := read_permalink(fragment, states.Coverage).selection):
        return Destination("/coverage")
    filters = area_filters(area)
    if (results := results_of(snapshot, filters)).is_empty():
        raise nothing_found("This lake lacks the link's tests", lacking(snapshot, "/coverage", [filters]), "/coverage")
    types = set(results["test_type"].unique())
    section = [("view", name) for name in TITLES if name in types][:1]
    return Destination("/coverage", [*filters.items(), *section])


def _stats(snapshot: Snapshot, fragment: str) -> Destination:
    if not (job := read_permalink(fragment, states.Stats).job):
        return Destination("/jobs")
    if not named_job(snapshot, job):
        raise nothing_found("This lake lacks the link's job", el("p", job), "/jobs")
    return Destination("/jobs", [("job", job)])


def _news(_snapshot: Snapshot, fragment: str) -> Destination:
    if read_permalink(fragment, states.News).period != "period-long":
        return Destination("/")
    failures = el("p", "Failed tests are under ", el("a", "Failures", href=link("/failures")), ".")
    return Destination("/alerts", [("status", "all")], [failures])


def _search(_snapshot: Snapshot, fragment: str) -> Destination:
    if not (query := read_permalink(fragment, states.Search).selection):
        return Destination("/search")
    pairs = [("stream", "trending") if query.datatype == "trending" else ("kind", query.datatype), ("dut", query.dut)]
    if query.release and query.datatype != "trending":
        pairs.append(("release", release_name(query.release)))
    # The expression is never run: a short one can take for ever.
    pattern = query.regexp or ""
    literal = re.sub(r"\\.|\[.*?\]|\{.*?\}|.[*?]|[.+^$]", " ", pattern)
    words = " ".join(literal.replace("|", " or ").split())
    remark = el("p", "Search takes words, so ", el("code", pattern), " became those below, which may match more.")
    return Destination("/search", [("q", words), *pairs], [remark] if words.split() != pattern.split() else [])


def _present(snapshot: Snapshot, path: str, series: Iterable[states.Series]) -> tuple[list[Filters], list[Child]]:
    """The filters of each series that the lake has, and a remark on the others."""
    parts = [as_named_now(snapshot, series_filters(each)) for each in series]
    absent = [part for part in parts if results_of(snapshot, part).is_empty()]
    names = lacking(snapshot, path, absent)
    if len(absent) == len(parts):
        raise nothing_found(f"This lake lacks the link's {'tests' if len(parts) > 1 else 'test'}", names, path)
    remark: Child = [el("p", f"This lake lacks {len(absent)} of its {len(parts)} series:"), names]
    return [part for part in parts if part not in absent], [remark] if absent else []


def _wider(path: str, parts: Sequence[Filters], options: Pairs) -> Child:
    links = [el("li", el("a", name_of(part), href=link(path, [*part.items(), *options]))) for part in parts]
    summary = el("summary", f"The filters also select other combinations. The link's own {len(parts)} series are:")
    return el("details", summary, el("ul", links))


def _switches(**ticked: Sequence[str]) -> Pairs:
    return [(key, "on") for key, ticks in ticked.items() if ticks]


_PAGES: dict[str, Callable[[Snapshot, str], Destination]] = {
    "/trending": _trending,
    "/releases": _report,
    "/comparisons": _comparisons,
    "/coverage": _coverage,
    "/jobs": _stats,
    "/": _news,
    "/search": _search,
}
