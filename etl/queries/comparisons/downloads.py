"""A comparison as a file."""

from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from benchlake.etl.queries.comparisons.csit_layout import csit_layout
from benchlake.etl.queries.comparisons.engine import TEST_DESCRIPTION, Comparison
from benchlake.etl.queries.comparisons.texts import markdown, plain_text
from benchlake.etl.queries.output import csv_chunks

COLUMNS = (
    *("testbed", "test_id", "metric", "unit", "ref_mean", "ref_stdev", "ref_n", "cmp_mean", "cmp_stdev", "cmp_n"),
    *("change_percent", "change_stdev", "p_value", "verdict", "change_low", "change_high", "borrowed_noise", "remark"),
    *("software_percent", "environment_percent", "ref_failed", "cmp_failed", "better", *TEST_DESCRIPTION),
    *("ref_testbed", "ref_test_id", "ref_metric", "ref_stream", "key"),
)


class Download(NamedTuple):
    """One form in which a comparison can be saved. `content` writes some of its rows."""

    label: str
    filename: str
    mimetype: str
    content: Callable[[Comparison, pl.DataFrame], bytes]


def table(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows with only the COLUMNS that CSV and JSON have."""
    return rows.select(COLUMNS)


def write(comparison: Comparison, rows: pl.DataFrame, form: str) -> bytes:
    """These rows of the comparison, in their order, in one of DOWNLOADS."""
    return DOWNLOADS[form].content(comparison, rows)


def _csv(rows: pl.DataFrame) -> bytes:
    return b"".join(csv_chunks(rows))


def _csit_csv(comparison: Comparison, rows: pl.DataFrame) -> bytes:
    """`csit_layout` as CSV. Its first heading is empty, and loses the quotes that polars gives it."""
    return _csv(csit_layout(comparison, rows)).removeprefix(b'""')


DOWNLOADS = {
    "csv": Download("CSV", "comparison.csv", "text/csv", lambda _, rows: _csv(table(rows))),
    "csit": Download("CSIT's layout", "comparison_data.csv", "text/csv", _csit_csv),
    "raw": Download("Raw values", "comparison-raw.csv", "text/csv", lambda whole, rows: _csv(whole.values_of(rows))),
    "markdown": Download("Markdown", "comparison.md", "text/markdown", markdown),
    "text": Download("Plain text", "comparison.txt", "text/plain", plain_text),
}
