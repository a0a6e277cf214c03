"""The custom JSON of github-action-benchmark: a list of entries with `name`, `unit` and `value`.

It is plain JSON, except that an entry's name also says what was measured, and that its value may be in quotes.
"""

import re
from typing import Any

from benchlake.etl.formats import plain
from benchlake.models.metric_directions import usual_direction
from benchlake.models.records import Origin, Record

_REQUIRED = frozenset(("name", "unit", "value"))
_ALLOWED = _REQUIRED | {"range", "extra", "better"}
_DECIMAL = re.compile(r"-?[0-9]++(?:\.[0-9]++)?(?:[eE][-+]?[0-9]++)?")


def recognises(document: object) -> bool:
    if not isinstance(document, list) or not document:
        return False
    return all(isinstance(entry, dict) and _REQUIRED <= entry.keys() <= _ALLOWED for entry in document)


def read(document: list[dict[str, Any]], origin: Origin) -> list[Record]:
    return plain.read([_with_direction(_with_number(entry)) for entry in document], origin)


def _with_number(entry: dict[str, Any]) -> dict[str, Any]:
    """The entry with its value as a number. Shell scripts put it in quotes, which the action accepts."""
    value = entry["value"]
    return entry | {"value": float(value)} if isinstance(value, str) and _DECIMAL.fullmatch(value) else entry


def _with_direction(entry: dict[str, Any]) -> dict[str, Any]:
    """The entry with `better`, if its unit has no direction and its name has one, as `CPU load` in `%` does.

    The action takes the direction from its workflow, so the file does not have it.
    """
    name = entry["name"]
    unit = entry["unit"]
    if "better" in entry or not isinstance(name, str) or not isinstance(unit, str) or usual_direction("", unit):
        return entry
    return entry | {"better": better} if (better := usual_direction(name, unit)) else entry
