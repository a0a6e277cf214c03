"""Writing Markdown in which names and messages from outside stay text."""

import re
from collections.abc import Container, Mapping, Sequence

_MARKUP = re.compile(r"[\\`*\[\]<>|&$]|(?<![^\W_])_|_(?![^\W_])|~(?![0-9])|(?<![0-9])~")
# Trackers turn these into mentions and links, even after a backslash.
_LIVE_WORD = re.compile(r"(\S*(?:[@#]\w|://|www\.|~\S*~)\S*)")
_BARE_PIPE = re.compile(r"(?<!\\)\|")


def markdown_text(text: str) -> str:
    """The text as one line that Markdown shows as it is written."""
    pieces = _LIVE_WORD.split(" ".join(text.split()))
    # `split` puts the live words at the odd places.
    return "".join(
        markdown_code(piece) if place % 2 else _MARKUP.sub(r"\\\g<0>", piece) for place, piece in enumerate(pieces)
    )


def markdown_code(text: str | None) -> str:
    """The text as a code span on one line, or nothing if it is empty."""
    if not (text := " ".join((text or "").split())):
        return ""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    space = " " if "`" in text else ""
    return f"{fence}{space}{text}{space}{fence}"


def markdown_table(columns: Mapping[str, Sequence[str]], right_aligned: Container[str] = ()) -> str:
    """A table with these cells under each heading. Cells are Markdown already; a `|` in one does not end it."""
    drawn = [
        (heading, "--:" if heading in right_aligned else "---", *map(_cell, cells))
        for heading, cells in columns.items()
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*drawn, strict=True))


def _cell(text: str) -> str:
    return _BARE_PIPE.sub(r"\\|", text) if "|" in text else text
