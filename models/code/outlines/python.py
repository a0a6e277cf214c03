"""Python's functions, by their indentation. Unlike `ast`, this reads the syntax of every version."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from benchlake.models.code.outlines.comments import PYTHON_TEXT, without_comments
from benchlake.models.code.outlines.outline import CodeSpan, FileOutline, opened_brackets

_DEFINITION = re.compile(r"(?:async\s+)?(?:(?P<function>c?p?def)|class)\s+(?P<name>\w+)")
_DOCSTRING = re.compile(r"""[rRuU]?(?:"\S*"|'\S*')""")
# Indentation is code in Python, so each level is written as a character that is not white space.
_LEVEL = "\x0f"


class _IndentedBlock(NamedTuple):
    """A class or function that is still open."""

    indent: int
    start: int
    name: str
    is_function: bool


def outline_python(text: str) -> FileOutline:
    """Split Python source into its functions. Docstrings count as comments."""
    lines: list[str] = []
    spans: list[CodeSpan] = []
    suites: list[_IndentedBlock] = []
    indents: list[int] = []
    offset = 0
    start = 0  # of the statement, or of the decorators above it
    for indent, statement in [*_statements(without_comments(text, PYTHON_TEXT)), (0, "")]:
        while suites and suites[-1].indent >= indent:
            ended = suites.pop()
            if ended.is_function:
                spans.append(CodeSpan(ended.start, offset, ended.name))
        indents = [*(outer for outer in indents if outer < indent), indent]
        if found := _DEFINITION.match(statement):
            name = f"{suites[-1].name}.{found['name']}" if suites else found["name"]
            suites.append(_IndentedBlock(indent, start, name, bool(found["function"])))
        lines.append(f"{_LEVEL * (len(indents) - 1)}{statement}\n")
        offset += len(lines[-1])
        if not statement.startswith("@"):
            start = offset
    return FileOutline.from_spans("".join(lines), spans)


def _statements(code: str) -> Iterator[tuple[int, str]]:
    """Yield the indentation and the text of each statement but docstrings. Brackets join lines."""
    lines: list[str] = []
    depth = 0
    for line in code.split("\n"):
        if not line.strip():
            continue
        lines.append(line.rstrip("\\"))
        depth += opened_brackets(line)
        if depth <= 0 and not line.endswith("\\"):
            statement = "\n".join(lines).strip()
            if not _DOCSTRING.fullmatch(statement):
                yield len(lines[0]) - len(lines[0].lstrip()), statement
            lines = []
            depth = 0
    if lines:
        yield len(lines[0]) - len(lines[0].lstrip()), "\n".join(lines)
