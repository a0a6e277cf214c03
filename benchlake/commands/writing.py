"""Writing a table to stdout or a file, for people or for programs."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import polars as pl

from benchlake.commands.options import TableFormat
from benchlake.etl.queries.output import Rows, csv_chunks, json_chunks, parts_of
from benchlake.models.errors import StorageError
from benchlake.models.versions import short_version
from benchlake.terminal import CONTROL_CHARACTERS

_FORMAT_OF_ENDING = {".csv": TableFormat.CSV, ".json": TableFormat.JSON}
# The `table` format is for reading at a glance, so it shortens messages and numbers. CSV and JSON do not.
_MESSAGE_CHARACTERS = 100
_SIGNIFICANT_DIGITS = 7
_PERCENT_DECIMALS = 2


def format_of(form: TableFormat | None, output: Path | None) -> TableFormat:
    """The format that was asked for, or else the one that the ending of `output` names, or else `table`."""
    return form or _FORMAT_OF_ENDING.get(output.suffix.lower() if output else "", TableFormat.TABLE)


def write_rows(rows: Rows, form: TableFormat | None, output: Path | None, shown: Sequence[str] | None = None) -> None:
    """Write a table to `output`, or to stdout. `shown` are the columns of the `table` format; CSV and JSON have all."""
    form = format_of(form, output)
    if form == TableFormat.CSV:
        write_chunks(csv_chunks(rows), output)
    elif form == TableFormat.JSON:
        write_chunks(json_chunks(rows), output)
    else:
        write_chunks(_aligned_chunks(rows, shown), output)


def write_chunks(chunks: Iterable[bytes], output: Path | None) -> None:
    """Write bytes to `output`, or to stdout."""
    try:
        # Under PYTHONUNBUFFERED, `sys.stdout.buffer` may write only a part of a chunk and say nothing.
        with _replacing(output) if output else os.fdopen(sys.stdout.fileno(), "wb", closefd=False) as file:
            file.writelines(chunks)
    except BrokenPipeError:
        return  # the reader has what it wanted, as after `| head`
    except OSError as error:
        raise StorageError(f"cannot write {output or 'to stdout'}: {error.strerror}") from error


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a new file that replaces `path` once it is complete, so that a failed query leaves the earlier file.

    Links, pipes and devices are written in place.
    """
    if path.is_symlink() or (path.exists() and not path.is_file()):
        with path.open("wb") as file:
            yield file
        return
    pending = path.with_name(f".benchlake-{os.urandom(6).hex()}")
    try:
        with pending.open("xb") as file:
            if path.exists():
                shutil.copymode(path, pending)
            yield file
        pending.replace(path)
    finally:
        pending.unlink(missing_ok=True)


def _aligned_chunks(rows: Rows, shown: Sequence[str] | None) -> Iterator[bytes]:
    """The `table` format: a header and padded columns. A later part with longer cells widens a column from there on."""
    widths: dict[str, int] = {}
    for number, part in enumerate(parts_of(rows)):
        part = part.select(shown or pl.all())
        cells = part.select(_cell_text(name, kind).fill_null("") for name, kind in part.schema.items())
        if number == 0:
            cells = pl.concat([pl.DataFrame({name: [name] for name in part.columns}), cells])
        for name, longest in cells.select(pl.all().str.len_chars().max()).row(0, named=True).items():
            widths[name] = max(widths.get(name, 0), longest or 0)
        padded = [
            pl.col(name).str.pad_start(widths[name]) if kind.is_numeric() else pl.col(name).str.pad_end(widths[name])
            for name, kind in part.schema.items()
        ]
        lines = cells.select(pl.concat_str(padded, separator="  ").str.strip_chars_end() + "\n")
        yield lines.to_series().str.join("").item().encode()


def _cell_text(name: str, kind: pl.DataType) -> pl.Expr:
    column = pl.col(name)
    if kind == pl.Datetime:
        return column.dt.to_string("%Y-%m-%dT%H:%M:%SZ")
    if kind.is_float():
        rounded = column.round(_PERCENT_DECIMALS) if name.endswith("_percent") else _round_number(column)
        return rounded.cast(pl.String).str.strip_suffix(".0")
    text = column.cast(pl.String)
    if name == "message":
        text = text.str.head(_MESSAGE_CHARACTERS)
    if name in ("last_good", "first_bad", "culprit"):
        text = text.map_elements(short_version, pl.String)
    return text.str.replace_all(CONTROL_CHARACTERS, " ")


def _round_number(column: pl.Expr) -> pl.Expr:
    """Round to _SIGNIFICANT_DIGITS, but keep all whole digits: zeros in their place would pass for measured ones."""
    is_long = column.abs() >= 10 ** (_SIGNIFICANT_DIGITS - 1)
    return pl.when(is_long).then(column.round()).otherwise(column.round_sig_figs(_SIGNIFICANT_DIGITS))
