"""Fields that each set one key of the address. assets/js/address_controls.js does that."""

from collections.abc import Iterable
from datetime import date

import dash_mantine_components as dmc

from benchlake.dash_app.kit.nodes import Node, el
from benchlake.dash_app.request import Request

# Longer than the gap between two keys at ordinary speed, and too short to feel like a wait.
TYPING_PAUSE_MS = 200
# A shorter menu is read at a glance, and is better without a cursor in it.
LEAST_OPTIONS_TO_SEARCH = 12


def query_input(
    request: Request, key: str, label: str, *, placeholder: str | None = None, type: str = "search"
) -> Node:
    """A text box for the key. `label` names it to screen readers, and is its default placeholder."""
    return el(
        dmc.TextInput,
        id=_control_id("address-text", key, label),
        value=request.typed(key),
        placeholder=placeholder or label,
        debounce=TYPING_PAUSE_MS,
        error=request.is_rejected(key),
        inputProps={"type": type},
        aria_label=label,
        cls="query-input",
    )


def date_input(request: Request, key: str, label: str, day: str, *, when_cleared: str | None = None) -> Node:
    """A box with a calendar, which shows `day` (YYYY-MM-DD, or empty) or else the wrong value that the address has.

    Clearing it removes the key, or sets it to `when_cleared`.
    """
    is_wrong = request.is_rejected(key)
    shown = request.typed(key) if is_wrong else day
    return el(
        dmc.DateInput,
        id=_control_id("address-date", key, label),
        value=shown if _is_day(shown) else None,
        valueFormat="YYYY-MM-DD",
        placeholder=shown or "YYYY-MM-DD",
        fixOnBlur=False,  # The server says what is wrong with a date; Mantine would guess another.
        error=is_wrong,
        aria_label=label,
        data_when_cleared=when_cleared,
        cls="date-input",
    )


def _is_day(text: str) -> bool:
    """True for a real day as YYYY-MM-DD. Mantine would show 2026-13-45 as a day in February."""
    try:
        return date.fromisoformat(text).isoformat() == text
    except ValueError:
        return False


def address_select(key: str, label: str, value: str, options: Iterable[tuple[str, str]]) -> Node:
    """A menu of (value, label) options for the key. `label` names it to screen readers."""
    data = [{"value": option, "label": text} for option, text in dict(options).items()]
    return el(
        dmc.Select,
        id=_control_id("address-select", key, label),
        value=value,
        data=data,
        searchable=len(data) >= LEAST_OPTIONS_TO_SEARCH,
        selectFirstOptionOnChange=True,
        clearSearchOnFocus=True,
        aria_label=label,
        cls="address-select",
        style={"--letters": max((len(option["label"]) for option in data), default=0)},
    )


def _control_id(kind: str, key: str, label: str) -> dict[str, str]:
    """The label is a part of the id because two controls may set one key."""
    return {"type": kind, "key": key, "label": label}
