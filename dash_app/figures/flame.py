"""A flame graph as rows of links. Its styles are in assets/css/flame.css, and its keys and hover in js/flame.js."""

import re
from collections.abc import Callable
from itertools import groupby
from typing import NamedTuple

from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child, Node, el
from benchlake.models.profiles.flame import Box, Flame
from benchlake.models.profiles.flame_costs import Cost
from benchlake.models.profiles.flame_search import Zoom

SUSPECT = "suspect"
MATCH = "match"
"""The keys of a graph's marks, which are also its boxes' classes."""

# A cost that grew or shrank by these factors gets the second and the third shade.
SHADE_FACTORS = (1.25, 2.0)
# A box without room for so many letters has no label.
FEWEST_LETTERS = 3
# Even a wide box gets no more, so that its label fits on a phone.
LONGEST_LABEL = 44
_LEGEND = {
    "cheaper-3": "Halved or gone",
    "cheaper-2": "\N{MINUS SIGN}20%",
    "cheaper-1": "Cheaper",
    "same": "No clear change",
    "dearer-1": "Dearer",
    "dearer-2": "+25%",
    "dearer-3": "Doubled or new",
}
_HIDDEN_MARKS = {SUSPECT: "Zoom in for the suspect", MATCH: "Zoom in for more matches"}
# The folders before a Go package, such as `github.com/acme/`.
_FOLDERS = re.compile(r"^[\w.~@/-]+/(?=[\w%-]+\.\S+$)")
# The first part of a qualified name, such as `json.`, `(*Decoder).` or `std::`. Go's closures, as in `Run.func1`, keep
# their function, and names with spaces, as in `(anonymous in app.js)`, have no such parts.
_QUALIFIER = re.compile(r"^\(?[\w*$%-]+\)?(?:\.|::)(?!func\d|\.)(?=\S+$)")


class FlameStyle(NamedTuple):
    noun: str
    """What the shares are of, such as `time`."""
    letters_across: int
    """About how many letters fit into the graph's width."""
    link_to: Callable[[Zoom | None], str] | None
    """Gives the address of a zoom. Without it, as in a report, the graph does not zoom."""


def flame_graph(flame: Flame, style: FlameStyle) -> Node:
    rows: list[Child] = [
        el(html.Div, [_box(box, flame.zoomed_row, style) for box in boxes], cls="flame-row")
        for _, boxes in groupby(flame.boxes, key=lambda box: box.row)
    ]
    if flame.skipped_callers:
        rows.insert(1, el(html.P, f"⋯ {kit.count_text(flame.skipped_callers, 'more frame')}", cls="flame-gap"))
    label = "Flame graph. The arrow keys move between frames, and Enter zooms" if style.link_to else "Flame graph"
    zoom = str(flame.boxes[flame.zoomed_row].zoom or "")
    return el(html.Div, rows, cls="flame", role="group", aria_label=label, data_zoom=zoom)


def flame_legend(*, has_suspect: bool) -> Node:
    """What the colours of a differential graph mean."""
    entries = _LEGEND | ({f"same {SUSPECT}": "Suspect"} if has_suspect else {})
    items = [el(html.Span, el(html.I, cls=f"swatch {shade}"), label) for shade, label in entries.items()]
    return el(html.Div, items, cls="legend flame-legend")


def short_name(name: str, letters: int) -> str:
    """A function's name, less as many of its packages and types as it takes to fit. Its own name always stays."""
    name = _FOLDERS.sub("", name)
    while len(name) > letters and (qualifier := _QUALIFIER.match(name)):
        name = name[qualifier.end() :]
    return name


def share_text(share: float) -> str:
    """A share of 1 in percent, with two significant digits where it is small: `33%`, `9.1%`, `0.04%`."""
    percent = share * 100
    if 0 < percent < 0.01:
        return "<0.01%"
    return f"{percent:,.0f}%" if percent >= 10 else f"{percent:.2g}%"


def share_of_change_text(share: float) -> str:
    """In whole percent. A part can grow by more than the whole if others shrink; it then explains all of the change."""
    return f"{round(min(share, 1) * 100):,}%".replace("-", "\N{MINUS SIGN}")


def cost_lines(cost: Cost, noun: str) -> list[str]:
    """The shares before and after, and the change in cost."""
    if cost.before is None:
        return [f"{share_text(cost.after)} of the {noun}"]
    shares = f"{share_text(cost.before)} of the {noun} before, {share_text(cost.after)} after"
    if cost.change is None or not cost.after:
        change = "New" if cost.after else "Gone"
    else:
        change = f"Cost {kit.percent_text(cost.change * 100)}"
    if not cost.is_clear:
        return [shares, f"No clear change ({change.lower()})"]
    if cost.share_of_change is None or cost.share_of_change < 0:
        return [shares, change]
    return [shares, f"{change}, {share_of_change_text(cost.share_of_change)} of the whole change"]


def _box(box: Box, zoomed_row: int, style: FlameStyle) -> Node:
    name = box.name or (kit.count_text(box.grouped, "narrow frame") if box.grouped else "All")
    notes = [note for mark, note in _HIDDEN_MARKS.items() if mark in box.hidden_marks]
    if SUSPECT in box.marks:
        notes.append("The suspect")
    description = "\n".join(filter(None, [name, box.file, *cost_lines(box.cost, style.noun), *notes]))
    letters = int(box.width * style.letters_across)
    label = short_name(name, min(letters, LONGEST_LABEL)) if letters >= FEWEST_LETTERS else None
    classes = " ".join(_classes(box, zoomed_row))
    place = {"left": f"{box.left:.3%}", "width": f"{box.width:.3%}"}
    if style.link_to is None:
        return el(html.Span, label, cls=classes, style=place, title=description)
    # The graph is one stop for the Tab key.
    tab_index = 0 if box.row == zoomed_row else -1
    href = style.link_to(box.zoom)
    return el(html.A, label, cls=classes, style=place, href=href, aria_label=description, tabIndex=tab_index)


def _classes(box: Box, zoomed_row: int) -> list[str]:
    flags = {"group": box.grouped, "caller": box.row < zoomed_row, "zoomed": box.row == zoomed_row}
    hidden = (f"hides-{mark}" for mark in sorted(box.hidden_marks))
    return [_shade(box.cost), *(name for name, is_set in flags.items() if is_set), *sorted(box.marks), *hidden]


def _shade(cost: Cost) -> str:
    """The class that colours a box: a key of the legend, or `plain` for a single run."""
    if cost.before is None:
        return "plain"
    if not cost.is_clear:
        return "same"
    if cost.change is None:
        return "dearer-3"
    ratio = 1 + cost.change
    if ratio > 1:
        return f"dearer-{1 + sum(ratio >= factor for factor in SHADE_FACTORS)}"
    return f"cheaper-{1 + sum(ratio <= 1 / factor for factor in SHADE_FACTORS)}"
