"""A comparison as a file."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import polars as pl

from benchlake.etl.queries.comparisons.csit_layout import csit_layout
from benchlake.etl.queries.comparisons.engine import TEST_DESCRIPTION
from benchlake.etl.queries.comparisons.listing import REMARK_COLUMNS, ListedRows
from benchlake.etl.queries.comparisons.texts import comparison_text
from benchlake.etl.queries.output import csv_chunks

COLUMNS = (
    *("testbed", "test_id", "metric", "unit", "ref_mean", "ref_stdev", "ref_n", "cmp_mean", "cmp_stdev", "cmp_n"),
    *("change_percent", "change_stdev", "p_value", "verdict", "change_low", "change_high", "borrowed_noise", "remark"),
    *("software_percent", "environment_percent", "ref_failed", "cmp_failed", "better", *TEST_DESCRIPTION),
    *("ref_testbed", "ref_test_id", "ref_metric", "ref_stream", "key"),
    *("ref_version", "cmp_version", "normalised", "noise_from", *REMARK_COLUMNS),
)


class Download(NamedTuple):
    """One form in which a comparison can be saved."""

    label: str
    filename: str
    mimetype: str
    content: Callable[[ListedRows], bytes]


def table(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows with only the COLUMNS that CSV and JSON have."""
    return rows.select(COLUMNS)


def write(listing: ListedRows, form: str) -> bytes:
    """The listed rows, in their order, in one of DOWNLOADS."""
    return DOWNLOADS[form].content(listing)


def _csv(rows: pl.DataFrame) -> bytes:
    return b"".join(csv_chunks(rows))


def _csit_csv(listing: ListedRows) -> bytes:
    """`csit_layout` as CSV. Its first heading is empty, and loses the quotes that polars gives it."""
    return _csv(csit_layout(listing.comparison, listing.rows)).removeprefix(b'""')


def _raw_csv(listing: ListedRows) -> bytes:
    return _csv(listing.comparison.values_of(listing.rows, REMARK_COLUMNS))


DOWNLOADS = {
    "csv": Download("CSV", "comparison.csv", "text/csv", lambda listing: _csv(table(listing.rows))),
    "csit": Download("CSIT's layout", "comparison_data.csv", "text/csv", _csit_csv),
    "raw": Download("Raw values", "comparison-raw.csv", "text/csv", _raw_csv),
    "markdown": Download("Markdown", "comparison.md", "text/markdown", partial(comparison_text, is_markdown=True)),
    "text": Download("Plain text", "comparison.txt", "text/plain", partial(comparison_text, is_markdown=False)),
}
