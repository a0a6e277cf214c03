"""The bar of filter menus above a page. assets/js/filters.js turns its clicks into addresses."""

import json
from collections.abc import Mapping, Sequence

import dash_mantine_components as dmc
from dash import html

from benchlake.dash_app.kit.nodes import Child, InReport, Node, el, icon
from benchlake.dash_app.request import Request
from benchlake.etl.snapshot.matching import named_values
from benchlake.models.dimensions import label_of
from benchlake.models.selection import is_filter_key

Options = Sequence[tuple[str, int]]
"""A menu's values, each with its count."""
Groups = list[list[str]]
"""The values that each repeat of a key in the address names. For hosts and tags, repeats mean "all of these"."""

# So many fit in a row at 1280 px. Further menus are folded away, unless they have a chosen value.
MENUS_IN_A_ROW = 10
# A longer list is slow to open, and nobody scrolls through it. Typing finds the others.
MOST_SHOWN_OPTIONS = 150


def filter_bar(
    request: Request, facets: Mapping[str, Options], counted: str, *, labels: Mapping[str, str] | None = None
) -> Node:
    """A menu for each of `benchlake.etl.queries.facets.facets`, and a chip for each filter in the address.

    `counted` says what the counts are, such as "tests". A bar for keys that are not filters gives their `labels`.
    """
    chosen = _chosen_groups(request, facets, labels)
    names = labels or {key: label_of(key) for key in (*facets, *chosen)}
    menus = {key: _menu(key, names[key], options, chosen.get(key, []), counted) for key, options in facets.items()}
    folded = [key for key in list(menus)[MENUS_IN_A_ROW:] if key not in chosen]
    more = el(html.Summary, f"{len(folded)} more", cls="button quiet")
    menu_row: Child = [
        [menu for key, menu in menus.items() if key not in folded],
        el(html.Details, more, el(html.Div, [menus[key] for key in folded], cls="row")) if folded else None,
    ]
    chips = [_chip(key, names[key], value) for key, groups in chosen.items() for value in _values_of(groups)]
    clear = el(html.Button, "Clear all", cls="chip clear", data_clears=True)
    return el(
        html.Div,
        el(html.Div, menu_row, cls="row") if menus else None,
        el(html.Div, chips, clear, cls="row") if chips else None,
        cls="filter-bar",
        role="group",
        aria_label="Filters",
        data_groups=json.dumps({key: [] for key in facets} | chosen),
        in_report=InReport.NEVER,
    )


def _chosen_groups(
    request: Request, facets: Mapping[str, Options], labels: Mapping[str, str] | None
) -> dict[str, Groups]:
    """What the address has chosen. Keys and values are spelled as in the menus, if those have them."""
    keys = {key.lower(): key for key in facets}
    chosen: dict[str, Groups] = {}
    for typed_key, text in request.pairs:
        if not (typed_key in labels if labels else is_filter_key(typed_key)):
            continue
        key = keys.setdefault(typed_key.lower(), typed_key)
        spellings = {value.casefold(): value for value, _ in facets.get(key, ())}
        if not labels:
            values = named_values(request.snapshot, key, text)
        else:
            values = [text] if text.casefold() in spellings else [piece.strip() for piece in text.split(",")]
        if group := [spellings.get(value.casefold(), value) for value in values if value]:
            chosen.setdefault(key, []).append(group)
    return chosen


def _values_of(groups: Groups) -> list[str]:
    return list(dict.fromkeys(value for group in groups for value in group))


def _menu(key: str, label: str, options: Options, groups: Groups, counted: str) -> Node:
    counts = {value: count for value, count in options if value}
    ticked = [value for value in _values_of(groups) if value in counts]
    available = sum(count > 0 for count in counts.values())
    count = f"{len(ticked)}/{available}" if ticked else str(available)
    button = el(html.Button, label, el(html.Span, count, cls="count"), cls="button", aria_haspopup="listbox")
    menu = el(
        dmc.MultiSelect,
        id={"type": "filter", "key": key},
        data=[{"value": value, "label": value, "count": count} for value, count in counts.items()],
        value=ticked,
        placeholder=f"{label} {count}",
        searchable=True,
        selectFirstOptionOnChange=True,
        limit=MOST_SHOWN_OPTIONS,
        nothingFoundMessage="Nothing matches",
        filter={"function": "optionsWithWords"},
        renderOption={"function": "filterOption", "options": {"counted": counted}},
        aria_label=label,
    )
    # filters.js holds the menu back until its button is pressed, and then lays it over the button.
    place = {"type": "facet", "key": key}
    return el(
        html.Div, button, menu, id=place, disable_n_clicks=True, cls="facet active" if ticked else "facet", data_key=key
    )


def _chip(key: str, label: str, value: str) -> Child:
    text: Child = [el(html.Span, label, cls="muted"), value, icon("close")]
    return el(html.Button, text, cls="chip", title="Remove this filter", data_filter=key, data_value=value)
