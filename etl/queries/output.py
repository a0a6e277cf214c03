"""Tables as CSV and JSON, at full precision and a part at a time."""

import io
from collections.abc import Iterable, Iterator

import polars as pl
import polars.selectors as cs

Rows = pl.DataFrame | Iterable[pl.DataFrame]
"""A table, or its parts in order (at least one)."""

TIME_FORMAT = "%Y-%m-%dT%H:%M:%S%.6fZ"
# A spreadsheet runs a cell that starts with =, +, -, @, a tab or a carriage return as a formula.
# Text with apostrophes of its own before one gets another too, so that a reader can always take the first away.
_RISKY_START = r"^(?:'*[=+\-@\t\r]|$)"


def parts_of(rows: Rows) -> Iterable[pl.DataFrame]:
    """The table's parts. A whole table is its own only part."""
    return [rows] if isinstance(rows, pl.DataFrame) else rows


def csv_chunks(rows: Rows) -> Iterator[bytes]:
    """The table as CSV. Text that a spreadsheet would take for a formula gets an apostrophe in front."""
    for number, part in enumerate(parts_of(rows)):
        guarded = part.with_columns(_guard_texts(part[name]) for name in _risky_columns(part))
        buffer = io.BytesIO()
        guarded.write_csv(buffer, include_header=number == 0, datetime_format=TIME_FORMAT)
        yield buffer.getvalue()


def json_chunks(rows: Rows) -> Iterator[bytes]:
    """The table as one JSON array, with an object on each line."""
    separator = b"\n"
    yield b"["
    for part in parts_of(rows):
        if len(part):
            buffer = io.BytesIO()
            part.with_columns(cs.datetime().dt.to_string(TIME_FORMAT)).write_ndjson(buffer)
            yield separator + buffer.getvalue()[:-1].replace(b"\n", b",\n")
            separator = b",\n"
    yield b"\n]\n"


def _risky_columns(part: pl.DataFrame) -> list[str]:
    """The names of the columns that `_guard_texts` would change."""
    # Few texts are distinct, so they are checked before any row is touched.
    texts = (cs.string(), cs.categorical().unique().cast(pl.String))
    flags = part.select(_is_risky(each).any() for each in texts)
    return [column.name for column in flags if column[0]]


def _is_risky(text: pl.Expr) -> pl.Expr:
    return text.str.contains(_RISKY_START)


def _guard_texts(column: pl.Series) -> pl.Series:
    """Put an apostrophe before each risky text. An empty one becomes null, which polars does not write as `""`."""
    risky = column.unique().cast(pl.String).to_frame().filter(_is_risky(pl.first())).to_series()
    return column.cast(pl.String).replace({text: f"'{text}" if text else None for text in risky})
