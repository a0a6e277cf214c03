"""Typed values out of a JSON object that may hold anything.

An essential field of the wrong type rejects the file. An optional one is left out, with a note in `damage`.
"""

import math
from datetime import datetime
from typing import Any

from benchlake.models.errors import FutureTimeError, UnreadableFileError
from benchlake.models.times import EPOCH, LONGEST_SECONDS, is_in_future, parse_time

Document = dict[str, Any]

_KINDS = {
    dict: "an object",
    list: "a list",
    str: "a string",
    bool: "a boolean",
    int: "a number",
    float: "a number",
    type(None): "missing",
}


def mismatch(name: str, value: object, expected: str) -> str:
    """The cause to give for a value of the wrong type."""
    return f"{name} should be {expected} but is {_KINDS[type(value)]}"


def clean(text: str) -> str:
    """The text with lone surrogates replaced: JSON can spell them, and UTF-8 cannot."""
    return text if text.isascii() else text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def as_float(value: Any) -> float | None:
    """A JSON number as a float, which may not be finite; None for any other type."""
    if type(value) is float:
        return value
    if type(value) is not int:
        return None
    try:
        return float(value)
    except OverflowError:
        return math.inf


def essential(document: Document, name: str, kind: type) -> Any:
    """The field's value, which must have exactly this type."""
    value = document.get(name)
    if type(value) is not kind:
        raise UnreadableFileError(mismatch(name, value, _KINDS[kind]))
    return value


def essential_time(document: Document, name: str) -> datetime:
    """The field's RFC 3339 time, in UTC."""
    try:
        time = parse_time(essential(document, name, str))
    except ValueError as error:
        raise UnreadableFileError(f"{name}: {error}") from None
    return require_plausible(time, name)


def require_plausible(time: datetime, name: str) -> datetime:
    """The same time, unless it is before 1970 or in the future. `name` stands for it in the error."""
    if time < EPOCH:
        raise UnreadableFileError(f"{name} lies before {EPOCH.year}; check its year")
    if is_in_future(time):
        raise FutureTimeError(f"{name} lies in the future, on {time:%Y-%m-%d}; check its year, and the machine's clock")
    return time


def optional_text(document: Document, name: str, damage: list[str]) -> str | None:
    """The field's text, or None if it is missing, empty or not text."""
    value = document.get(name)
    if type(value) is str:
        return clean(value) or None
    if value is not None:
        damage.append(mismatch(name, value, "a string"))
    return None


def optional_texts(document: Document, name: str, damage: list[str]) -> list[str]:
    """The texts in the field's list."""
    values = document.get(name)
    if type(values) is not list:
        if values is not None:
            damage.append(mismatch(name, values, "a list"))
        return []
    texts = [clean(value) for value in values if type(value) is str]
    if len(texts) < len(values):
        damage.append(f"{name}: {len(values) - len(texts)} of {len(values)} entries are not strings")
    return texts


def optional_seconds(document: Document, name: str, damage: list[str]) -> float | None:
    """The field as a duration, or None if it is missing or cannot be one."""
    value = document.get(name)
    seconds = as_float(value)
    if seconds is not None and 0 <= seconds < LONGEST_SECONDS:
        return seconds
    if value is not None:
        damage.append(f"{name} is not a number of seconds")
    return None
