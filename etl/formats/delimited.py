"""Tables of delimited text, as programs, spreadsheets and people save them."""

import csv
import io
import json
import math
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from benchlake.models.errors import UnreadableFileError

# These four limits bound the time and memory that a table takes, whatever its shape.
MAX_ROWS = 1_000_000
MAX_ROW_LENGTH = 2**20
MAX_CELLS = 10_000_000
MAX_TEXT_BYTES = 128 * 2**20
"""The memory that a table's distinct cells take."""
# The header is looked for in so many lines, since people put titles and notes above it.
HEADER_WITHIN = 50
SEPARATORS = ",;\t|"
EMPTY = frozenset({"", "-", "na", "n/a", "#n/a", "null", "none"})
NOT_FINITE = frozenset({"#div/0!", "#num!", "nan", "inf", "infinity"})
NO_VALUE = EMPTY | NOT_FINITE

# Only so much of a file is decoded to find its header.
_HEADER_BYTES = 2**16
_BYTES_PER_DICT_ENTRY = 48
_MARKS = {".": "point", ",": "comma"}
# Marks between thousands that are never a decimal mark.
_GAPS = " '\N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
_THOUSANDS = {".": f",{_GAPS}", ",": f".{_GAPS}"}
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{others}][0-9]{{3}})+)(?:[{mark}][0-9]*)?|[{mark}][0-9]+)"
        r"(?:[eE][+-]?[0-9]+)?"
    )
    for mark, others in _THOUSANDS.items()
}
_PLAIN = {mark: str.maketrans(mark, ".", others) for mark, others in _THOUSANDS.items()}
# The decimal mark that goes without saying beside each separator.
_USUAL_MARK = {",": ".", ";": ",", "\t": ".", "|": "."}

# The module's own limit of 128 KiB is less than a long message or list of samples.
csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_LENGTH))


class TableHeader(NamedTuple):
    """A line that may name a table's columns."""

    line: int
    separator: str
    names: list[str]
    """As they are written, without the blanks around them."""


@dataclass(frozen=True)
class TextTable:
    """The cells of a table, as text."""

    columns: dict[str, list[str]]
    """The cells, by the column's name."""
    lines: list[int]
    """Where each row begins in the file, from 1."""
    separator: str

    def texts(self, name: str) -> list[str]:
        """The cells of a column that every row must fill."""
        if "" in (cells := self.columns[name]):
            raise UnreadableFileError(f"line {self.lines[cells.index('')]}: `{name}` is empty; fill it in every row")
        return cells

    def numbers(self, name: str) -> list[float]:
        """A column's cells as numbers, with NaN for one that is empty or not finite. All share one decimal mark."""
        cells = [cell.replace("\N{MINUS SIGN}", "-") for cell in self.columns[name]]
        filled = {row: cell for row, cell in enumerate(cells) if cell.lower().lstrip("+-") not in NO_VALUE}
        mark = self._decimal_mark(name, filled)
        numbers = [math.nan] * len(cells)
        for row, cell in filled.items():
            numbers[row] = float(cell.translate(_PLAIN[mark]))
            if math.isinf(numbers[row]):
                raise self.fault(name, row, "is beyond the largest number, about 1.8e308")
        return numbers

    def _decimal_mark(self, name: str, cells: dict[int, str]) -> str:
        """The mark that fits all the cells. Where both do, as in 1,234, only the separator's usual one is accepted."""
        first_misfit = {
            mark: next((row for row, cell in cells.items() if not number.fullmatch(cell)), None)
            for mark, number in _NUMBER.items()
        }
        misfits = {mark: row for mark, row in first_misfit.items() if row is not None}
        if len(misfits) == len(_MARKS):
            # Neither mark fits every cell, so the error names the row where the later of the two fails.
            mark, other = sorted(misfits, key=misfits.__getitem__)
            row = misfits[other]
            if not _NUMBER[mark].fullmatch(cells[row]):
                raise self.fault(name, row, "is not a number; write digits without a unit, or leave the cell empty")
            earlier = f"line {self.lines[misfits[mark]]} has a decimal {_MARKS[other]}"
            raise self.fault(name, row, f"has a decimal {_MARKS[mark]}, but {earlier}; use one of them")
        if misfits:
            return "," if "." in misfits else "."
        usual = _USUAL_MARK[self.separator]
        unusual = _THOUSANDS[usual][0]
        for row, cell in cells.items():
            if unusual in cell:
                cure = f"write decimals with a {_MARKS[usual]}, and no mark between thousands"
                raise self.fault(name, row, f"is ambiguous: its {_MARKS[unusual]} may mark thousands; {cure}")
        return usual

    def fault(self, name: str, row: int, cause: str) -> UnreadableFileError:
        """The error for one cell, which says where it is and what it holds."""
        return UnreadableFileError(f"line {self.lines[row]}: {name} {self.columns[name][row][:40]!r} {cause}")


def possible_headers(content: bytes) -> Iterator[TableHeader]:
    """Each of the first lines, split at each separator."""
    for number, line in enumerate(_first_lines(content), 1):
        for separator in SEPARATORS:
            if separator in line:
                yield TableHeader(number, separator, _names(_split(line, separator)))


