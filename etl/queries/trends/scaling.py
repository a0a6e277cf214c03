"""How the newest values of some series follow a numeric parameter."""

import polars as pl

from benchlake.etl.queries.alike import without_parameters
from benchlake.etl.snapshot.caching import per_snapshot
from benchlake.etl.snapshot.parameter_index import Parameter, parameter_index
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.arrays import Mask
from benchlake.models.parameterised import as_number

FEWEST_POINTS = 2
"""A line needs this many values of its parameter, since a single one says nothing about scaling."""
_NUMBERS = pl.Schema({"key": pl.String(), "test_index": pl.List(pl.UInt32), "x": pl.Float64(), "x_text": pl.String()})


def scaling_axes(snapshot: Snapshot, tests: pl.DataFrame) -> list[Parameter]:
    """The parameters for which these tests or series have several numbers, those with the most first."""
    if (numbers := _numbers(snapshot)).is_empty():
        return []
    own = numbers.join(tests.select("test_index"), "test_index", "semi")
    counts = own.group_by("key").agg(count=pl.col("x").n_unique()).filter(pl.col("count") >= FEWEST_POINTS)
    return [parameter_index(snapshot)[key] for key in counts.sort("count", "key", descending=[True, False])["key"]]


def same_family(snapshot: Snapshot, test_index: int) -> pl.DataFrame:
    """The rows of `snapshot.tests` that are this test with any parameters, on any testbed."""
    names = without_parameters(snapshot)["name"]
    return snapshot.tests.filter(names == names[test_index])


def scaling_lines(snapshot: Snapshot, mask: Mask, series: pl.DataFrame, axis: Parameter) -> pl.DataFrame:
    """Those series that lie on a line along the parameter, each with its newest value among the flagged results.

    A line is one metric of the tests that differ in nothing else. Rows are in the order of `line`, then of `x`.
    The new columns are `line`, `base_name` (the tests' name without parameters), `x`, `x_text`, `value`, and the
    `job`, `build` and `start_time` of that value.
    """
    key = axis.key.lower()
    numbers = _numbers(snapshot).filter(key=key).drop("key").unique("test_index", keep="first")
    rows = series.join(numbers, "test_index", maintain_order="left")
    points = snapshot.points.of_results(mask, rows["series_index"].to_numpy())
    newest = points.unique("series_index", keep="last").select("series_index", "result_index", "value")
    newest = newest.hstack(snapshot.results.select("job", "build", "start_time")[newest["result_index"]])
    rows = rows.drop("job").join(newest, "series_index", maintain_order="left")
    rows = rows.hstack(without_parameters(snapshot, frozenset([key]))[rows["test_index"]])
    rows = rows.with_columns(
        base_name=without_parameters(snapshot)["name"].gather(rows["test_index"]),
        line=pl.col("series_index").min().over("name", "rest", "stream", "testbed", "metric", "unit"),
    )
    rows = rows.filter(pl.col("x").n_unique().over("line") >= FEWEST_POINTS).sort("line", "x", "series_index")
    return rows.with_columns(pl.col("base_name").first().over("line")).drop("name", "rest")


@per_snapshot
def _numbers(snapshot: Snapshot) -> pl.DataFrame:
    """A row for each numeric parameter of each test. `key` is in lower case."""
    values = [
        (key, value.tests, number, value.text)
        for key, parameter in parameter_index(snapshot).items()
        for value in parameter.values.values()
        if (number := as_number(value.text)) is not None
    ]
    return pl.DataFrame(values, _NUMBERS, orient="row").explode("test_index")
