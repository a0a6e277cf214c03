"""For each filter key, its values and how many tests each would select."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from etl.queries.matching import conditions
from etl.queries.measurements import result_mask
from etl.queries.selection import LIST_COLUMNS, SERIES_KEYS, Selection
from etl.snapshot.caching import per_snapshot
from etl.snapshot.tables import LIST_SEPARATOR, Snapshot
from models.versions import natural_key

FACET_KEYS = (
    *("testbed", "dut", "area", "test", "test_type", "metric", "nic", "driver", "frame_size", "cores"),
    *("host", "tag", "job", "branch", "release"),
)
STREAM_KEYS = ("stream", "release", "branch", "kind", "job", "side", "build", "commit", "dut_version")
"""Filters that can ask for results outside the trending streams."""
_RESULT_KEYS = tuple(key for key in FACET_KEYS if key not in SERIES_KEYS)

Facets = dict[str, list[tuple[str, int]]]


class _Profiles(NamedTuple):
    """A test's results differ in few facets, so counting works on their distinct combinations."""

    table: pl.DataFrame
    of_result: NDArray[np.uint32]
    members: dict[str, pl.DataFrame]
    """For each key that tells tests apart: row (of `table`, or of `extents` for the metric), test_index, value."""
    values: dict[str, list[str]]


def facets(
    snapshot: Snapshot, selection: Selection, keys: Sequence[str] = FACET_KEYS, *, trending_only: bool = False
) -> Facets:
    """Each key is counted under the other keys' filters, so that more of its values can be added.

    A key with the same value everywhere is left out, and so is a value with no test, unless it is chosen.
    `trending_only` does not apply to STREAM_KEYS, which lead to the other streams.
    """
    profiles = _profiles(snapshot)
    tests = profiles.table["test_index"].to_numpy()
    present = np.zeros(len(tests), bool)
    present[profiles.of_result[result_mask(snapshot, selection.without(*_RESULT_KEYS))]] = True
    masks = {
        key: profiles.table.select(pl.all_horizontal(found).fill_null(False)).to_series().to_numpy()
        for key in _RESULT_KEYS
        if (found := conditions(snapshot, selection, [key]))
    }
    if found := conditions(snapshot, selection, SERIES_KEYS):
        masks["metric"] = np.isin(tests, snapshot.extents.filter(found)["test_index"].to_numpy())

    def count(key: str) -> pl.LazyFrame:
        needed = [present, *(mask for other, mask in masks.items() if other != key)]
        if trending_only and key not in STREAM_KEYS:
            needed.append(profiles.table["trending"].to_numpy())
        rows = np.logical_and.reduce(needed)
        if key == "metric":
            rows = np.isin(snapshot.extents["test_index"].to_numpy(), tests[rows], kind="table")
        members = profiles.members[key]
        chosen = members.filter(rows[members["row"].to_numpy()])
        return chosen.lazy().group_by("value").agg(pl.col("test_index").n_unique())

    shown = [key for key in keys if key in profiles.members]
    return {
        key: _options(profiles.values[key], dict(counts.rows()), selection.values(key))
        for key, counts in zip(shown, pl.collect_all(map(count, shown)), strict=True)
    }


def _options(values: list[str], counts: dict[int, int], typed: list[str]) -> list[tuple[str, int]]:
    chosen = {piece.strip().casefold() for text in typed for piece in (text, *text.split(","))}
    return [
        (value, counts.get(code, 0))
        for code, value in enumerate(values)
        if code in counts or value.casefold() in chosen
    ]


@per_snapshot
def _profiles(snapshot: Snapshot) -> _Profiles:
    varying = ("test_index", "hosts", "tags", "job", "branch")
    first = pl.col("result_index").min().over(varying)
    firsts, of_result = np.unique(snapshot.results.select(first).to_series().to_numpy(), return_inverse=True)
    columns = [LIST_COLUMNS.get(key, key) for key in _RESULT_KEYS]
    table = snapshot.results.select("test_index", "trending", *columns)[firsts]
    members, values = {}, {}
    for key in FACET_KEYS:
        source = snapshot.extents if key in SERIES_KEYS else table
        rows = source.select("test_index", value=pl.col(LIST_COLUMNS.get(key, key)).cast(pl.String)).with_row_index(
            "row"
        )
        if rows["value"].n_unique() < 2:
            continue
        if key in LIST_COLUMNS:
            rows = rows.with_columns(pl.col("value").str.split(LIST_SEPARATOR)).explode("value")
        rows = rows.filter(pl.col("value") != "")
        values[key] = sorted(rows["value"].unique(), key=natural_key)
        members[key] = rows.with_columns(pl.col("value").cast(pl.Enum(values[key])).to_physical())
    return _Profiles(table, of_result.astype(np.uint32), members, values)
