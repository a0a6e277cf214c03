"""The plain format as a table: a row for each entry, a column for each key."""

from dataclasses import replace
from itertools import compress

from benchlake.etl.formats import own_tables
from benchlake.etl.formats.columns import TextColumn, columns_of_table, require_few_columns
from benchlake.etl.formats.delimited import TableHeader, possible_headers, read_columns
from benchlake.etl.formats.plain_columns import group_by_key, list_names, read_entries
from benchlake.etl.formats.plain_entries import VERSION, PlainDocument, PlainEntry
from benchlake.etl.formats.plain_headers import holds_results, is_complete, is_header_of_numbers
from benchlake.etl.formats.plain_results import results_of
from benchlake.models.errors import UnreadableFileError
from benchlake.models.records import Origin, Record

# What pandas calls the column of its row numbers, once it has read it back.
_ROW_NUMBERS = "Unnamed: 0"
# A frame that was filtered has gaps in its row numbers, but seldom such wide ones as sizes or counts have.
_WIDEST_MEAN_GAP = 4
# A longer number is more likely a time or an id.
_MAX_ROW_NUMBER_DIGITS = 9


def recognises(content: bytes) -> bool:
    return _header(content) is not None


def read(content: bytes, origin: Origin) -> list[Record]:
    header = _header(content)
    assert header is not None
    return results_of(PlainDocument(VERSION, _entries(content, header)), origin)


def _header(content: bytes) -> TableHeader | None:
    """The first line that names a test and a value. Failing that, the first that heads a table of results."""
    lines = list(possible_headers(content))
    if any(own_tables.is_report(line.names) for line in lines):
        return None
    for line in lines:
        if is_complete(line.names) and holds_results(line.names):
            return line
    for line in lines:
        below = [each.names for each in lines if each.line > line.line and each.separator == line.separator]
        if is_header_of_numbers(line.names, below):
            return line
    return None


def _entries(content: bytes, header: TableHeader) -> list[PlainEntry]:
    """The entries of the rows below the header."""
    width = max(place for place, name in enumerate(header.names) if name) + 1
    require_few_columns(header.names[:width])
    wanted = {place: name or f"column {place + 1}" for place, name in enumerate(header.names[:width])}
    if own_tables.is_export(header.names):
        wanted = {place: name for place, name in wanted.items() if name not in own_tables.DERIVED}
        columns = _columns(content, header, wanted, verbatim=True)
        return own_tables.export_entries(columns, len(columns[0].cells))
    columns = [_with_plain_spaces(column) for column in _columns(content, header, wanted, verbatim=False)]
    by_key = group_by_key(columns)
    if by_key.keys().isdisjoint(("value", "samples")):
        raise UnreadableFileError(f"it has no `value` among {list_names(columns)}; name the measured column so")
    # A row with nothing but a name is a heading or a footnote.
    others = [column.cells for key, own in by_key.items() if key != "test" for column in own]
    is_result = list(map(any, zip(*others, strict=True)))
    if not all(is_result):
        # All the columns share this list.
        columns[0].lines[:] = compress(columns[0].lines, is_result)
        columns = [replace(column, cells=list(compress(column.cells, is_result))) for column in columns]
    return read_entries(columns, len(columns[0].cells))


def _columns(content: bytes, header: TableHeader, wanted: dict[int, str], *, verbatim: bool) -> list[TextColumn]:
    """The wanted columns, without pandas' row numbers. Any other column without a name refuses the file."""
    columns = []
    table = read_columns(content, header, wanted, verbatim=verbatim)
    for place, column in zip(wanted, columns_of_table(table), strict=True):
        if header.names[place] not in ("", _ROW_NUMBERS):
            columns.append(column)
        elif not _are_row_numbers(place, list(column.filled())):
            raise UnreadableFileError(f"line {header.line}: column {place + 1} has no name; give it one")
    return columns


def _are_row_numbers(place: int, cells: list[str]) -> bool:
    """Whether a column without a name is empty, or is the first and counts the rows."""
    if not cells:
        return True
    if place != 0 or not all(
        cell.isascii() and cell.isdigit() and len(cell) <= _MAX_ROW_NUMBER_DIGITS for cell in cells
    ):
        return False
    numbers = list(map(int, cells))
    return max(numbers) - min(numbers) < _WIDEST_MEAN_GAP * len(cells)


def _with_plain_spaces(column: TextColumn) -> TextColumn:
    """The column with its no-break spaces as ordinary ones, so that names that look equal are equal."""
    spaced = {
        cell: cell.replace("\N{NO-BREAK SPACE}", " ") for cell in set(column.filled()) if "\N{NO-BREAK SPACE}" in cell
    }
    return replace(column, cells=[spaced.get(cell, cell) for cell in column.cells]) if spaced else column
