"""benchlake's own JSON: any benchmark's results, from one run to a whole history."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from benchlake.etl.formats import expansion, own_tables, plain_outcomes
from benchlake.etl.formats.building import with_parameters
from benchlake.etl.formats.columns import InputColumn, columns_of_rows, quoted, require_few_columns
from benchlake.etl.formats.delimited import require_few_cells
from benchlake.etl.formats.plain_columns import filled_entries, group_by_key, read_entries
from benchlake.etl.formats.plain_entries import VERSION, PlainDocument, PlainEntry, SharedFields
from benchlake.etl.formats.plain_headers import holds_results, is_complete
from benchlake.etl.formats.plain_names import DETAIL, FACT, PARAMETER, is_prefixed, key_of
from benchlake.etl.formats.plain_results import parts_of, result_of, results_of
from benchlake.etl.formats.shapes import as_json, convert_to, read_time
from benchlake.models.errors import UnreadableFileError
from benchlake.models.records import Origin, Record, Result

JsonRow = Mapping[str, Any]

_SHARED = (*SharedFields.__struct_fields__, FACT)
# At the top, these describe the file and not each result.
_OF_THE_FILE = (DETAIL, "details", "duration")
# These cannot be shared, so they are refused at the top.
_OF_ONE_RESULT = ("value", "samples", "stdev", "telemetry")
# An estimate of memory, for the limit in `expansion`.
_BYTES_PER_COPIED_ROW = 512
# Keys that say the same thing in different ways, so that a row's own `status` overrides a default `passed`.
_GROUPS = dict.fromkeys(plain_outcomes.KEYS, "passed") | dict.fromkeys(
    ("higher_is_better", "lower_is_better"), "better"
)


def recognises(document: object) -> bool:
    """Whether the document has the key `benchlake`, or is rows of results without it, such as an export."""
    if isinstance(document, dict) and "benchlake" in document:
        return True
    rows = document.get("results") if isinstance(document, dict) else document
    first = rows[0] if isinstance(rows, list) and rows else None
    if not isinstance(first, dict) or own_tables.is_report(first):
        return False
    return is_complete(first) and holds_results(first)


def read(document: dict[str, Any] | list[Any], origin: Origin) -> list[Record]:
    top = {"results": document} if isinstance(document, list) else dict(document)
    if (version := top.pop("benchlake", VERSION)) != VERSION:
        raise UnreadableFileError(f"version {version!r:.20} of the plain format is not known; this one reads {VERSION}")
    rows = top.pop("results", None)
    if not isinstance(rows, list) or not all(type(row) is dict for row in rows):
        raise UnreadableFileError("`results` should be a list with an object for each result")
    return results_of(_build_document(top, rows), origin)


def read_source(document: object, origin: Origin) -> Result:
    """The result that a lake stored this source for. Its entries stay together, even if they would now be refused."""
    file = convert_to(document, PlainDocument)
    if not file.results:
        raise UnreadableFileError("it holds no results")
    start = min(read_time(file.time if entry.time is None else entry.time, origin.time) for entry in file.results)
    first = file.results[0]
    test_id = with_parameters(first.test, first.params or {})
    return result_of(test_id, parts_of(first), start, file.results, file, origin)


def with_defaults(rows: Sequence[JsonRow], defaults: JsonRow) -> list[JsonRow]:
    """Each row with those of the defaults that it does not have under any name."""

    @lru_cache(maxsize=64)
    def lacking(names: tuple[str, ...]) -> dict[str, Any]:
        own = set(map(_meaning, names))
        return {name: value for name, value in defaults.items() if _meaning(name) not in own}

    return [{**row, **lacking(tuple(name for name in row if row[name] is not None))} for row in rows]


def _meaning(name: str) -> str:
    """A text that is equal for two names of one thing, such as `sha` and `commit`."""
    key = key_of(name)
    return name.lower() if key in (PARAMETER, FACT, DETAIL) else _GROUPS.get(key, key)


def _build_document(top: JsonRow, rows: list[JsonRow]) -> PlainDocument:
    """The document in the format's own spelling, from the keys at its top and its rows.

    A key at the top describes the run, or else is a default for every row.
    """
    shared = {}
    defaults: dict[str, Any] = {}
    for key, columns in _top_by_key(top).items():
        for name in (column.name for column in columns):
            if key in _OF_ONE_RESULT or (key == PARAMETER and not is_prefixed(name)):
                cure = "move it into each result, or into `params`, `environment` or `details`"
                raise UnreadableFileError(f"{quoted(name)} is not a key for the top of the file; {cure}")
            if key == "test" and rows and all("test" in map(key_of, row) for row in rows):
                cure = "call it `job` or `title`"
                raise UnreadableFileError(f"{quoted(name)} at the top names no test, as each has its own name; {cure}")
        if key in (*_SHARED, "params"):
            shared[key] = columns
        elif key not in _OF_THE_FILE:
            defaults |= {column.name: column.cells[0] for column in columns}
    (facts,) = filled_entries(shared, 1)
    if defaults:
        require_few_cells(len(rows) * len(defaults))
        require_few_columns({name for row in rows for name in row})
        expansion.count(len(rows) * (_BYTES_PER_COPIED_ROW + len(as_json(defaults))))
        rows = with_defaults(rows, defaults)
    entries = _read_rows(rows)
    if facts.params:
        require_few_columns(facts.params)
        # Each result has them in its name and in its source.
        expansion.count(len(entries) * (_BYTES_PER_COPIED_ROW + len(as_json(facts.params))))
        for entry in entries:
            entry.params = facts.params | (entry.params or {})
    return PlainDocument(VERSION, entries, **{name: getattr(facts, name) for name in SharedFields.__struct_fields__})


def _top_by_key(top: JsonRow) -> dict[str, list[InputColumn]]:
    """The keys at the top by their meaning. No parameter stands there, so `profile` is a path however it looks."""
    columns = columns_of_rows([top], lambda _: "the top")
    profiles = [column for column in columns if key_of(column.name) == "profile"]
    by_key = group_by_key([column for column in columns if column not in profiles])
    return by_key | {"profile": profiles} if profiles else by_key


def _read_rows(rows: list[JsonRow]) -> list[PlainEntry]:
    columns = columns_of_rows(rows, "results[{}]".format)
    is_export = own_tables.is_export([column.name for column in columns])
    return (own_tables.export_entries if is_export else read_entries)(columns, len(rows))
