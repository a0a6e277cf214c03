"""Kept tests stay on /trending while the filters look for others, so that one link can join unrelated tests."""

from collections.abc import Iterable

from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child, el
from benchlake.dash_app.links import link
from benchlake.dash_app.naming import full_name
from benchlake.dash_app.request import Request
from benchlake.etl.queries.trends.choice import TrendChoice, kept_name
from benchlake.models.rows import Row
from benchlake.models.selection import SERIES_KEYS, is_filter_key

KEY = "keep"
"""The key of the address that names a kept test. It is repeated for each one."""
MOST_KEPT = 24
"""An address with more would pass what servers and proxies accept."""


def kept_bar(request: Request, choice: TrendChoice) -> Child:
    """A row with a chip for each kept test, and the offer to keep what the filters found. None if it would be empty."""
    found = choice.series.filter(~choice.series["is_kept"]).unique("test_index", maintain_order=True)
    # Keeping clears the filters that choose tests. Those that choose among a test's series stay.
    test_filters = [key for key, _ in request.pairs if is_filter_key(key) and key not in SERIES_KEYS]
    unfiltered = request.without(*test_filters)
    controls: list[Child] = [_removal_chip(request, name, test) for name, test in choice.kept.items()]
    if test_filters and 0 < len(found) <= MOST_KEPT - len(choice.kept):
        label = "this test" if len(found) == 1 else f"these {len(found)} tests"
        href = _link_keeping(unfiltered, [*choice.kept, *map(kept_name, found.to_dicts())])
        controls.append(el(html.A, f"+ Keep {label} and add others", href=href, cls="chip"))
    if choice.kept and len(found):
        controls.append(el(html.A, "Only the kept tests", href=_link_keeping(unfiltered, choice.kept), cls="chip"))
    elif choice.kept:
        controls.append(el(html.Span, "Filter to add more.", cls="muted"))
    return el(html.Div, controls, cls="row kept", in_report=kit.InReport.NEVER) if controls else None


def keep_button(request: Request, test: Row) -> Child:
    """A link that keeps the test, or stops keeping it. None if no more can be kept."""
    name = kept_name(test)
    names = request.get_all(KEY)
    if name in names:
        sign = "\N{MINUS SIGN}"
        label = "Stop keeping this test"
        names = [other for other in names if other != name]
    elif len(names) < MOST_KEPT:
        sign = "+"
        label = "Keep this test"
        names = [*names, name]
    else:
        return None
    return el(
        html.A,
        sign,
        href=_link_keeping(request, names),
        cls="keep",
        title=label,
        aria_label=label,
        in_report=kit.InReport.NEVER,
    )


def _removal_chip(request: Request, name: str, test: Row | None) -> Child:
    href = _link_keeping(request, (other for other in request.get_all(KEY) if other != name))
    state = el(html.Span, "Kept" if test else "Not in this lake", cls="muted")
    return el(
        html.A, state, full_name(test) if test else name, kit.icon("close"), href=href, cls="chip", title="Remove"
    )


def _link_keeping(request: Request, names: Iterable[str]) -> str:
    """The request's address with exactly these tests kept, at its first page and with no point open."""
    return link(request.path, [*request.without(KEY, "page", "point").pairs, *((KEY, name) for name in names)])
