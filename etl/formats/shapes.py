"""JSON documents as typed structures. A reader declares the fields that it uses, and stores those as its source."""

import re
from datetime import UTC, datetime
from typing import TypeVar

import msgspec

from benchlake.etl.formats import expansion
from benchlake.etl.formats.fields import require_plausible
from benchlake.models.errors import UnreadableFileError
from benchlake.models.times import parse_time

T = TypeVar("T")

_DAY = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_encode = msgspec.json.Encoder().encode


class Shape(msgspec.Struct, omit_defaults=True, gc=False):
    """The base of a typed part of a document. Fields that it does not declare are dropped."""


def convert_to(document: object, shape: type[T]) -> T:
    """The decoded JSON as this type. A field that does not fit it refuses the file."""
    try:
        return msgspec.convert(document, shape)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise UnreadableFileError(f"a field is not as its format has it: {str(error)[:200]!a}") from None


def source_of(document: object) -> str:
    """The JSON to store with one result. It counts towards the limit on what the file expands to."""
    encoded = as_json(document)
    expansion.count_source(encoded)
    return encoded.decode()


def as_json(document: object) -> bytes:
    """The document as compact UTF-8 JSON."""
    try:
        return _encode(document)
    except UnicodeError:
        raise UnreadableFileError("a text has half a surrogate pair; write whole characters") from None


def read_time(time: str | float | None, fallback: datetime | None) -> datetime:
    """The time that RFC 3339 text, a day (its midnight in UTC) or seconds since 1970 stand for.

    `fallback` is used for None. A time before 1970 or in the future refuses the file.
    """
    if time is None:
        if fallback is None:
            raise UnreadableFileError("it does not say when it ran; pass --time")
        return require_plausible(fallback, "the file's time")
    try:
        if isinstance(time, str):
            found = parse_time(f"{time}T00:00:00Z" if _DAY.fullmatch(time) else time)
        else:
            found = datetime.fromtimestamp(time, UTC)
    except (ValueError, OverflowError, OSError):
        cure = "write it as 2026-03-26T22:41:07Z or as seconds since 1970"
        raise UnreadableFileError(f"time {time!r:.40} cannot be read; {cure}") from None
    return require_plausible(found, f"time {time!r:.40}")
