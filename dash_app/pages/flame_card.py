"""The card with a flame graph and its controls, for an alert, a comparison's row and a single run."""

from collections.abc import Callable
from typing import NamedTuple

from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.figures.flame import (
    LONGEST_LABEL,
    MATCH,
    SUSPECT,
    FlameStyle,
    cost_lines,
    flame_graph,
    flame_legend,
    short_name,
)
from benchlake.dash_app.kit import Child, Node, el
from benchlake.dash_app.naming import SEPARATOR, joined
from benchlake.dash_app.request import Request
from benchlake.etl.queries.flame import PooledRuns
from benchlake.models.causes.cause import Cause
from benchlake.models.errors import BenchlakeError
from benchlake.models.profiles.call_tree import CallTree, Frames, Side
from benchlake.models.profiles.flame import Box, lay_out
from benchlake.models.profiles.flame_search import (
    Marks,
    Zoom,
    find_frame,
    matching,
    named,
    places_of,
    widest_first,
    zoom_of,
)
from benchlake.models.profiles.profile import Function

ZOOM_KEY = "flame.zoom"
SEARCH_KEY = "flame.q"
SIDE_KEY = "flame.side"
ORDER_KEY = "flame.order"
FLAME_KEYS = (ZOOM_KEY, SEARCH_KEY, SIDE_KEY, ORDER_KEY)
"""The graph's keys in the address. A page that checks its keys must allow them."""

ORDERS = {"top-down": "Top down", "bottom-up": "Bottom up"}
SIDES: dict[Side, str] = {"before": "Before", "after": "After"}
# More would push the graph down.
MATCHES_NAMED = 4
# About so many letters fit across a graph on a desktop.
LETTERS_ON_A_PAGE = 160
LETTERS_IN_A_DRAWER = 85


class _View(NamedTuple):
    """What the address asks for, as far as the runs have it."""

    frame: Frames
    group: range | None
    side: Side
    notice: Child


def flame_card(
    request: Request, read: Callable[[bool], PooledRuns], cause: Cause | None = None, *, in_drawer: bool = False
) -> Child:
    """The graph of the runs that `read(bottom_up)` returns, or a notice if they cannot be read."""
    bottom_up = request.choice(ORDER_KEY, ORDERS) == "bottom-up"
    try:
        pooled = read(bottom_up)
    except BenchlakeError as error:
        return kit.notice(f"No flame graph can be drawn: {error}")
    tree = pooled.tree
    noun = pooled.cost
    view = _view(request, tree)
    suspect = Function(cause.suspect, cause.file) if cause and cause.suspect else None
    marks = {SUSPECT: Marks.of(tree, named(tree, *suspect))} if suspect else {}
    if text := request.get(SEARCH_KEY).strip():
        marks[MATCH] = Marks.of(tree, matching(tree, text))
    flame = lay_out(tree, view.frame, view.group, view.side, marks)
    link_to = None if request.static else lambda zoom: request.link(**{ZOOM_KEY: zoom})
    style = FlameStyle(noun, LETTERS_IN_A_DRAWER if in_drawer else LETTERS_ON_A_PAGE, link_to)
    body = [
        _controls(request, tree, view, suspect),
        _lost_notice(pooled.lost),
        view.notice,
        _matches_line(request, marks[MATCH], noun) if MATCH in marks else None,
        _zoomed_line(request, tree, view, flame.boxes[flame.zoomed_row], noun),
        el(html.Div, flame_graph(flame, style), cls="searched" if MATCH in marks else None),
        flame_legend(has_suspect=SUSPECT in marks) if tree.is_differential else None,
    ]
    return kit.card(el(html.Div, body, cls="flame-body"), title="Flame graph", note=_note(pooled, view.side, bottom_up))


def function_link(request: Request, function: Function, label: Child = None, cls: str = "function-name") -> Node:
    """A link that zooms the page's flame graph to a function, and brings the graph into sight."""
    if request.static:
        return el(html.Span, label or function.name, cls=cls)
    href = request.link(**{ZOOM_KEY: Zoom(function.name, file=function.file)})
    return el(html.A, label or function.name, href=href, cls=cls, data_shows_flame=True)


def _sides(tree: CallTree) -> list[Side]:
    """The sides that can be drawn, the default first. That is the dearer one, which has the cause of the change."""
    if not tree.is_differential:
        return ["after"]
    return ["before", "after"] if tree.cost_ratio < 1 else ["after", "before"]


