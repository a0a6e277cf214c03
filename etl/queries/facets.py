"""For each filter key, its values and how many tests each would select."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from benchlake.etl.queries.parameter_menus import ANY_PARAMETER, MenuOptions, parameter_menus
from benchlake.etl.snapshot.caching import per_snapshot
from benchlake.etl.snapshot.matching import conditions, filtered_column, result_mask
from benchlake.etl.snapshot.schemas import LIST_SEPARATOR
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.arrays import Mask
from benchlake.models.dimension import Aspect
from benchlake.models.dimensions import BY_KEY, is_parameter_key, keys_of
from benchlake.models.selection import LIST_COLUMNS, SERIES_KEYS, Selection
from benchlake.models.versions import natural_key

FACET_KEYS = (
    *keys_of(Aspect.LOCATION),
    *keys_of(Aspect.SUBJECT),
    "test",
    *keys_of(Aspect.METHOD),
    "metric",
    *keys_of(Aspect.SETUP),
    ANY_PARAMETER,
    *("host", "tag", "job", "branch", "release"),
)
STREAM_KEYS = ("stream", "release", "branch", "kind", "job", "side", "build", "commit", "dut_version")
"""Filters that can ask for results outside the trending streams."""
_COLUMN_KEYS = tuple(key for key in FACET_KEYS if key != ANY_PARAMETER)
_RESULT_KEYS = tuple(key for key in _COLUMN_KEYS if key not in SERIES_KEYS)
_RESULT_FACETS = ("hosts", "tags", "job", "branch", "release")
"""The columns with a menu in which the results of one test can differ."""
_TEST_BITS = 32
"""A value's code and a `test_index` are packed into one integer, the test in these low bits."""

Facets = dict[str, MenuOptions]
"""The menu of each filter key."""


class _ValueIndex(NamedTuple):
    """Which rows have which of a key's values. A pair is a value and a test, so each test counts once."""

    rows: NDArray[np.uint32]
    pair_of_row: NDArray[np.uint32]
    value_of_pair: NDArray[np.uint32]

    def tests_by_value(self, chosen: Mask) -> dict[int, int]:
        """For each value's code, the number of tests that have it in one of the chosen rows."""
        found = np.zeros(len(self.value_of_pair), bool)
        found[self.pair_of_row[chosen[self.rows]]] = True
        return {code: count for code, count in enumerate(np.bincount(self.value_of_pair[found]).tolist()) if count}


class _Combinations(NamedTuple):
    """The distinct combinations of facets that results have.

    A test's results differ in few facets, so counting these is much less work than counting results.
    """

    table: pl.DataFrame
    """The first result of each combination."""
    of_result: NDArray[np.uint32]
    """For each result, its row in `table`."""
    value_indexes: dict[str, _ValueIndex]
    """For each key that tells tests apart. Rows are those of `table`, or of `snapshot.series` for the metric."""
    values: dict[str, list[str]]
    """Each key's values in the order of its menu. A value's code is its place here."""


def facets(
    snapshot: Snapshot, selection: Selection, keys: Sequence[str] = FACET_KEYS, *, trending_only: bool = False
) -> Facets:
    """The menus of these keys: each one's values, with the number of tests that choosing the value would give.

    Each key is counted under the other keys' filters, so that more of its values can be added.
    A key with the same value everywhere is left out, and so is a value with no test, unless it is chosen.
    A key that is then left without values has no menu.
    `trending_only` does not apply to STREAM_KEYS, which lead to the other streams.
    """
    combinations = _combinations(snapshot)
    tests = combinations.table["test_index"].to_numpy()
    counted_keys = {*_RESULT_KEYS, *(key for key, _ in selection.filters if is_parameter_key(key))}
    # The period and the filters without a menu apply to every menu, so they are applied once.
    present = np.zeros(len(tests), bool)
    present[combinations.of_result[result_mask(snapshot, selection.without(*counted_keys))]] = True
    masks = {
        key: combinations.table.select(pl.all_horizontal(found).fill_null(False)).to_series().to_numpy()
        for key in counted_keys
        if (found := conditions(snapshot, selection, [key]))
    }
    if found := conditions(snapshot, selection, SERIES_KEYS):
        masks["metric"] = np.isin(tests, snapshot.series.filter(found)["test_index"].to_numpy())

    def selected_without(key: str) -> Mask:
        needed = [present, *(mask for other, mask in masks.items() if other != key)]
        if trending_only and key not in STREAM_KEYS:
            needed.append(combinations.table["trending"].to_numpy())
        rows: Mask = np.logical_and.reduce(needed)
        return rows

    def tests_without(key: str) -> Mask:
        flags = np.zeros(len(snapshot.tests), bool)
        flags[tests[selected_without(key)]] = True
        return flags

    menus: Facets = {}
    for key in keys:
        if is_parameter_key(key):
            menus |= parameter_menus(snapshot, selection, key, tests_without)
        elif key in combinations.value_indexes:
            rows = selected_without(key)
            if key == "metric":
                rows = np.isin(snapshot.series["test_index"].to_numpy(), tests[rows], kind="table")
            options = _options(
                combinations.values[key], combinations.value_indexes[key].tests_by_value(rows), selection.values(key)
            )
            if options:
                menus[key] = options
    return menus


def _options(values: list[str], counts: dict[int, int], typed: list[str]) -> MenuOptions:
    """The values that have a test or are chosen, each with its count."""
    chosen = {piece.strip().casefold() for text in typed for piece in (text, *text.split(","))}
    return [
        (value, counts.get(code, 0))
        for code, value in enumerate(values)
        if code in counts or value.casefold() in chosen
    ]


@per_snapshot
def _combinations(snapshot: Snapshot) -> _Combinations:
    varying = ["test_index", *_RESULT_FACETS]
    first = pl.col("result_index").min().over(varying)
    firsts, of_result = np.unique(snapshot.results.select(first).to_series().to_numpy(), return_inverse=True)
    columns = dict.fromkeys(["test_index", "trending", *map(filtered_column, _RESULT_KEYS)])
    table = snapshot.results.select(list(columns))[firsts]
    value_indexes = {}
    values = {}
    for key in _COLUMN_KEYS:
        source = snapshot.series if key in SERIES_KEYS else table
        rows = source.select("test_index", value=_listed_values(source, key)).with_row_index("row")
        if rows["value"].n_unique() < 2:
            continue
        if key in LIST_COLUMNS:
            rows = rows.with_columns(pl.col("value").str.split(LIST_SEPARATOR)).explode("value")
        rows = rows.filter(pl.col("value") != "")
        values[key] = sorted(rows["value"].unique(), key=natural_key)
        codes = rows["value"].cast(pl.Enum(values[key])).to_physical().to_numpy().astype(np.int64)
        pairs, pair_of_row = np.unique(codes << _TEST_BITS | rows["test_index"].to_numpy(), return_inverse=True)
        value_of_pair = (pairs >> _TEST_BITS).astype(np.uint32)
        value_indexes[key] = _ValueIndex(rows["row"].to_numpy(), pair_of_row.astype(np.uint32), value_of_pair)
    return _Combinations(table, of_result.astype(np.uint32), value_indexes, values)


def _listed_values(rows: pl.DataFrame, key: str) -> pl.Expr:
    """Each row's entry in a key's menu, or null if it has none."""
    if key not in BY_KEY:
        return pl.col(filtered_column(key)).cast(pl.String)
    dimension = BY_KEY[key]
    values = pl.lit(dimension.values(rows).cast(pl.String))
    return pl.when(pl.col(dimension.unlisted_with).is_null()).then(values) if dimension.unlisted_with else values
