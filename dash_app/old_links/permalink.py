"""A permalink's fragment is base64 of zlib of a form whose values are Python literals. Nothing in it is evaluated."""

import base64
import json
import re
import zlib
from typing import TypeVar
from urllib.parse import parse_qsl, unquote

import msgspec

from benchlake.models.errors import UsageError

MOST_CHARACTERS = 100_000
MOST_UNPACKED = 1_000_000
MOST_KEYS = 20
MOST_LEVELS = 8
BARE_KEYS = ("job", "period")
"""Their values are not literals."""

_ESCAPE = r"""\\(?:[\\'"nrt]|x[0-9a-f]{2}|u[0-9a-f]{4}|U00(?:0[0-9a-f]|10)[0-9a-f]{4})"""
_TOKEN = re.compile(
    rf"""\s*+(?:(?P<text>'(?:[^'\\]++|{_ESCAPE})*+'|"(?:[^"\\]++|{_ESCAPE})*+")|(?P<number>-?[0-9.]++)"""
    r"|(?P<open>[\[({])|(?:,\s*+)?(?P<close>[\])}])|(?P<word>True|False|None|[,:]))"
)
_IN_JSON = {"(": "[", ")": "]", "True": "true", "False": "false", "None": "null"}

State = TypeVar("State")


class PermalinkError(UsageError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"This CSIT-Dash link cannot be read: {cause}. Check that all of it was copied.")


def read_permalink(fragment: str, shape: type[State]) -> State:
    """The keys that `shape` has, checked against its types. Others are ignored."""
    try:
        pairs = parse_qsl(_unpack(fragment), max_num_fields=MOST_KEYS)
    except ValueError:
        raise PermalinkError(f"it has over {MOST_KEYS} keys") from None
    values = {key: text if key in BARE_KEYS else parse_literal(text) for key, text in pairs}
    try:
        return msgspec.convert({key: value for key, value in values.items() if value is not None}, shape)
    except msgspec.ValidationError as error:
        raise PermalinkError(f"its selection is not one of this page's ({error})") from None


def parse_literal(text: str) -> object:
    """Strings, lists, dicts, True, False and None. Tuples become lists, and numbers stay text."""
    text = text.rstrip()
    parts = []
    position = 0
    level = 0
    while position < len(text):
        if not (token := _TOKEN.match(text, position)):
            raise PermalinkError(f"{text[position : position + 20]!r} is not plain data")
        level += bool(token["open"]) - bool(token["close"])
        if level > MOST_LEVELS:
            raise PermalinkError(f"it is nested over {MOST_LEVELS} levels deep")
        parts.append(_as_json(token))
        position = token.end()
    try:
        return msgspec.json.decode(" ".join(parts))
    except msgspec.DecodeError:
        raise PermalinkError(f"{text[:20]!r} does not begin a whole value") from None


def _as_json(token: re.Match[str]) -> str:
    if quoted := token["text"]:
        return json.dumps(quoted[1:-1].encode("latin-1", "backslashreplace").decode("unicode_escape"))
    if number := token["number"]:
        return f'"{number}"'
    sign = token["open"] or token["close"] or token["word"]
    return _IN_JSON.get(sign, sign)


def _unpack(fragment: str) -> str:
    if len(fragment) > MOST_CHARACTERS:
        raise PermalinkError(f"it has over {MOST_CHARACTERS:,} characters")
    # Mail and chat programs break long links into lines, and take the sentence's punctuation along.
    letters = re.sub(r"[^A-Za-z0-9_-]", "", unquote(fragment))
    stream = zlib.decompressobj()
    try:
        data = stream.decompress(base64.urlsafe_b64decode(letters + "=="), MOST_UNPACKED + 1)
    except (ValueError, zlib.error):
        raise PermalinkError("it is damaged") from None
    if len(data) > MOST_UNPACKED:
        raise PermalinkError(f"it unpacks to over {MOST_UNPACKED:,} bytes")
    if not stream.eof:
        raise PermalinkError("it is cut short")
    return data.decode(errors="replace")
