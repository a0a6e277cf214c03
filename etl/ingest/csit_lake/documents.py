"""CSIT's flat rows as the JSON they were made from, for the reader of raw files to give them their meaning."""

from typing import Any

import pyarrow as pa

from benchlake.etl.formats import csit, fields
from benchlake.etl.formats.csit_model import MODEL_VERSION
from benchlake.etl.formats.csit_results import RESULT_TYPES
from benchlake.etl.formats.fields import Document
from benchlake.etl.ingest.csit_lake.columns import PATHS, RESULT_COLUMNS, is_latency
from benchlake.etl.ingest.csit_lake.layout import CsitFile
from benchlake.models.errors import UnreadableFileError
from benchlake.models.records import Origin, Result, RunSpan

NO_NUMBERS = "CSIT's lake has none of this result's numbers; ingest its raw file, if that is still there"
_TYPE_OF_FIELD = {column.path[1]: name for name, columns in RESULT_COLUMNS.items() for column in columns.values()}
_QUANTITIES = {quantity.path for quantities in RESULT_TYPES.values() for quantity in quantities}


def documents_of(rows: pa.RecordBatch) -> list[Document]:
    """The JSON document of each row. A null, or the NaN that pandas puts in its place, is a field that it lacked."""
    documents: list[Document] = [{} for _ in range(len(rows))]
    for name, (*parents, key) in PATHS.items():
        if name not in rows.schema.names or (column := rows[name]).null_count == len(rows):
            continue
        if not _is_json(column.type):
            raise UnreadableFileError(f"its column {name} has the type {column.type}, which CSIT does not write")
        for node, value in zip(documents, column.to_pylist(), strict=True):
            if value is not None and value == value:  # only NaN differs from itself
                for parent in parents:
                    node = node.setdefault(parent, {})
                node[key] = value
    return documents


def _is_json(kind: pa.DataType) -> bool:
    """True if JSON can hold values of this type."""
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_dictionary(kind):
        return _is_json(kind.value_type)
    texts = (pa.string(), pa.large_string(), pa.string_view())
    return kind in (*texts, pa.null(), pa.bool_(), pa.float32(), pa.float64()) or bool(pa.types.is_integer(kind))


def read_span(document: Document) -> RunSpan:
    """The run's start and duration, from a row of statistics."""
    return RunSpan(fields.essential_time(document, "start_time"), fields.optional_seconds(document, "duration", []))


def read_result(document: Document, file: CsitFile, testbed: str) -> Result:
    """Fill in what CSIT's ETL dropped from a document, and read it as a raw file would be."""
    fields.essential(document, "test_id", str)
    document.setdefault("version", MODEL_VERSION)
    document["test_type"] = file.test_type
    if telemetry := document.get("telemetry"):
        document["telemetry"] = [entry for entry in telemetry if entry] if type(telemetry) is list else telemetry
    numbers = document.setdefault("result", {})
    stated = numbers.pop("type", None)
    found = next((_TYPE_OF_FIELD[name] for name, node in numbers.items() if _has_number(node)), None)
    _supply_units(numbers, (), _rate_unit(numbers))
    # The ETL keeps only the columns of the schema that it used, which for coverage of host stacks is the wrong one.
    is_lost = found is None and stated != "unknown" and file.test_type != "device"
    numbers["type"] = "unknown" if found is None else stated or found
    (result,) = csit.read(document, Origin(file.key, testbed))
    assert isinstance(result, Result)
    if is_lost and result.passed:
        result.damage.append(NO_NUMBERS)
    return result


def _has_number(node: Any) -> bool:
    return any(map(_has_number, node.values())) if type(node) is dict else type(node) in (int, float)


def _rate_unit(numbers: Document) -> Any:
    return numbers.get("pdr", {}).get("lower", {}).get("rate", {}).get("unit")


def _supply_units(node: Document, path: tuple[str, ...], rate_unit: Any) -> None:
    """Add the units that a file has no column for: those that the model fixes, and that NDR shares with PDR."""
    if path not in _QUANTITIES:
        for name, child in node.items():
            _supply_units(child, (*path, name), rate_unit)
    elif "unit" not in node:
        unit = "us" if is_latency(path) else {"bandwidth": "bps", "rate": rate_unit}.get(path[-1])
        if unit:
            node["unit"] = unit
