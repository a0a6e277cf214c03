"""JSON documents among other text, as a tool's redirected output or its growing log has them."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from benchlake.etl.formats.decoding import TOO_DEEP, check_nesting, check_values
from benchlake.models.errors import UnreadableFileError

_MOST_BROKEN = 50
"""The parser counts the lines before each fault, so very many would take quadratic time."""
_START = re.compile(r'^(?:\{\s*+"|\[\s*+\{)', re.MULTILINE)
_NEXT = re.compile(r'\s*+(?=\{\s*+")')


class BrokenDocument(NamedTuple):
    """Text that begins like a JSON document but is not valid, up to the start of the next document."""

    text: str
    cause: str


Piece = dict[str, Any] | list[Any] | BrokenDocument | str
ObjectMaker = Callable[[list[tuple[str, Any]]], dict[str, Any]]


def split_documents(text: str, make_object: ObjectMaker | None = None) -> Iterator[Piece]:
    """The documents and the text between them, in order. A document begins a line, or follows another."""
    check_values(text)
    decoder = json.JSONDecoder(object_pairs_hook=make_object)
    position = broken = 0
    while (start := _next_start(text, position)) < len(text):
        yield text[position:start]
        try:
            document, position = decoder.raw_decode(text, start)
        except RecursionError:
            raise UnreadableFileError(TOO_DEEP) from None
        except ValueError as error:
            if (broken := broken + 1) > _MOST_BROKEN:
                raise UnreadableFileError(f"not valid JSON: {error}") from None
            following = _START.search(text, start + 1)
            position = following.start() if following else len(text)
            yield BrokenDocument(text[start:position], f"not valid JSON: {error}")
        else:
            check_nesting(document)
            yield document
    yield text[position:]


def _next_start(text: str, position: int) -> int:
    """Where the next document begins, or the end of the text."""
    if adjacent := _NEXT.match(text, position):
        return adjacent.end()
    found = _START.search(text, position)
    return found.start() if found else len(text)