def _view(request: Request, tree: CallTree) -> _View:
    side: Side = "before" if tree.is_differential and request.choice(SIDE_KEY, _sides(tree)) == "before" else "after"
    zoom = Zoom.parse(request.get(ZOOM_KEY))
    if (frame := find_frame(tree, zoom)) is None:
        notice = kit.notice("These profiles have no ", el(html.Code, zoom.name), ", so the whole graph is shown.")
        return _View(tree.root, None, side, notice)
    if not tree.runs[side].pooled(frame).any():
        other: Side = "before" if side == "after" else "after"
        notice = kit.notice(f"This frame is in no profile {side} the change, so the widths are those {other} it.")
        return _View(frame, None, other, notice)
    if zoom.group:
        members = widest_first(tree, tree.children(frame), side).take(slice(zoom.group.start, zoom.group.stop))
        if tree.runs[side].pooled(members).any():
            return _View(frame, zoom.group, side, None)
    return _View(frame, None, side, None)


def _lost_notice(lost: int) -> Child:
    if not lost:
        return None
    return kit.notice(f"The lake has lost {lost} of the cause's profiles, so the graph's figures may differ from it.")


def _note(pooled: PooledRuns, side: Side, bottom_up: bool) -> str:
    """Which runs are drawn, and how to read them."""
    runs = pooled.tree.runs
    reading = "Each function stands above its callers" if bottom_up else "Each function stands above those it calls"
    if not pooled.tree.is_differential:
        samples = runs["after"].samples
        return joined(kit.count_text(samples, "sample") if samples else None, reading)
    counts = f"{kit.count_text(len(runs['before'].parts), 'run')} before and {len(runs['after'].parts)} after"
    return joined(pooled.test_id, counts, f"{reading}. Width is the share {side}, and colour the change in cost")


def _controls(request: Request, tree: CallTree, view: _View, suspect: Function | None) -> Node:
    to_suspect = function_link(request, suspect, "Zoom to the suspect", "button") if suspect else None
    return el(
        html.Div,
        kit.query_input(request, SEARCH_KEY, "Find a function"),
        to_suspect,
        kit.button("Zoom out", request.link(**{ZOOM_KEY: None})) if request.get(ZOOM_KEY) else None,
        el(html.Span, cls="spacer"),
        _side_switch(request, tree, view) if tree.is_differential else None,
        _order_switch(request),
        cls="row flame-controls",
        in_report=kit.InReport.NEVER,
    )


def _order_switch(request: Request) -> Node:
    """Top down or bottom up. A path holds for one order only, so a switch shows the whole graph."""
    current = request.choice(ORDER_KEY, ORDERS)
    links = [
        el(
            html.A,
            label,
            href=request.link(**{ORDER_KEY: None if order == "top-down" else order, ZOOM_KEY: None}),
            aria_current=order == current or None,
        )
        for order, label in ORDERS.items()
    ]
    return kit.segments(links, "Order of the frames")


def _side_switch(request: Request, tree: CallTree, view: _View) -> Node:
    """Whose widths are drawn. A group holds for one side only, so a switch shows the frame above it."""
    zoom = {ZOOM_KEY: zoom_of(tree, view.frame)} if view.group else {}
    links = [
        el(
            html.A,
            label,
            href=request.link(**{SIDE_KEY: None if side == _sides(tree)[0] else side}, **zoom),
            aria_current=side == view.side or None,
        )
        for side, label in SIDES.items()
    ]
    return kit.segments(links, "Whose widths are drawn")


def _matches_line(request: Request, matches: Marks, noun: str) -> Node:
    """How much of the whole profiles a search matches, with links to the functions that matter most."""
    if (cost := matches.cost()) is None:
        return el(html.P, "No function or file has this text.", cls="flame-line", role="status")
    count = int(matches.functions.sum())
    names = matches.main_names(MATCHES_NAMED)
    return el(
        html.P,
        el(html.B, f"{kit.count_text(count, 'function matches', 'functions match')}: "),
        joined(*cost_lines(cost, noun)),
        [[SEPARATOR, function_link(request, Function(name), short_name(name, LONGEST_LABEL))] for name in names],
        f"{SEPARATOR}…" if count > MATCHES_NAMED else None,
        cls="flame-line",
        role="status",
    )


def _zoomed_line(request: Request, tree: CallTree, view: _View, box: Box, noun: str) -> Child:
    """The zoomed frame's whole name and figures, which a phone has no hover for, and a link to its next frame."""
    if box.name is None:
        return None
    places = places_of(tree, named(tree, box.name, box.file))
    spots = [(place.depth, place.firsts[0]) for place in places]
    spot = (view.frame.depth, view.frame.firsts[0])
    onward: Child = None
    if len(places) > 1 and spot in spots:
        number = spots.index(spot) + 1
        href = request.link(**{ZOOM_KEY: zoom_of(tree, places[number % len(places)])})
        onward = [f"{SEPARATOR}Place {number:,} of {len(places):,}. ", el(html.A, "Next", href=href, data_steps=True)]
    figures = joined(box.file, *cost_lines(box.cost, noun))
    return el(html.P, el(html.B, box.name, cls="function-name"), SEPARATOR, figures, onward, cls="flame-line")