def read_table(content: bytes, required: Sequence[str], optional: Sequence[str] = ()) -> TextTable:
    """These columns, named in lower case, below the first line that names the required ones."""
    for header in possible_headers(content):
        names = [name.lower() for name in header.names]
        if set(required) <= set(names):
            wanted = {place: name for place, name in enumerate(names) if name in (*required, *optional)}
            return read_columns(content, header, wanted)
    first = next(filter(None, map(str.strip, _first_lines(content))), "")
    found = f"it begins with {first[:60]!r}" if first else "it is empty"
    raise UnreadableFileError(
        f"none of the first {HEADER_WITHIN} lines is a header with the columns {','.join(required)}; {found}"
    )


def read_columns(content: bytes, header: TableHeader, wanted: dict[int, str], *, verbatim: bool = False) -> TextTable:
    """The columns at these places, under these names. Empty rows and repeated headers are skipped.

    Cells lose the blanks around them, and their line ends become "\\n", unless `verbatim` is set.
    """
    table = TextTable({}, [], header.separator)
    for name in wanted.values():
        if name in table.columns:
            raise UnreadableFileError(f"line {header.line}: two columns are named `{name[:60]}`; rename one")
        table.columns[name] = []
    # Most cells repeat another, so each text is kept once.
    distinct: dict[str, str] = {}
    text_bytes = 0
    columns = list(zip(wanted, table.columns.values(), strict=True))
    for line, cells in _body(content, header, verbatim):
        table.lines.append(line)
        for place, column in columns:
            cell = distinct.get(cells[place])
            if cell is None:
                cell = cells[place]
                distinct[cell] = cell
                text_bytes += sys.getsizeof(cell) + _BYTES_PER_DICT_ENTRY
            column.append(cell)
        if text_bytes > MAX_TEXT_BYTES:
            raise UnreadableFileError(f"its cells pass the limit of {MAX_TEXT_BYTES >> 20} MiB; split the file")
    return table


def require_few_cells(count: int) -> None:
    if count > MAX_CELLS:
        raise UnreadableFileError(f"more than the limit of {MAX_CELLS:,} cells; split the file")


def _first_lines(content: bytes) -> Iterator[str]:
    start = content[:_HEADER_BYTES].decode(json.detect_encoding(content), "replace")
    return islice(io.StringIO(start, newline=None), HEADER_WITHIN)


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def _names(cells: list[str]) -> list[str]:
    """The cells of a header, without blanks, a comment's `#` or a byte order mark."""
    return [cell.strip().lstrip("#\ufeff ") for cell in cells]


def _body(content: bytes, header: TableHeader, verbatim: bool) -> Iterator[tuple[int, list[str]]]:
    """The rows below the header, each with its first line and at least a cell for each name."""
    names = [name.lower() for name in header.names]
    width = max(place for place, name in enumerate(names) if name) + 1
    last_name = names[width - 1]
    for count, (line, cells) in enumerate(_rows(content, header, verbatim), 1):
        require_few_cells(count * width)
        if any(cells[width:]):
            raise UnreadableFileError(
                f"line {line}: {header.separator.join(cells)[:60]!r} has more cells than the header; "
                f"put quotes around a cell that contains {header.separator!r}"
            )
        cells += [""] * (width - len(cells))
        # Files that were joined repeat their header. One cell rules that out for nearly every row.
        may_be_header = cells[width - 1].lower() == last_name
        if not may_be_header or [name.lower() for name in _names(cells[:width])] != names[:width]:
            yield line, cells


def _rows(content: bytes, header: TableHeader, verbatim: bool) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not empty, each with its first line."""
    # Decoded a part at a time: the whole text could take four bytes a character.
    text = io.TextIOWrapper(io.BytesIO(content), json.detect_encoding(content), newline="" if verbatim else None)
    line = header.line + 1
    row_length = 0

    def lines() -> Iterator[str]:
        nonlocal row_length
        while part := text.readline(MAX_ROW_LENGTH + 1):
            row_length += len(part)
            if row_length > MAX_ROW_LENGTH:
                cause = f"the row is over the limit of {MAX_ROW_LENGTH:,} characters"
                raise UnreadableFileError(f"line {line}: {cause}; shorten it, or check its quotes")
            yield part

    # Strict, so that a quote that never closes cannot swallow the rest of the file.
    reader = csv.reader(lines(), delimiter=header.separator, skipinitialspace=not verbatim, strict=True)
    try:
        for _ in range(header.line):
            text.readline(_HEADER_BYTES)
        for row in reader:
            if reader.line_num > MAX_ROWS:
                raise UnreadableFileError(f"more than the limit of {MAX_ROWS:,} rows; split the file")
            if any(cells := row if verbatim else [cell.strip() for cell in row]):
                yield line, cells
            line = header.line + reader.line_num + 1
            row_length = 0
    except csv.Error as error:
        raise UnreadableFileError(f"line {line}: {error}; check its quotes") from None
    except UnicodeDecodeError as error:
        # The decoder was given the bytes that end at the stream's position.
        line = content.count(b"\n", 0, text.buffer.tell() - len(error.object) + error.start) + 1
        raise UnreadableFileError(f"line {line}: not {error.encoding.upper()} text; save it as CSV in UTF-8") from None
