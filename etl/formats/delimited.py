"""Tables of delimited text, as programs, spreadsheets and people save them."""

import csv
import io
import json
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from models.errors import UnreadableFileError

MAX_ROWS = 1_000_000
HEADER_WITHIN = 50
SEPARATORS = ",;\t|"
NO_VALUE = frozenset({"", "-", "na", "n/a", "#n/a", "#div/0!", "#num!", "null", "none", "nan", "inf", "infinity"})

_HEADER_BYTES = 2**16
_MARKS = {".": "point", ",": "comma"}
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


@dataclass(frozen=True)
class Table:
    columns: dict[str, list[str]]
    """Cells without the blanks around them, by the column's name in lower case."""
    lines: list[int]
    """Where each row begins in the file, from 1."""
    separator: str

    def texts(self, name: str) -> list[str]:
        """A column that every row must fill."""
        if "" in (cells := self.columns[name]):
            raise UnreadableFileError(f"line {self.lines[cells.index('')]}: `{name}` is empty; fill it in every row")
        return cells

    def numbers(self, name: str) -> list[float]:
        """NaN stands for a cell that is empty or not finite. The whole column has one decimal mark."""
        cells = [cell.replace("\N{MINUS SIGN}", "-") for cell in self.columns[name]]
        filled = {row: cell for row, cell in enumerate(cells) if cell.lower().lstrip("+-") not in NO_VALUE}
        mark, numbers = self._decimal_mark(name, filled), [math.nan] * len(cells)
        for row, cell in filled.items():
            numbers[row] = float(cell.translate(_PLAIN[mark]))
            if math.isinf(numbers[row]):
                raise self.fault(name, row, "is beyond the largest number, about 1.8e308")
        return numbers

    def _decimal_mark(self, name: str, cells: dict[int, str]) -> str:
        misfit = {
            mark: next((row for row, cell in cells.items() if not number.fullmatch(cell)), None)
            for mark, number in _NUMBER.items()
        }
        misfits = {mark: row for mark, row in misfit.items() if row is not None}
        if len(misfits) == len(_MARKS):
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
        return UnreadableFileError(f"line {self.lines[row]}: {name} {self.columns[name][row][:40]!r} {cause}")


def has_header(content: bytes, required: Sequence[str]) -> bool:
    start = content[:_HEADER_BYTES].decode(json.detect_encoding(content), "replace")
    try:
        _header(io.StringIO(start, newline=None), required)
    except (UnreadableFileError, csv.Error):
        return False
    return True


def read_table(content: bytes, required: Sequence[str], optional: Sequence[str] = ()) -> Table:
    """These columns, below the first line that names the required ones. Empty rows and repeated headers are skipped."""
    lines = io.StringIO(decode_text(content), newline=None)
    separator, header_line, header = _header(lines, required)
    places = {name: header.index(name) for name in (*required, *optional) if name in header}
    for name in places:
        if header.count(name) > 1:
            raise UnreadableFileError(f"line {header_line}: two columns are named `{name}`; rename one")
    table = Table({name: [] for name in places}, [], separator)
    width, first = max(place for place, name in enumerate(header) if name) + 1, required[0]
    for line, cells in _rows(lines, separator, header_line):
        if any(cells[width:]):
            raise UnreadableFileError(
                f"line {line}: {separator.join(cells)[:60]!r} has more cells than the header; "
                f"put quotes around a cell that contains {separator!r}"
            )
        cells += [""] * (width - len(cells))
        if cells[places[first]].lower().endswith(first) and _names(cells[:width]) == header[:width]:
            continue
        table.lines.append(line)
        for name, place in places.items():
            table.columns[name].append(cells[place])
    return table


def decode_text(content: bytes) -> str:
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UnreadableFileError(f"line {line}: not {error.encoding.upper()} text; save it as CSV in UTF-8") from None


def _names(cells: list[str]) -> list[str]:
    return [cell.strip().lstrip("#\ufeff ").lower() for cell in cells]


def _header(lines: Iterator[str], required: Sequence[str]) -> tuple[str, int, list[str]]:
    first = ""
    for number, line in enumerate(islice(lines, HEADER_WITHIN), 1):
        first = first or line.strip()
        for separator in SEPARATORS:
            names = _names(
                next(csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True))
            )
            if set(required) <= set(names):
                return separator, number, names
    found = f"it begins with {first[:60]!r}" if first else "it is empty"
    raise UnreadableFileError(
        f"none of the first {HEADER_WITHIN} lines is a header with the columns {','.join(required)}; {found}"
    )


def _rows(lines: Iterator[str], separator: str, skipped: int) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not empty, each with its first line."""
    # Strict, so that a quote that never closes cannot swallow the rest of the file.
    reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True), skipped + 1
    try:
        for row in reader:
            if reader.line_num > MAX_ROWS:
                raise UnreadableFileError(f"more than the limit of {MAX_ROWS:,} rows; split the file")
            if any(cells := [cell.strip() for cell in row]):
                yield line, cells
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        raise UnreadableFileError(f"line {line}: {error}; check its quotes") from None
