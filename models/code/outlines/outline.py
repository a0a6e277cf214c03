"""What a source file is split into."""

from collections.abc import Iterable
from typing import NamedTuple


class CodeSpan(NamedTuple):
    """Where a function starts and ends in a file's code."""

    start: int
    end: int
    name: str


class FileOutline(NamedTuple):
    """A file's code, without its comments."""

    functions: dict[str, str]
    """Each function's code by its dotted name, less the named functions inside it. Overloads are joined."""
    rest: str
    """The code outside every function."""

    @staticmethod
    def from_spans(code: str, spans: Iterable[CodeSpan]) -> "FileOutline":
        """Give each part of `code` to the innermost span around it."""
        parts: dict[str, list[str]] = {}
        around = [CodeSpan(0, len(code), "")]
        done = 0
        for span in [*sorted(spans, key=lambda span: (span.start, -span.end)), CodeSpan(len(code), len(code), "")]:
            while len(around) > 1 and around[-1].end <= span.start:
                ended = around.pop()
                parts.setdefault(ended.name, []).append(code[done : ended.end])
                done = max(done, ended.end)
            parts.setdefault(around[-1].name, []).append(code[done : span.start])
            done = max(done, span.start)
            around.append(span)
        rest = "\n".join(parts.pop(""))
        return FileOutline({name: "\n".join(texts) for name, texts in parts.items()}, rest)


NO_CODE = FileOutline({}, "")


def opened_brackets(code: str) -> int:
    """Return how many more brackets of any kind the code opens than it closes."""
    count = code.count
    return count("(") + count("[") + count("{") - count(")") - count("]") - count("}")
