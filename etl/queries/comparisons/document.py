"""A document for people, written as plain text or as Markdown. Whatever goes into it stays text."""

import re
from collections.abc import Sequence
from typing import Self

from benchlake.etl.triage.signoffs import SignedFinding
from benchlake.models.markdown import markdown_table

CellsByHeading = dict[str, Sequence[str]]
"""The cells under each heading."""
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
# What Markdown or a code host would interpret. An underscore inside a word has no effect, and stays.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$@#!]|(?<![^\W_])_|_(?![^\W_])")
_RIGHT_ALIGNED = (
    *("Reference", "Compared", "Runs", "Change", "Deviation", "95% interval", "Rows", "Software", "Environment"),
    *("Tests", "Results"),
)


class TextDocument:
    """Headings, paragraphs and tables, in the order in which they are added."""

    def __init__(self, *, is_markdown: bool) -> None:
        self._is_markdown = is_markdown
        self._blocks: list[str] = []

    def heading(self, level: int, title: str) -> Self:
        self._blocks.append(f"{'#' * level} " * self._is_markdown + self._safe(title))
        return self

    def paragraphs(self, *texts: str) -> Self:
        self._blocks += map(self._safe, texts)
        return self

    def items(self, title: str, texts: Sequence[str]) -> Self:
        """A list under a heading. Nothing is added if it is empty."""
        if texts:
            self.heading(2, title)._blocks.append("\n".join(f"- {self._safe(text)}" for text in texts))
        return self

    def table(self, title: str, table: CellsByHeading) -> Self:
        """A table under a heading, without its empty columns. Nothing is added if all are."""
        if filled := {name: cells for name, cells in table.items() if any(cells)}:
            # Cells repeat a lot, so each distinct text is escaped once.
            escaped = {text: self._safe(text) for cells in filled.values() for text in set(cells)}
            safe: CellsByHeading = {name: [escaped[text] for text in cells] for name, cells in filled.items()}
            drawn = markdown_table(safe, right_aligned=_RIGHT_ALIGNED) if self._is_markdown else _aligned_table(safe)
            self.heading(2, title)._blocks.append(drawn)
        return self

    def encode(self) -> bytes:
        return ("\n\n".join(self._blocks) + "\n").encode()

    def _safe(self, text: str) -> str:
        text = _CONTROL.sub(" ", text)
        return _MARKUP.sub(r"\\\g<0>", text) if self._is_markdown else text


def percent_cell(value: float | None) -> str:
    return "" if value is None else f"{value:+z.2f}%"


def findings_table(findings: Sequence[SignedFinding]) -> CellsByHeading:
    def decision(each: SignedFinding) -> str:
        return each.decision if each.decided_by or each.holds else ""

    return {
        "Id": [each.id for each in findings],
        "Verdict": [each.verdict for each in findings],
        "Change": [percent_cell(each.change_percent) for each in findings],
        "Tests": [f"{each.tests:,}" for each in findings],
        "Decision": list(map(decision, findings)),
        "Finding": [each.title for each in findings],
        "Suspect": [each.suspect or "" for each in findings],
        "By": [each.decided_by or "" for each in findings],
        "Reason": [each.reason or "" for each in findings],
        "Bug": [each.bug or "" for each in findings],
    }


def _aligned_table(table: CellsByHeading) -> str:
    columns = []
    for name, cells in table.items():
        width = max(map(len, (name, *cells)))
        pad = str.rjust if name in _RIGHT_ALIGNED else str.ljust
        columns.append([pad(text, width) for text in (name, *cells)])
    lines = ("  ".join(line).rstrip() for line in zip(*columns, strict=True))
    return "\n".join(lines)
