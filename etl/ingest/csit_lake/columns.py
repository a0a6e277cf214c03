"""CSIT's columns, and the place of each in a result's JSON. They follow from the result types of `formats`."""

from typing import NamedTuple

import pyarrow as pa

from benchlake.etl.formats.csit_results import RESULT_TYPES, Quantity
from benchlake.etl.ingest.csit_lake.layout import STATS, TRENDING

JsonPath = tuple[str, ...]

_TEXTS = pa.list_(pa.string())
_TIME = pa.timestamp("us")
_RUN_COLUMNS = {"job": pa.string(), "build": pa.string(), "start_time": _TIME, "duration": pa.float64()}
_RUN_COLUMNS["version"] = pa.string()
_TEST_COLUMNS = {
    **_RUN_COLUMNS,
    **dict.fromkeys(("dut_type", "dut_version", "tg_type", "tg_version", "message", "result_type"), pa.string()),
    **dict.fromkeys(("test_id", "test_name_long", "test_name_short"), pa.string()),
    **dict.fromkeys(("hosts", "tags", "telemetry"), _TEXTS),
    "passed": pa.bool_(),
}


class CsitColumn(NamedTuple):
    """A column's place in a result's JSON, and its type."""

    path: JsonPath
    kind: pa.DataType


def is_latency(path: JsonPath) -> bool:
    return path[0].startswith("latency_")


def _columns_of(quantity: Quantity) -> dict[str, CsitColumn]:
    """The columns of one measured quantity, by name."""
    kinds = dict.fromkeys(quantity.metrics, pa.float64()) | {"unit": pa.string()}
    if is_latency(quantity.path):
        kinds |= dict.fromkeys(quantity.metrics, pa.int64()) | {"hdrh": pa.string()}
    elif "avg" in kinds:
        kinds |= {"stdev": pa.float64(), "values": pa.list_(pa.float64())}
    paths = {key: ("result", *quantity.path, key) for key in kinds}
    return {"_".join(path): CsitColumn(path, kinds[key]) for key, path in paths.items()}


RESULT_COLUMNS = {
    result_type: {name: column for quantity in quantities for name, column in _columns_of(quantity).items()}
    for result_type, quantities in RESULT_TYPES.items()
}
# CSIT's ETL asks for `packets` where the JSON says `packet`.
RESULT_COLUMNS["reconf"] |= {
    "result_loss_packets_value": CsitColumn(("result", "loss", "packet", "value"), pa.int64()),
    "result_loss_packets_unit": CsitColumn(("result", "loss", "packet", "unit"), pa.string()),
}

# The place in the JSON of every column that is read or written.
PATHS: dict[str, JsonPath] = {
    **{name: (name,) for name in _TEST_COLUMNS if name not in ("job", "build")},
    "result_type": ("result", "type"),
    **{name: column.path for columns in RESULT_COLUMNS.values() for name, column in columns.items()},
}


def schema_of(dataset: str, test_type: str, result_types: set[str]) -> pa.Schema:
    """The schema of an exported file.

    It has every column that CSIT's dashboard may ask for, as that drops a whole dataset for lack of one.
    """
    if dataset == STATS:
        return pa.schema(_RUN_COLUMNS)
    kinds = dict(_TEST_COLUMNS)
    for result_type in sorted({test_type, *result_types} & RESULT_COLUMNS.keys()):
        kinds |= {name: column.kind for name, column in RESULT_COLUMNS[result_type].items()}
    if dataset == TRENDING:
        kinds |= {name: pa.float64() for name, kind in kinds.items() if kind == pa.int64()}
    if test_type == "hoststack":  # the dashboard asks for this type, to which text cannot be cast
        kinds["telemetry"] = pa.list_(pa.null())
    return pa.schema(kinds)
