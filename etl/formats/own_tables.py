"""The tables that benchlake itself writes. An export holds results, and the others only speak of them."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from benchlake.etl.formats.columns import InputColumn, TextColumn
from benchlake.etl.formats.plain_columns import read_entries
from benchlake.etl.formats.plain_entries import PlainEntry

# The job's name and the test's id give these again.
DERIVED = frozenset({"kind", "test_type", "dut", "area", "nic", "driver", "frame_size", "cores", "test", "scale"})
# An export's columns whose names mean something else in other files, and their keys in the plain format.
_RENAMED = {"side": "tree_side", "repeat": "tree_repeat", "suite": "exported_suite", "parameters": "name_params"}
# Columns that together mark a table as an export.
_EXPORT = {"test_id", "value", "test", "test_type", "dut", "frame_size"}
# Columns that only one of the other tables has together.
_REPORTS = (
    {"test_id", "metric", "node_name"},  # telemetry
    {"test_id", "change_percent"},  # changes, compare
    {"last_good", "first_bad", "change_percent"},  # alerts
    {"test_id", "since_build", "streak"},  # failures
    {"test_id", "status", "side", "metrics"},  # compare --unpaired
    {"test_id", "trend", "normalised"},  # a chart's values, which may be scaled
)
_CALIBRATION = {"job", "build", "testbed", "hosts", "environment", "metric", "unit", "better", "start_time", "value"}
# Our CSV has an apostrophe before a text that a spreadsheet would take for a formula.
_GUARDED = re.compile(r"'+[=+\-@\t\r]")


def is_export(names: Collection[str]) -> bool:
    """Whether these are the columns that `benchlake export` writes."""
    return _EXPORT.issubset(names) and not is_report(names)


def is_report(names: Collection[str]) -> bool:
    """Whether these are the columns of one of our other tables, which must not be loaded as results."""
    return set(names) == _CALIBRATION or any(report.issubset(names) for report in _REPORTS)


def export_entries(columns: Sequence[InputColumn], count: int) -> list[PlainEntry]:
    """The entries of an export, with every text exactly as the lake had it."""
    entries = read_entries([_restored(column) for column in columns if column.name not in DERIVED], count)
    for entry in entries:
        entry.is_exported = True
        if entry.metric is None and entry.value is None:
            entry.samples = []
    return entries


def _restored(column: InputColumn) -> InputColumn:
    """An export's column under its key in the plain format, with its cells as the lake had them."""
    name = _RENAMED.get(column.name, column.name)
    cells = column.cells
    if column.is_text:
        cells = [cell[1:] if cell and cell[0] == "'" and _GUARDED.match(cell) else cell for cell in cells]
    if name == "hosts":
        texts = InputColumn(name, InputColumn(name, cells, column.place).typed(str), column.place)
        return replace(texts, cells=texts.split(lambda cell: cell.split(",") if cell else []))
    # Even a JSON export has the parameters as one text, which only a column of text can take apart.
    if name == "name_params" and all(isinstance(cell, str) for cell in column.filled()):
        return TextColumn(name, cells, column.place, lines=[], separator=",")
    # As JSON's values, these escape the guesses that suit a spreadsheet, such as that the build 1.0 is the build 1.
    if name == "build":
        return InputColumn(name, cells, column.place)
    return replace(column, name=name, cells=cells)
