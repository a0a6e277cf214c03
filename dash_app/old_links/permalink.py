"""Reads the fragment of a CSIT-Dash permalink: the part after `#`.

It is a query string whose values are Python literals, compressed with zlib and encoded as base64. Nothing in it is
evaluated.
"""

import base64
import json
import re
import zlib
from typing import TypeVar
from urllib.parse import parse_qsl, unquote

import msgspec

from benchlake.models.errors import UsageError

# Anyone can make up a link, so these bound the time and memory that reading one takes.
MOST_CHARACTERS = 100_000
MOST_UNPACKED_BYTES = 1_000_000
MOST_KEYS = 20
MOST_LEVELS = 8
# Enough of a bad value for an error message to point at it.
_QUOTED_CHARACTERS = 20
BARE_KEYS = ("job", "period")
"""The keys whose values are plain text, and not Python literals."""

# The escapes that `repr` writes in a string.
_ESCAPE = r"""\\(?:[\\'"nrt]|x[0-9a-f]{2}|u[0-9a-f]{4}|U00(?:0[0-9a-f]|10)[0-9a-f]{4})"""
# One token of a literal. The quantifiers are possessive (`*+`, `++`), so that no input makes them backtrack.
# A comma before a closing bracket is dropped, since JSON does not allow it.
_TOKEN = re.compile(
    rf"""\s*+(?:(?P<text>'(?>[^'\\]++|{_ESCAPE})*+'|"(?>[^"\\]++|{_ESCAPE})*+")|(?P<number>-?[0-9.]++)"""
    r"|(?P<open>[\[({])|(?:,\s*+)?(?P<close>[\])}])|(?P<word>True|False|None|[,:]))"
)
_IN_JSON = {"(": "[", ")": "]", "True": "true", "False": "false", "None": "null"}

State = TypeVar("State")


class PermalinkError(UsageError):
    """A permalink is damaged, past a limit, or not one that CSIT-Dash makes."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"This CSIT-Dash link cannot be read: {cause}. Check that all of it was copied.")


def read_permalink(fragment: str, state_type: type[State]) -> State:
    """Decode a fragment into `state_type`, a class of `states`. Raises PermalinkError if it does not fit.

    Keys that the class does not have are ignored.
    """
    try:
        pairs = parse_qsl(_unpack(fragment), max_num_fields=MOST_KEYS)
    except ValueError:
        raise PermalinkError(f"it has over {MOST_KEYS} keys") from None
    values = {key: text if key in BARE_KEYS else parse_literal(text) for key, text in pairs}
    try:
        return msgspec.convert({key: value for key, value in values.items() if value is not None}, state_type)
    except msgspec.ValidationError as error:
        raise PermalinkError(f"its selection is not one of this page's ({error})") from None


def parse_literal(text: str) -> object:
    """Parse a Python literal of strings, lists, dicts, True, False and None, by translating it to JSON.

    Tuples become lists, and numbers stay text.
    """
    text = text.rstrip()
    parts = []
    position = 0
    level = 0
    while position < len(text):
        if not (token := _TOKEN.match(text, position)):
            raise PermalinkError(f"{text[position : position + _QUOTED_CHARACTERS]!r} is not plain data")
        level += bool(token["open"]) - bool(token["close"])
        if level > MOST_LEVELS:
            raise PermalinkError(f"it is nested over {MOST_LEVELS} levels deep")
        parts.append(_as_json(token))
        position = token.end()
    try:
        return msgspec.json.decode(" ".join(parts))
    except msgspec.DecodeError:
        raise PermalinkError(f"{text[:_QUOTED_CHARACTERS]!r} does not begin a whole value") from None


def _as_json(token: re.Match[str]) -> str:
    """One token of a Python literal, as JSON spells it."""
    if quoted := token["text"]:
        # `unicode_escape` reads its bytes as Latin-1, so other characters have to reach it as escapes.
        escaped = quoted[1:-1].encode("latin-1", "backslashreplace")
        return json.dumps(escaped.decode("unicode_escape"))
    if number := token["number"]:
        return f'"{number}"'
    sign = token["open"] or token["close"] or token["word"]
    return _IN_JSON.get(sign, sign)


def _unpack(fragment: str) -> str:
    """The query string that a fragment encodes."""
    if len(fragment) > MOST_CHARACTERS:
        raise PermalinkError(f"it has over {MOST_CHARACTERS:,} characters")
    # Mail and chat programs break long links into lines, and take the sentence's punctuation along.
    letters = re.sub(r"[^A-Za-z0-9_-]", "", unquote(fragment))
    stream = zlib.decompressobj()
    try:
        # Links come without base64's padding, and too much of it does no harm.
        compressed = base64.urlsafe_b64decode(letters + "==")
        data = stream.decompress(compressed, MOST_UNPACKED_BYTES + 1)
    except (ValueError, zlib.error):
        raise PermalinkError("it is damaged") from None
    if len(data) > MOST_UNPACKED_BYTES:
        raise PermalinkError(f"it unpacks to over {MOST_UNPACKED_BYTES:,} bytes")
    if not stream.eof:
        raise PermalinkError("it is cut short")
    return data.decode(errors="replace")
