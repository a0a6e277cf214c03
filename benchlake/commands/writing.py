"""Writing a table to stdout or a file, for people or for programs."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import polars as pl

from benchlake.commands.options import Format
from benchlake.etl.queries.output import Rows, csv_chunks, json_chunks, parts_of
from benchlake.models.errors import StorageError
from benchlake.models.versions import short_version
from benchlake.terminal import CONTROL_CHARACTERS


def write_rows(rows: Rows, form: Format | None, output: Path | None, shown: Sequence[str] | None = None) -> None:
    """`shown` are the columns of the `table` format; CSV and JSON have them all."""
    form = form or {".csv": Format.CSV, ".json": Format.JSON}.get(output.suffix.lower() if output else "")
    chunks = (
        csv_chunks(rows) if form == Format.CSV else json_chunks(rows) if form == Format.JSON else _text(rows, shown)
    )
    write_chunks(chunks, output)


def write_chunks(chunks: Iterable[bytes], output: Path | None) -> None:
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
    """A query that fails halfway leaves the earlier file. Links, pipes and devices are written in place."""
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


def _text(rows: Rows, shown: Sequence[str] | None) -> Iterator[bytes]:
    widths: dict[str, int] = {}
    for number, part in enumerate(parts_of(rows)):
        part = part.select(shown or pl.all())
        cells = part.select(_cell(name, kind).fill_null("") for name, kind in part.schema.items())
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


def _cell(name: str, kind: pl.DataType) -> pl.Expr:
    column = pl.col(name)
    if kind == pl.Datetime:
        return column.dt.to_string("%Y-%m-%dT%H:%M:%SZ")
    if kind.is_float():
        rounded = column.round(2) if name.endswith("_percent") else _seven_digits(column)
        return rounded.cast(pl.String).str.strip_suffix(".0")
    text = column.cast(pl.String)
    if name == "message":
        text = text.str.head(100)
    if name in ("last_good", "first_bad"):
        text = text.map_elements(short_version, pl.String)
    return text.str.replace_all(CONTROL_CHARACTERS, " ")


def _seven_digits(column: pl.Expr) -> pl.Expr:
    """A large number keeps all its whole digits: zeros in their place would pass for measured ones."""
    return pl.when(column.abs() >= 1e6).then(column.round()).otherwise(column.round_sig_figs(7))
