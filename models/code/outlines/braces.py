"""Finding the functions of a language whose blocks are in braces.

The text before an opening brace is the block's heading. Each language says what a heading opens.
"""

import re
from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

from benchlake.models.code.outlines.outline import Span

# Longer than any real signature. It bounds the work for each brace.
_MAX_HEADING = 3000
# No real code nests its named blocks this deep, and names would grow without bound.
_MAX_NAME = 300
_BRACE = re.compile(r"[{}]")
_INNERMOST_PARENTHESES = re.compile(r"\([^()]*\)")
_BLANK_LINE = re.compile(r"\n[ \t]*\n")


class Opens(Enum):
    FUNCTION = auto()
    """A function. Whatever is inside belongs to it."""
    OUTER_FUNCTION = auto()
    """A function that may have named functions inside."""
    SCOPE = auto()
    """A class, a namespace or a nameless block, which may have functions inside."""
    DATA = auto()
    """A block without functions."""
    PART = auto()
    """Braces within a heading that goes on after them, such as a parameter's type."""
    LITERAL = auto()
    """A PART that may have functions inside, such as an object among a call's arguments."""


class Opening(NamedTuple):
    opens: Opens
    name: str = ""
    at: int = 0
    """Where the name is in the heading."""


class _OpenBlock(NamedTuple):
    opens: Opens
    name: str
    """Dotted. A nameless block has the name of the block around it."""
    start: int


def function_spans(code: str, read_heading: Callable[[str], Opening]) -> list[Span]:
    """Return the functions in code that has no comments. One that is never closed ends with the file."""
    spans = []
    blocks = [_OpenBlock(Opens.SCOPE, "", 0)]
    heading_start = 0
    skipped = 0  # the depth inside a block whose inner headings do not matter
    for brace in _BRACE.finditer(code + "}"):
        if brace[0] == "{":
            if skipped:
                skipped += 1
                continue
            blocks.append(_open_block(code, heading_start, brace.start(), blocks[-1].name, read_heading))
            skipped = int(blocks[-1].opens in (Opens.FUNCTION, Opens.DATA, Opens.PART))
            heading_start = brace.end()
        elif skipped > 1 and brace.start() < len(code):
            skipped -= 1
        else:
            skipped = 0
            block = blocks.pop() if len(blocks) > 1 else blocks[0]
            heading_start = block.start if block.opens in (Opens.PART, Opens.LITERAL) else brace.end()
            if block.opens in (Opens.FUNCTION, Opens.OUTER_FUNCTION):
                spans.append(Span(block.start, brace.end(), block.name))
    return spans


def _open_block(code: str, start: int, end: int, outer: str, read_heading: Callable[[str], Opening]) -> _OpenBlock:
    start = max(start, end - _MAX_HEADING)
    start += _statement_start(code[start:end])
    heading = code[start:end]
    opening = read_heading(heading)
    # What lies above a blank line is another declaration, even if no semicolon ended it.
    start += max((blank.end() for blank in _BLANK_LINE.finditer(heading, 0, opening.at)), default=0)
    return _OpenBlock(opening.opens, ".".join(filter(None, (outer, opening.name)))[-_MAX_NAME:], start)


def _statement_start(text: str) -> int:
    """Return the position after the last semicolon that is outside all brackets, or 0."""
    at = text.rfind(";")
    while at >= 0 and any(text.count(pair[1], at) > text.count(pair[0], at) for pair in ("()", "[]", "{}")):
        at = text.rfind(";", 0, at)
    return at + 1


def flattened(heading: str) -> str:
    """Return the heading with each outermost pair of parentheses as `«   »`, and every position as it was."""
    count = 1
    while count:
        heading, count = _INNERMOST_PARENTHESES.subn(lambda found: f"«{' ' * (len(found[0]) - 2)}»", heading)
    return heading


def without_generics(text: str) -> str:
    """Return the text with spaces in place of each `<...>`, and every position as it was."""
    count = 1
    while count:
        text, count = re.subn(r"<(?:[-=]>|[^<>])*+>", lambda found: " " * len(found[0]), text)
    return text
