"""Decoding for the profiles that are JSON. Only the declared fields are made into objects; the rest is skipped."""

from typing import Annotated, TypeVar

import msgspec

from benchlake.etl.formats.decoding import log_text
from benchlake.etl.formats.profiles import limits
from benchlake.etl.formats.profiles.errors import damaged

T = TypeVar("T")
BoundedFloat = Annotated[float, msgspec.Meta(ge=-limits.MAX_WEIGHT, le=limits.MAX_WEIGHT)]
"""A time or a weight that is small enough to calculate with."""

# msgspec's message may quote the file.
_MAX_CAUSE_LENGTH = 200


def decode_profile(content: bytes, shape: type[T]) -> T:
    """The document as this type. One that does not fit it is refused."""
    # Nearly every value follows a comma, so their count bounds the memory before anything is parsed.
    limits.require_room_for_frames(content.count(b","), "values")
    return decode_part(log_text(content), shape)


def decode_part(text: str | msgspec.Raw, shape: type[T]) -> T:
    """A part of a document that was left undecoded, as this type."""
    try:
        return msgspec.json.decode(text, type=shape)
    except RecursionError:
        raise damaged("its JSON is nested too deeply") from None
    except (msgspec.DecodeError, UnicodeError) as error:
        raise damaged(ascii(str(error)[:_MAX_CAUSE_LENGTH])[1:-1]) from None
