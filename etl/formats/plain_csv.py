"""The plain format as a table: a row for each entry, a column for each key."""

import math
import re
from collections.abc import Callable, Sequence
from itertools import compress

from etl.formats import plain
from etl.formats.dates import read_times
from etl.formats.delimited import Table, has_header, read_table
from models.records import Origin, Record

_HEADERS = (("test", "value"), ("test", "samples"))

_BETWEEN_WORDS = re.compile(r"[\s,;|]+")
_BETWEEN_SAMPLES = re.compile(r"[ \n;|]+|,\s+")
_BETWEEN_PAIRS = re.compile(r"(?<![\s,;|])[\s,;|]++(?=[\w.-]++=)")
_WHOLE_NUMBER = re.compile(r"[0-9]+[.,]0")
_PASSED = {
    **dict.fromkeys(("", "true", "yes", "y", "1", "pass", "passed", "ok", "wahr", "vrai"), True),
    **dict.fromkeys(("false", "no", "n", "0", "fail", "failed", "falsch", "faux"), False),
}


def recognises(content: bytes) -> bool:
    return any(has_header(content, required) for required in _HEADERS)


def read(content: bytes, origin: Origin) -> list[Record]:
    required = next(required for required in _HEADERS if has_header(content, required))
    table = read_table(content, required, [name for name in plain.Entry.__struct_fields__ if name != "telemetry"])
    entries = [plain.Entry(test) for test in table.texts("test")]
    for name in table.columns:
        for entry, value in zip(entries, _COLUMNS.get(name, _texts)(table, name), strict=True):
            setattr(entry, name, value)
    # A row with nothing but a name is a heading or a footnote.
    filled = map(any, zip(*(cells for name, cells in table.columns.items() if name != "test"), strict=True))
    entries = list(compress(entries, filled))
    return plain.results_of(plain.File(plain.VERSION, entries), origin)


def _texts(table: Table, name: str) -> list[str | None]:
    return [cell.replace("\N{NO-BREAK SPACE}", " ") or None for cell in table.columns[name]]


def _builds(table: Table, name: str) -> list[str | None]:
    """pandas writes a column of whole numbers with gaps as 12.0."""
    cells = table.columns[name]
    if all(_WHOLE_NUMBER.fullmatch(cell) for cell in cells if cell):
        return [cell[:-2] or None for cell in cells]
    return _texts(table, name)


def _numbers(table: Table, name: str) -> list[float | None]:
    return [None if math.isnan(number) else number for number in table.numbers(name)]


def _words(table: Table, name: str) -> list[list[str] | None]:
    return [[word for word in _BETWEEN_WORDS.split(cell) if word] or None for cell in table.columns[name]]


def _samples(table: Table, name: str) -> list[list[float | None] | None]:
    cells = [_split_samples(cell) for cell in table.columns[name]]
    with_comma = [row for row, cell in enumerate(cells) if any("," in each for each in cell)]
    if with_comma and all(len(cells[row]) == 1 for row in with_comma):
        cause = "is ambiguous: a comma may part samples or be within one; put spaces between samples"
        raise table.fault(name, with_comma[0], f"{cause}, and a lone number in `value`")
    lines = [line for line, cell in zip(table.lines, cells, strict=True) for _ in cell]
    numbers = iter(_numbers(Table({name: [each for cell in cells for each in cell]}, lines, table.separator), name))
    return [[next(numbers) for _ in cell] or None for cell in cells]


def _split_samples(cell: str) -> list[str]:
    pieces = [each for each in _BETWEEN_SAMPLES.split(cell.strip("[]")) if each]
    is_compact_json = cell.startswith("[") and len(pieces) == 1
    return pieces[0].split(",") if is_compact_json else pieces


def _pairs(table: Table, name: str) -> list[dict[str, str] | None]:
    found = []
    for row, cell in enumerate(table.columns[name]):
        pairs = [pair.partition("=") for pair in _BETWEEN_PAIRS.split(cell) if pair]
        if not all(key and sign for key, sign, _ in pairs):
            raise table.fault(name, row, "is not a list of pairs; write it as size=8 threads=2")
        found.append({key.strip(): value.strip() for key, _, value in pairs} or None)
    return found


def _passed(table: Table, name: str) -> list[bool]:
    cells = [cell.lower() for cell in table.columns[name]]
    if (row := next((row for row, cell in enumerate(cells) if cell not in _PASSED), None)) is not None:
        raise table.fault(name, row, "is neither true nor false; write one of them")
    return [_PASSED[cell] for cell in cells]


_COLUMNS: dict[str, Callable[[Table, str], Sequence[object]]] = {
    "build": _builds,
    "value": _numbers,
    "duration": _numbers,
    "samples": _samples,
    "time": read_times,
    "hosts": _words,
    "tags": _words,
    "params": _pairs,
    "environment": _pairs,
    "passed": _passed,
}
