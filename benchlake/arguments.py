"""Turning the arguments of `Lake`'s methods into filter texts, and into documents of the plain format."""

import math
import re
from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime, timedelta
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from benchlake.etl.formats.columns import NAN
from benchlake.etl.formats.plain import with_defaults
from benchlake.etl.formats.plain_names import key_of
from benchlake.models.errors import UsageError

Value = str | float | date | timedelta
Filter = Value | Iterable[Value] | None
"""None is no filter. Several values mean either, but all of them for `tag` and `host`."""
ResultRow = Mapping[str, Any]

# From here on a float cannot hold every whole number.
_EXACT_FLOAT_LIMIT = 2**53
_DAY = re.compile(r"\d{4}-\d\d-\d\d")


def as_pairs(filters: Mapping[str, Filter]) -> tuple[tuple[str, str], ...]:
    """Keywords as (key, text) pairs, with one pair for each value of a list."""
    pairs = []
    for key, given in filters.items():
        if given is None:
            continue
        values = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        if not values:
            raise UsageError(f"{key} has no values; give at least one, or None for no filter")
        pairs += [(key, _text(value)) for value in values]
    return tuple(pairs)


def _text(value: Value) -> str:
    """The value as a command line would spell it. A timedelta is that long ago, and a time without a zone is UTC."""
    if isinstance(value, timedelta):
        value = datetime.now(UTC) - value
    if isinstance(value, datetime):
        return (value if value.tzinfo else value.replace(tzinfo=UTC)).isoformat()
    return str(value)


def as_document(results: ResultRow | Iterable[ResultRow] | pd.DataFrame, shared: ResultRow) -> bytes:
    """The results as JSON of the plain format, with the cells of `shared` in each row that lacks them.

    A row without a time stays without one, so that the same call gives the same document.
    """
    if isinstance(results, pd.DataFrame):
        # An index that has a name, or holds dates or texts, is data and not just the rows' numbers.
        has_data_in_index = any(results.index.names) or not pd.api.types.is_integer_dtype(results.index)
        if has_data_in_index and len(results):
            results = _with_index_as_columns(results)
        rows: list[Any] = _with_whole_numbers(results).to_dict("records")
    else:
        rows = [results] if isinstance(results, Mapping) else list(results)
    if not all(isinstance(row, Mapping) for row in rows):
        raise UsageError("results must be dicts or a DataFrame; load files with `benchlake ingest`")
    rows = with_defaults([_cells(row) for row in rows], _cells(shared))
    return msgspec.json.encode({"benchlake": 1, "results": rows}, enc_hook=_as_builtin)


def _with_index_as_columns(frame: pd.DataFrame) -> pd.DataFrame:
    if isinstance(frame.index, pd.DatetimeIndex) and frame.index.name is None:
        frame = frame.rename_axis("time")
    if None in frame.index.names:
        raise UsageError("the DataFrame's index has no name; name it with rename_axis, or drop it with reset_index")
    repeated = [name for name in frame.index.names if name in frame.columns]
    return (frame.drop(columns=repeated) if repeated else frame).reset_index()


def _with_whole_numbers(frame: pd.DataFrame) -> pd.DataFrame:
    """Restore columns of whole numbers that a gap turned into floats, so that the size 8 is not stored as 8.0."""
    whole = [
        name
        for name, column in frame.select_dtypes("float").items()
        if key_of(str(name)) != "value" and column.hasnans and column.dropna().map(_is_whole).all()
    ]
    return frame.astype(dict.fromkeys(whole, "Int64"))


def _is_whole(number: float) -> bool:
    return float(number).is_integer() and abs(number) < _EXACT_FLOAT_LIMIT


def _cells(row: ResultRow) -> dict[str, Any]:
    """The row with None for each absent cell, and "NaN" for each measured number that is not finite."""
    cells = {str(name): None if _is_absent(cell) else cell for name, cell in row.items()}
    stated = {key_of(name) for name, cell in cells.items() if cell is not None}
    # NaN is also how a DataFrame spells a gap: beside samples, or in an export's row for a test without a metric.
    is_gap = "samples" in stated or ("metric" in row and stated.isdisjoint(("metric", "unit")))
    for name, cell in row.items():
        key = key_of(str(name))
        if key == "samples" and isinstance(cell, list | tuple | np.ndarray | pd.Series):
            cells[str(name)] = [NAN if _is_not_finite(each) else each for each in cell]
        elif key == "value" and _is_not_finite(cell) and not (is_gap and math.isnan(cell)):
            cells[str(name)] = NAN
        elif name == "time" and _DAY.fullmatch(str(cell)):
            cells[name] = f"{cell}T00:00:00Z"
    return cells


def _is_absent(cell: object) -> bool:
    """True for None, NA, NaT and NaN, the four ways in which a DataFrame spells an absent cell."""
    return (
        cell is None or cell is pd.NA or cell is pd.NaT or (isinstance(cell, float | np.floating) and math.isnan(cell))
    )


def _is_not_finite(cell: object) -> bool:
    return isinstance(cell, float | np.floating) and not math.isfinite(cell)


def _as_builtin(value: object) -> object:
    """A value of numpy or pandas as one that JSON can hold."""
    if isinstance(value, datetime | np.datetime64):
        return _text(pd.Timestamp(value).to_pydatetime(warn=False))
    if isinstance(value, np.generic | np.ndarray | pd.Series):
        return value.tolist()
    raise UsageError(f"a {type(value).__name__} cannot be stored; use text, numbers, times, lists and dicts")
