"""What results say of their machines: the environment of each, and calibration, which is kept apart from the tests."""

from collections import defaultdict

import polars as pl

from benchlake.etl.snapshot.schemas import CALIBRATIONS, LIST_SEPARATOR
from benchlake.models.environments import CALIBRATION_TAG, CALIBRATION_TEST, CPU, decode, encode

_PLACE = ["job", "build", "testbed"]
IS_CALIBRATION = ((pl.col("test_id") == CALIBRATION_TEST) & pl.col("tags").list.contains(CALIBRATION_TAG)).fill_null(
    False
)


def with_run_environments(results: pl.DataFrame) -> pl.DataFrame:
    """Complete each result's environment with what the other results of its run and testbed say. Its own facts win."""
    if not results["environment"].count():
        return results
    key = [*_PLACE, "environment"]
    distinct = results.select(key).unique().sort(key)
    unions: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
    for row in distinct.rows():
        unions[row[:-1]] |= decode(row[-1])
    whole = pl.Series([encode({**unions[row[:-1]], **decode(row[-1])}) for row in distinct.rows()], dtype=pl.String)
    joined = results.select(key).join(
        distinct.with_columns(whole=whole), key, "left", nulls_equal=True, maintain_order="left"
    )
    return results.with_columns(environment=joined["whole"])


def calibrations_of(results: pl.DataFrame) -> pl.DataFrame:
    """Rows of CALIBRATIONS, one for each measurement of a calibration result."""
    measured = results.filter(IS_CALIBRATION, pl.col("measurements").list.len() > 0)
    flat = measured.with_columns(pl.col("hosts").list.join(LIST_SEPARATOR)).explode("measurements")
    return flat.unnest("measurements").select(CALIBRATIONS.names())


def cpu_models(environments: pl.Series) -> pl.Series:
    """The CPU model in each of these values of an `environment` column, or null."""
    models = {text: decode(text).get(CPU) for text in environments.drop_nulls().unique()}
    return environments.cast(pl.String).replace_strict(models, default=None, return_dtype=pl.String).alias(CPU)
