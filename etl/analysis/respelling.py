"""Joining the histories of units that a lake holds as they were written, such as `secs`, to those in base units.

The lake's files stay as they are.
"""

import json

import polars as pl

from benchlake.models.metrics import respell_measure

_PRESENT = pl.Schema({"metric": pl.String, "unit": pl.String, "multiplier": pl.Float64, "divisor": pl.Float64})


def present_measures(measures: pl.DataFrame) -> pl.DataFrame:
    """For each stored `metric` and `unit`, the present ones, with the `multiplier` and `divisor` of its values."""
    found = [respell_measure(metric, unit) for metric, unit in measures.select("metric", "unit").rows()]
    return pl.DataFrame([(metric, *conversion) for metric, conversion in found], _PRESENT, orient="row")


def respelled(
    results: pl.DataFrame, measures: pl.DataFrame, points: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """These tables of `Facts` in base units. Results gain `stored_measures`, which `stored_measure` reads."""
    present = present_measures(measures)
    is_old = present["unit"] != measures["unit"].cast(pl.String)
    if not is_old.any():
        return results.with_columns(stored_measures=pl.lit(None, pl.Categorical)), measures, points
    places = points["measure_index"]
    points = points.with_columns(
        pl.col("value") * present["multiplier"].gather(places) / present["divisor"].gather(places)
    )
    # Each result notes the spellings that it was stored under, since its trials and its alerts' ids are found by them.
    names = zip(present["metric"], measures["metric"], measures["unit"], strict=True)
    texts = pl.Series([json.dumps(each) for each in names])
    by_result = (
        points.with_columns(text=texts.gather(places))
        .filter(is_old.gather(places))
        .group_by("result_index")
        .agg(pl.col("text").sort().str.join(","))
        .select("result_index", stored_measures=pl.format("[{}]", "text").cast(pl.Categorical))
    )
    results = results.with_row_index("result_index").join(by_result, "result_index", "left", maintain_order="left")
    measures = measures.with_columns(present.select(pl.col("metric", "unit").cast(pl.Categorical)))
    return results.drop("result_index"), measures, points.filter(pl.col("value").is_finite())


def stored_measure(stored_measures: str | None, metric: str, unit: str) -> tuple[str, str]:
    """The metric and the unit under which the lake holds a measurement of a result."""
    for present, stored_metric, stored_unit in json.loads(stored_measures) if stored_measures else ():
        if present == metric:
            return stored_metric, stored_unit
    return metric, unit
