"""Parameters and suites for the results that were stored before the lake had a `parameters` column.

Such a result has null there, where a newer one has at least `{}`. Its `source` is read again; the lake is not changed.
"""

from typing import NamedTuple

import polars as pl

from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import RunId
from benchlake.models import parameters
from benchlake.models.errors import UnreadableFileError
from benchlake.models.records import Origin
from benchlake.models.redaction.redactor import ADDRESSES_ONLY

# Only a CSIT id has an area. It has no parameters, unless the agent's matrix added some in brackets.
_MAY_HAVE_PARAMETERS = pl.col("area").is_null() | pl.col("test_id").str.ends_with("]")
_SOURCE_COLUMNS = ("test_id", "source", "source_key", "testbed", "start_time")


class FilledColumns(NamedTuple):
    """What a fresh ingest would store for a test."""

    parameters: str = "{}"
    suite: str | None = None


ParsedTests = dict[tuple[str, str], FilledColumns]
"""By job and test id."""


def fill_parameters(lake: LakeStore, run: RunId, results: pl.DataFrame, parsed: ParsedTests) -> pl.DataFrame:
    """One run's results, with `parameters` and `suite` filled in where `parameters` is null. CSIT's rows stay null.

    Pass the same `parsed`, empty at first, for every run: sources are read only for a test that is not in it yet.
    """
    if not results["parameters"].has_nulls():
        return results
    if not results["area"].has_nulls() and not results["test_id"].str.ends_with("]").any():
        return results
    is_unfilled = pl.col("parameters").is_null() & _MAY_HAVE_PARAMETERS
    test_ids = results.select(pl.col("test_id").filter(is_unfilled).unique()).to_series().to_list()
    if unparsed := {test_id for test_id in test_ids if (run.job, test_id) not in parsed}:
        _parse_sources(lake, run, unparsed, parsed)
    found = {test_id: parsed.get((run.job, test_id), FilledColumns()) for test_id in test_ids}

    def filled(column: str) -> pl.Expr:
        values = {test_id: getattr(columns, column) for test_id, columns in found.items()}
        value = pl.col("test_id").replace_strict(values, default=None, return_dtype=pl.String)
        return pl.when(is_unfilled).then(value.fill_null(pl.col(column))).otherwise(column).alias(column)

    return results.with_columns(map(filled, FilledColumns._fields))


def _parse_sources(lake: LakeStore, run: RunId, test_ids: set[str], parsed: ParsedTests) -> None:
    """Add these tests to `parsed`, but for those whose source can no longer be read."""
    # The readers of all formats take a while to import, and most lakes never need them here.
    from benchlake.etl.formats.stored_sources import read_stored_source

    rows = lake.read_run(run, _SOURCE_COLUMNS).results.filter(pl.col("test_id").is_in(list(test_ids)))
    for test_id, source, source_key, testbed, start_time in rows.unique("test_id", keep="first").iter_rows():
        try:
            result = read_stored_source(source or "", test_id, Origin(source_key, testbed, start_time))[0]
        except UnreadableFileError:
            continue
        # The lake masks this column once more as it writes it.
        encoded = ADDRESSES_ONLY.json(parameters.encode(result.parameters))
        parsed[run.job, test_id] = FilledColumns(encoded, result.dimensions.suite)
