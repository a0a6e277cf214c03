"""Python's values, spelled as filters and as the plain format."""

import math
import re
from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime, timedelta
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from models.errors import UsageError

Value = str | float | date | timedelta
Filter = Value | Iterable[Value] | None
"""None is no filter. Several values mean either, but all of them for `tag` and `host`."""
Row = Mapping[str, Any]


def as_pairs(filters: Mapping[str, Filter]) -> tuple[tuple[str, str], ...]:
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
    if isinstance(value, timedelta):
        value = datetime.now(UTC) - value
    if isinstance(value, datetime):
        return (value if value.tzinfo else value.replace(tzinfo=UTC)).isoformat()
    return str(value)


def as_document(results: Row | Iterable[Row] | pd.DataFrame, shared: Row) -> bytes:
    if isinstance(results, pd.DataFrame):
        rows: list[Any] = results.to_dict("records")
    else:
        rows = [results] if isinstance(results, Mapping) else list(results)
    if not all(isinstance(row, Mapping) for row in rows):
        raise UsageError("results must be dicts or a DataFrame; load files with `benchlake ingest`")
    common = {"time": datetime.now(UTC)} | _present(shared)
    return msgspec.json.encode({"benchlake": 1, "results": [common | _present(row) for row in rows]}, enc_hook=_plain)


def _present(row: Row) -> dict[str, Any]:
    """A DataFrame spells an absent cell in four ways."""
    return {
        key: _moment(value) if key == "time" else value
        for key, value in row.items()
        if not (value is None or value is pd.NA or value is pd.NaT or (isinstance(value, float) and math.isnan(value)))
    }


def _moment(value: object) -> object:
    """A date alone means its start."""
    return f"{value}T00:00:00Z" if re.fullmatch(r"\d{4}-\d\d-\d\d", str(value)) else value


def _plain(value: object) -> object:
    if isinstance(value, datetime | np.datetime64):
        return _text(pd.Timestamp(value).to_pydatetime(warn=False))
    if isinstance(value, np.generic | np.ndarray | pd.Series):
        return value.tolist()
    raise UsageError(f"a {type(value).__name__} cannot be stored; use text, numbers, times, lists and dicts")
