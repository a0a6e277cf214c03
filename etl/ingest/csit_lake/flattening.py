"""The lake's results as CSIT's rows: the stored JSON, with its histograms and telemetry put back."""

import base64
import json
import math
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any

import polars as pl
import pyarrow as pa
from isal import isal_zlib

from benchlake.etl.formats.csit_results import LATENCIES
from benchlake.etl.formats.fields import as_float, clean
from benchlake.etl.ingest.csit_lake.columns import PATHS, JsonPath
from benchlake.etl.lake import parquet
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import RunId, run_key
from benchlake.models.csit.telemetry_labels import LABELS
from benchlake.models.errors import MissingObjectError

CsitRow = dict[str, Any]
"""Values by CSIT's name for their column. Which columns there are depends on the type of test."""
# Past this, a double no longer holds every whole number.
_MAX_EXACT_INTEGER = 2**53
_HISTOGRAM_COLUMNS = {name: "_".join(("result", *path, "hdrh")) for path, name in LATENCIES.items()}
# These come from the lake's columns and not from the stored JSON, because the reader has already checked them.
_FROM_THE_LAKE = (
    *("test_id", "start_time", "duration", "passed", "message", "hosts", "tags"),
    *("dut_version", "tg_type", "tg_version"),
)


def result_rows(lake: LakeStore, run: RunId, identifiers: Collection[str]) -> list[CsitRow]:
    """CSIT's row for each of a run's results with these ids."""
    results = lake.read_run(run, ["result_id", "source", "histograms", "telemetry_samples", *_FROM_THE_LAKE]).results
    results = results.filter(pl.col("result_id").is_in(list(identifiers)))
    rows = {}
    for stored in results.iter_rows(named=True):
        document = json.loads(stored["source"])
        row = {name: _value_at(document, path) for name, path in PATHS.items()}
        rows[stored["result_id"]] = row | {name: stored[name] for name in _FROM_THE_LAKE} | run._asdict()
    if results["histograms"].sum():
        for identifier, name, text in lake.read_rows("histograms", run, None, ["result_id", "name", "hdrh"]).rows():
            if identifier in rows:
                rows[identifier][_HISTOGRAM_COLUMNS[name]] = text
    telemetry = dict(_telemetry(lake, run)) if results["telemetry_samples"].sum() else {}
    return [row | {"telemetry": telemetry.get(identifier, [])} for identifier, row in rows.items()]


def stats_row(lake: LakeStore, run: RunId) -> CsitRow:
    """CSIT's row of statistics for a run: its start and duration."""
    stored = lake.read_run(run, ["source"])
    start, duration = stored.manifest.span()
    version = stored.results["source"].head(1).str.json_path_match("$.version").first()
    return run._asdict() | {"start_time": start, "duration": duration, "version": version}


def as_table(rows: Sequence[CsitRow], schema: pa.Schema) -> pa.Table:
    columns = [
        pa.array([_as_column_value(row.get(each.name), each.type) for row in rows], each.type) for each in schema
    ]
    return pa.Table.from_arrays(columns, schema=schema)


def _value_at(node: Any, path: JsonPath) -> Any:
    for key in path:
        if type(node) is not dict:
            return None
        node = node.get(key)
    return node


def _as_column_value(value: Any, kind: pa.DataType) -> Any:
    """A JSON value as a column of this type holds it, or None if it does not fit."""
    if value is None or pa.types.is_null(kind):
        return None
    if pa.types.is_floating(kind):
        return as_float(value)
    if pa.types.is_integer(kind):
        number = as_float(value)
        return round(number) if number is not None and math.fabs(number) < _MAX_EXACT_INTEGER else None
    if pa.types.is_string(kind):
        return clean(value) if type(value) is str else None
    if pa.types.is_list(kind):
        items = (_as_column_value(item, kind.value_type) for item in value) if type(value) is list else None
        return None if items is None else [item for item in items if item is not None]
    return value


def _telemetry(lake: LakeStore, run: RunId) -> Iterator[tuple[str, list[str]]]:
    """Each result's samples as one compressed block. No result lies in two row groups."""
    key = run_key("telemetry", run)
    with suppress(MissingObjectError), lake.storage.open(key) as file, parquet.decoding(lake.storage.url_of(key)):
        for samples in parquet.read_groups(file):
            texts = samples.select("result_id", line=_line(samples)).group_by("result_id").agg(pl.col("line"))
            for identifier, text in texts.with_columns(pl.col("line").list.join("\n")).iter_rows():
                yield identifier, [base64.b64encode(isal_zlib.compress(text.encode())).decode()]


def _line(samples: pl.DataFrame) -> pl.Expr:
    """Each sample as a line of text, with its labels in CSIT's order: three, then the rest by name."""
    others = {
        text: ",".join(f"{name}='{value}'" for name, value in json.loads(text).items())
        for text in samples["other_labels"].drop_nulls().unique()
    }
    named = [pl.lit(f"{name}='") + pl.col(name) + "'" for name in (*LABELS[:3], *sorted(LABELS[3:]))]
    rest = pl.col("other_labels").replace_strict(others, default=None, return_dtype=pl.String)
    labels = pl.concat_str(*named, rest, separator=",", ignore_nulls=True)
    value = pl.col("value").cast(pl.String).fill_null("nan")
    time = pl.col("time").dt.epoch("ms")
    return pl.concat_str("metric", pl.lit("{"), labels, pl.lit("} "), value, pl.lit(" "), time)
