"""Lays out a flame graph: the frames of a call tree that are wide enough to see, and how the cost of each changed."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count, pairwise
from typing import NamedTuple

import numpy as np

from benchlake.models.arrays import Floats
from benchlake.models.profiles.call_tree import ROOT_DEPTH, CallTree, Frames, Side
from benchlake.models.profiles.flame_costs import Cost, costs_of
from benchlake.models.profiles.flame_search import Marks, Zoom, widest_first, zoom_of

# About four pixels on a desktop. Narrower frames are drawn as groups.
LEAST_WIDTH = 0.003
# Groups are cut at about this width, so that a zoom to one magnifies it several times.
GROUP_WIDTH = 1 / 8
# A browser draws this many in a tenth of a second. The widest frames get their children first.
MOST_BOXES = 1200
MOST_ROWS = 200
# The nearest callers of the zoomed frame. More would push it out of sight.
CALLERS_SHOWN = 5


class Box(NamedTuple):
    """What is drawn for a frame, or for a group of narrow ones."""

    row: int
    left: float
    width: float
    """As parts of the graph's width."""
    name: str | None
    """None for the root, and for a group."""
    file: str | None
    grouped: int
    """How many frames a group stands for; otherwise 0."""
    cost: Cost
    zoom: Zoom | None
    """What zooms to it. None for the root."""
    marks: frozenset[str]
    """The keys of the marks that its function has."""
    hidden_marks: frozenset[str]
    """Those of the functions that only a zoom to it reveals."""


class Flame(NamedTuple):
    boxes: list[Box]
    """Row by row, from the left."""
    zoomed_row: int
    """Above it are the root and the callers, at full width."""
    skipped_callers: int
    """How many are left out between the root and the next row."""


@dataclass
class _BoxPlace:
    """Where a frame or a group is drawn."""

    frames: Frames
    row: int
    left: float
    width: float
    zoom: Zoom | None
    is_zoomed: bool = False
    hidden: list[Frames] = field(default_factory=list)
    """The frames in it or directly below it that are not drawn."""

    @property
    def is_group(self) -> bool:
        return self.zoom is not None and self.zoom.group is not None


def lay_out(tree: CallTree, frame: Frames, group: range | None, side: Side, marks: dict[str, Marks]) -> Flame:
    """The graph that is zoomed to a frame, or to a `group` of its children, with the widths of one side.

    What it is zoomed to must have a cost on that side.
    """
    skipped_callers = max(frame.depth - CALLERS_SHOWN, 0)
    depths = [ROOT_DEPTH, *range(skipped_callers, frame.depth + 1)]
    path = [tree.ancestor(frame, depth) for depth in depths]
    places = [_BoxPlace(each, row, 0.0, 1.0, zoom_of(tree, each)) for row, each in enumerate(path)]
    if group is not None:
        members = widest_first(tree, tree.children(frame), side).take(slice(group.start, group.stop))
        places.append(_BoxPlace(members, len(places), 0.0, 1.0, zoom_of(tree, frame, group)))
    zoomed = places[-1]
    zoomed.is_zoomed = True
    places += _places_below(tree, zoomed, side)
    places.sort(key=lambda place: (place.row, place.left))
    costs = costs_of(tree, [place.frames for place in places])
    boxes = [_box(tree, place, cost, marks) for place, cost in zip(places, costs, strict=True)]
    return Flame(boxes, zoomed.row, skipped_callers)


def _places_below(tree: CallTree, zoomed: _BoxPlace, side: Side) -> list[_BoxPlace]:
    """The places under the zoomed one. Each is told which of its frames are not drawn."""
    whole = float(tree.runs[side].pooled(zoomed.frames).sum())
    places: list[_BoxPlace] = []
    tie_breakers = count()
    waiting = [(0.0, next(tie_breakers), zoomed)]
    while waiting:
        *_, parent = heapq.heappop(waiting)
        children = parent.frames if parent.is_group else tree.children(parent.frames)
        is_full = len(places) >= MOST_BOXES or parent.row + 1 >= MOST_ROWS
        if is_full or (parent.is_group and not parent.is_zoomed):
            parent.hidden.append(children)
        elif children.size:
            for place in _places_of_children(tree, parent, widest_first(tree, children, side), side, whole):
                places.append(place)
                heapq.heappush(waiting, (-place.width, next(tie_breakers), place))
    return places


def _places_of_children(
    tree: CallTree, parent: _BoxPlace, children: Frames, side: Side, whole: float
) -> Iterator[_BoxPlace]:
    """Yield a place for each wide child, then for each group of narrow ones. `whole` is the share of the full width."""
    widths = tree.runs[side].pooled(children) / whole
    lefts = parent.left + np.cumsum(widths) - widths
    wide = int(np.count_nonzero(widths >= LEAST_WIDTH))
    for index in range(wide):
        child = children.one(index)
        yield _BoxPlace(child, parent.row + 1, float(lefts[index]), float(widths[index]), zoom_of(tree, child))
    for start, stop in pairwise(_group_edges(widths, wide)):
        members = children.take(slice(start, stop))
        width = float(widths[start:stop].sum())
        if width < LEAST_WIDTH and not parent.is_zoomed:
            parent.hidden.append(members)
            continue
        # No zoom can widen the zoomed frame, so even its narrowest group is drawn wide enough to click.
        width = max(width, LEAST_WIDTH)
        zoom = (parent.zoom or Zoom("")).to_group(start, stop)
        yield _BoxPlace(members, parent.row + 1, min(float(lefts[start]), 1 - width), width, zoom)


def _group_edges(widths: Floats, wide: int) -> list[int]:
    """Where the groups of the narrow children begin, and where the last ends. Those without a cost are in none."""
    narrow = widths[wide:][widths[wide:] > 0]
    if not len(narrow):
        return []
    numbers = (np.cumsum(narrow) - narrow) // GROUP_WIDTH
    return [wide, *(wide + 1 + np.flatnonzero(np.diff(numbers))).tolist(), wide + len(narrow)]


def _box(tree: CallTree, place: _BoxPlace, cost: Cost, marks: dict[str, Marks]) -> Box:
    is_function = not place.is_group and place.frames.depth != ROOT_DEPTH
    function = int(tree.functions(place.frames)[0]) if is_function else None
    return Box(
        place.row,
        place.left,
        place.width,
        name=None if function is None else tree.names[function],
        file=None if function is None else tree.files[function],
        grouped=place.frames.size if place.is_group else 0,
        cost=cost,
        zoom=place.zoom,
        marks=frozenset(key for key, each in marks.items() if function is not None and each.functions[function]),
        hidden_marks=frozenset(key for key, each in marks.items() if any(map(each.lie_in, place.hidden))),
    )
