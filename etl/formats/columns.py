"""A column of a CSV file, or one key of a list of JSON objects, and its cells as typed values."""

import math
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Literal

import msgspec

from benchlake.etl.formats import expansion
from benchlake.etl.formats.delimited import EMPTY, NOT_FINITE, TextTable, require_few_cells
from benchlake.models.errors import UnreadableFileError

# Far more than a table of results needs: each metric takes a row, not a column.
MAX_COLUMNS = 256
# A name can become a parameter's, and so be repeated in every test's id.
MAX_NAME_LENGTH = 200
NAN = "NaN"
"""Stands for any number that is not finite. JSON has no spelling for those, and null means that there is no number."""

Number = float | Literal["NaN"]

_BETWEEN_WORDS = re.compile(r"[\s,;|]+")
_BETWEEN_SAMPLES = re.compile(r"[ \n;|]+|,\s+")
_BETWEEN_PAIRS = re.compile(r"(?<![\s,;|])[\s,;|]++(?=[\w.-]++=)")
# A whole number as pandas writes it in a column that has gaps.
WHOLE_NUMBER = re.compile(r"[0-9]+[.,]0")
# Estimates of memory, for the limit in `expansion`.
_BYTES_PER_PIECE = 128
_BYTES_PER_JSON_VALUE = 48
_BYTES_PER_OBJECT = 192
_INDEX_IN_ERROR = re.compile(r"\$\[([0-9]+)\]")


@dataclass(frozen=True)
class InputColumn:
    """The values of one key in JSON. Each method gives a value for each row, and None for an empty cell."""

    name: str
    cells: list[Any]
    place: Callable[[int], str]
    """Says where a row is in the file, such as `line 7`."""

    is_text = False

    def filled(self) -> Iterator[Any]:
        """The cells that are not empty."""
        return (cell for cell in self.cells if cell is not None)

    def fault(self, row: int, cause: str) -> UnreadableFileError:
        """The error for one cell, which says where it is and what it holds."""
        return UnreadableFileError(f"{self.place(row)}: {quoted(self.name)} {self.cells[row]!r:.42} {cause}")

    def typed(self, kind: Any) -> list[Any]:
        """The cells as this type. One that does not fit refuses the file."""
        try:
            return msgspec.convert(self.cells, list[kind | None])
        except (msgspec.ValidationError, UnicodeError) as error:
            cause = _INDEX_IN_ERROR.sub(lambda row: f"{self.place(int(row[1]))}.{self.name[:60]}", str(error))
            raise UnreadableFileError(f"a field is not as its format has it: {cause[:200]!a}") from None

    def labels(self, kind: Any) -> list[Any]:
        """The cells as names that may look like numbers, such as builds."""
        return self.typed(kind)

    def numbers(self) -> list[Any]:
        """The cells as numbers, with NAN for those that are not finite."""
        return replace(self, cells=_spell_nan(self.cells)).typed(Number)

    def samples(self) -> list[Any]:
        """The cells as lists of numbers."""
        lists = [_spell_nan(cell) if type(cell) is list else cell for cell in self.cells]
        return replace(self, cells=lists).typed(list[Number | None])

    def words(self) -> list[Any]:
        """The cells as lists of texts, such as hosts or tags."""
        return replace(self, cells=[[cell] if type(cell) is str else cell for cell in self.cells]).typed(list[str])

    def pairs(self, kind: Any) -> list[Any]:
        """The cells as dicts of this type, such as parameters."""
        return self.typed(kind)

    def split(self, split: Callable[[str], Any]) -> list[Any]:
        """The pieces that `split` makes of each cell. Equal cells share one object."""
        pieces: dict[str | None, Any] = {}
        for cell in self.filled():
            if cell not in pieces:
                pieces[cell] = split(cell)
            expansion.count(_BYTES_PER_PIECE * len(pieces[cell]))
        return [pieces.get(cell) or None for cell in self.cells]


