"""Finding the functions of a language whose blocks are in braces.

The text before an opening brace is the block's heading. Each language says what a heading opens.
"""

import re
from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

from benchlake.models.code.outlines.outline import CodeSpan

# Longer than any real signature. It bounds the work for each brace.
_MAX_HEADING = 3000
# No real code nests its named blocks this deep, and names would grow without bound.
_MAX_NAME = 300
MAX_NESTING = 16
"""Of brackets in a heading, and of `#if`. What lies deeper is not taken apart, which bounds the time."""
# A heading is read again after each pair of braces in it. This many pairs end it.
_MAX_PARTS = 12
_BRACE = re.compile(r"[{}]")
_INNERMOST_PARENTHESES = re.compile(r"\([^()]*\)")
_INNERMOST_GENERICS = re.compile(r"<(?>[-=]>|[^<>])*+>")
_BRACKET_OR_SEMICOLON = re.compile(r"[][(){};]")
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


class Opening(NamedTuple):
    opens: Opens
    name: str = ""
    start: int = 0
    """Where a function starts in the heading. Declarations that no semicolon ended may lie before it."""
    is_part: bool = False
    """True for braces within a heading that goes on after them, such as a parameter's type or default."""


PART = Opening(Opens.DATA, is_part=True)


class _OpenBlock(NamedTuple):
    opens: Opens
    name: str
    """Dotted. A nameless block has the name of the block around it."""
    start: int
    within_heading: int | None = None
    """Where the heading starts that it is a part of."""


def function_spans(code: str, read_heading: Callable[[str], Opening]) -> list[CodeSpan]:
    """Return the functions in code that has no comments."""
    spans = []
    blocks = [_OpenBlock(Opens.SCOPE, "", 0)]
    heading_start = 0
    skipped = 0  # the depth inside a block whose inner headings do not matter
    for brace in _BRACE.finditer(code):
        if brace[0] == "{":
            if skipped:
                skipped += 1
                continue
            blocks.append(_open_block(code, heading_start, brace.start(), blocks[-1].name, read_heading))
            skipped = int(blocks[-1].opens in (Opens.FUNCTION, Opens.DATA))
            heading_start = brace.end()
        elif skipped > 1:
            skipped -= 1
        else:
            skipped = 0
            block = blocks.pop() if len(blocks) > 1 else blocks[0]
            heading_start = _next_heading(code, block.within_heading, brace.end())
            if block.opens in (Opens.FUNCTION, Opens.OUTER_FUNCTION):
                spans.append(CodeSpan(block.start, brace.end(), block.name))
    return spans


def _next_heading(code: str, start: int | None, end: int) -> int:
    """Return where the heading after a block starts: at `start` if the block was a part of one, or else at `end`."""
    if start is not None and end - start < _MAX_HEADING and code.count("{", start, end) < _MAX_PARTS:
        return start
    return end


def _open_block(code: str, start: int, end: int, outer: str, read_heading: Callable[[str], Opening]) -> _OpenBlock:
    start = max(start, end - _MAX_HEADING)
    start += _statement_start(code[start:end])
    opening = read_heading(code[start:end])
    name = ".".join(filter(None, (outer, opening.name)))[-_MAX_NAME:]
    return _OpenBlock(opening.opens, name, start + opening.start, start if opening.is_part else None)


def _statement_start(text: str) -> int:
    """Return the position after the last semicolon that is outside all brackets, or 0."""
    at = text.rfind(";")
    if at < 0 or all(text.count(pair[0], at) >= text.count(pair[1], at) for pair in ("()", "[]", "{}")):
        return at + 1  # the usual case, which spares a look at every bracket
    depth = 0
    for mark in reversed(list(_BRACKET_OR_SEMICOLON.finditer(text))):
        if mark[0] == ";" and not depth:
            return mark.end()
        depth = max(0, depth + (mark[0] in ")]}") - (mark[0] in "([{"))
    return 0


def paragraph_start(heading: str, at: int) -> int:
    """Return the position after the last blank line before `at`. A function's types and annotations start there."""
    return max((blank.end() for blank in _BLANK_LINE.finditer(heading, 0, at)), default=0)


def flattened(heading: str) -> str:
    """Return the heading with each outermost pair of parentheses as `«   »`, and every position as it was."""
    return _from_inside_out(_INNERMOST_PARENTHESES, lambda found: f"«{' ' * (len(found[0]) - 2)}»", heading)


def without_generics(text: str) -> str:
    """Return the text with spaces in place of each `<...>`, and every position as it was."""
    return _from_inside_out(_INNERMOST_GENERICS, lambda found: " " * len(found[0]), text)


def _from_inside_out(innermost: re.Pattern[str], replacement: Callable[[re.Match[str]], str], text: str) -> str:
    for _ in range(MAX_NESTING):
        text, count = innermost.subn(replacement, text)
        if not count:
            break
    return text