@dataclass(frozen=True)
class TextColumn(InputColumn):
    """A column of CSV, in which every cell is text."""

    lines: list[int]
    separator: str

    is_text = True

    def typed(self, kind: Any) -> list[Any]:
        return self.cells

    def labels(self, kind: Any) -> list[Any]:
        """The cells, less the `.0` that pandas adds to whole numbers in a column with gaps."""
        if all(map(WHOLE_NUMBER.fullmatch, self.filled())):
            return [cell and cell[:-2] for cell in self.cells]
        return self.cells

    def numbers(self) -> list[Any]:
        return self._parsed([cell or "" for cell in self.cells], self.lines)

    def samples(self) -> list[Any]:
        cells = self.split(_split_samples)
        with_comma = [row for row, cell in enumerate(cells) if cell and any("," in each for each in cell)]
        if with_comma and all(len(cells[row]) == 1 for row in with_comma):
            cause = "is ambiguous: a comma may part samples or be within one; put spaces between samples"
            raise self.fault(with_comma[0], f"{cause}, and a lone number in `value`")
        lines = [line for line, cell in zip(self.lines, cells, strict=True) for _ in cell or ()]
        numbers = iter(self._parsed([each for cell in cells for each in cell or ()], lines))
        return [cell and [next(numbers) for _ in cell] for cell in cells]

    def words(self) -> list[Any]:
        return self.split(lambda cell: [word for word in _BETWEEN_WORDS.split(cell) if word])

    def pairs(self, kind: Any) -> list[Any]:
        def parse(cell: str) -> Any:
            try:
                return msgspec.json.decode(cell, type=kind) if cell.startswith("{") else _split_pairs(cell)
            except (msgspec.DecodeError, ValueError):
                cause = "is not a list of pairs; write it as size=8 threads=2"
                raise self.fault(self.cells.index(cell), cause) from None

        return self.split(parse)

    def _parsed(self, cells: list[str], lines: list[int]) -> list[Any]:
        """The texts as numbers: NAN for one that is not finite, and None for an empty one."""
        name = quoted(self.name)
        numbers = TextTable({name: cells}, lines, self.separator).numbers(name)
        return [
            number if not math.isnan(number) else NAN if _is_not_finite(cell) else None
            for number, cell in zip(numbers, cells, strict=True)
        ]


def columns_of_table(table: TextTable) -> list[TextColumn]:
    """The table's columns, with None for empty cells. They take over the table's lists, to save memory."""
    for cells in table.columns.values():
        cells[:] = [cell or None for cell in cells]  # type: ignore[misc]
    return [
        TextColumn(name, cells, lambda row: f"line {table.lines[row]}", table.lines, table.separator)
        for name, cells in table.columns.items()
    ]


def columns_of_rows(rows: Sequence[Mapping[str, Any]], place: Callable[[int], str]) -> list[InputColumn]:
    """A column for each key that any of these JSON objects has. `place` says where a row is in the file."""
    names = dict.fromkeys(chain.from_iterable(rows))
    require_few_columns(names)
    require_few_cells(len(names) * len(rows))
    columns = [InputColumn(name, [row.get(name) for row in rows], place) for name in names]
    # The decoded document stays in memory while it is read.
    expansion.count(_BYTES_PER_OBJECT * len(rows) + _BYTES_PER_JSON_VALUE * sum(map(len, rows)))
    for column in columns:
        expansion.count(_BYTES_PER_JSON_VALUE * sum([len(cell) for cell in column.cells if type(cell) is list]))
        expansion.count(_BYTES_PER_OBJECT * sum([len(cell) for cell in column.cells if type(cell) is dict]))
    return columns


def require_few_columns(names: Collection[str]) -> None:
    """Refuse too many names, or one that is too long."""
    if len(names) > MAX_COLUMNS:
        raise UnreadableFileError(f"more than the limit of {MAX_COLUMNS} columns or keys; give each metric a row")
    for name in names:
        if len(name) > MAX_NAME_LENGTH:
            raise UnreadableFileError(f"the name {quoted(name)}... is over {MAX_NAME_LENGTH} characters; shorten it")


def quoted(name: str) -> str:
    """A column's name, fit for a message of one line."""
    return f"`{repr(name[:60])[1:-1]}`"


def _is_not_finite(cell: str) -> bool:
    return cell.lower().lstrip("+-\N{MINUS SIGN}") in NOT_FINITE


def _spell_nan(cells: list[Any]) -> list[Any]:
    """The cells, with NAN for each number or text that is not finite."""
    return [NAN if _stands_for_nan(cell) else cell for cell in cells]


def _stands_for_nan(cell: object) -> bool:
    if type(cell) is float:
        return not math.isfinite(cell)
    return type(cell) is str and _is_not_finite(cell)


def _split_samples(cell: str) -> list[str]:
    pieces = [each for each in _BETWEEN_SAMPLES.split(cell.strip("[]")) if each]
    is_compact_json = cell.startswith("[") and len(pieces) == 1
    if is_compact_json:
        return pieces[0].split(",")
    return [] if cell.lower() in EMPTY else pieces


def _split_pairs(cell: str) -> dict[str, str]:
    """`size=8 threads=2` as a dict, or a ValueError."""
    pairs = [pair.partition("=") for pair in _BETWEEN_PAIRS.split(cell) if pair]
    if not all(key and sign for key, sign, _ in pairs):
        raise ValueError(cell)
    return {key.strip(): value.strip() for key, _, value in pairs}
