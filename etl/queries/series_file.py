"""The changes in a table of series, with no lake."""

import re
import unicodedata
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl

from benchlake.etl.formats.decoding import MAX_FILE_BYTES, decompress
from benchlake.etl.formats.delimited import read_table
from benchlake.models.detection.judging import CHANGE_PERCENT, judge
from benchlake.models.detection.peers import Company
from benchlake.models.detection.stretches import Stretches
from benchlake.models.errors import UnreadableFileError
from benchlake.models.settings import Method

LONGEST_SERIES = {"robust": 100_000, "mdl": 20_000}
"""The most values that a series may have under each method, so that detection ends in reasonable time."""
_INVISIBLE = re.compile("[\N{SOFT HYPHEN}\u200b\u200e\u200f\u2060\ufeff]")
_SPACE = re.compile(r"\s+")


def changes_in_file(path: Path, method: Method, *, unconfirmed: bool = False) -> pl.DataFrame:
    """One row for each change in a CSV file with the columns `series` and `value`, and perhaps `run`."""
    try:
        with path.open("rb") as file:
            table = read_table(decompress(file.read(MAX_FILE_BYTES + 1)), ("series", "value"), ("run",))
        columns = {"series": _unify_spellings(table.texts("series")), "value": table.numbers("value")}
        rows = pl.DataFrame(columns, {"series": pl.String, "value": pl.Float64})
        if "run" in table.columns:
            rows = rows.with_columns(run=pl.Series(table.columns["run"], dtype=pl.String))
        found = _changes(rows, method)
    except OSError as error:
        raise UnreadableFileError(f"cannot read {path}: {error.strerror}") from error
    except UnreadableFileError as error:
        raise UnreadableFileError(f"{path}: {error}") from error
    return found if unconfirmed else found.filter("confirmed")


def _unify_spellings(names: list[str]) -> list[str]:
    """Give names that look the same their most frequent spelling.

    Such names differ by a no-break space, an invisible character, or two spaces for one.
    """
    usual: dict[str, str] = {}
    spelling = {}
    for name, _ in Counter(names).most_common():
        appearance = _SPACE.sub(" ", _INVISIBLE.sub("", unicodedata.normalize("NFC", name))).strip()
        spelling[name] = usual.setdefault(appearance, name)
    return [spelling[name] for name in names]


def _changes(rows: pl.DataFrame, method: Method) -> pl.DataFrame:
    """Detect the changes of each series, in the order in which the series first appear.

    A row without a value counts towards `index`.
    """
    points = (
        rows.with_row_index("first")
        .with_columns(pl.col("first").min().over("series"), index=pl.int_range(pl.len()).over("series"))
        .filter(pl.col("value").is_finite())
        .sort("first", "index")
    )
    if points.is_empty():
        raise UnreadableFileError("no row below the header has a value")
    sizes = points.group_by("series", maintain_order=True).len()
    _refuse_long_series(sizes, method)
    series = Stretches.of(sizes["len"].to_numpy().astype(np.int64))
    found = judge(points["value"].to_numpy(), series, method, company=_company(points, len(sizes))).changes
    index = points["index"]
    return found.select(
        points["series"].gather(found["position"]),
        index.gather(found["position"]),
        "before",
        "after",
        CHANGE_PERCENT.alias("change_percent"),
        *(index.gather(found[name]).alias(name) for name in ("earliest", "latest")),
        pl.col("evidence").round(1),
        "confirmed",
        "drift",
    )


def _company(points: pl.DataFrame, series_count: int) -> Company | None:
    """Which values were measured together, if the file says so. A value with an empty `run` was measured alone."""
    if "run" not in points.columns:
        return None
    place = pl.int_range(pl.len())
    # A series that has a run twice pairs its second value there with the second of other series.
    repeated = points.select("run", place=place, repeat=place.over("series", "run"))
    first_place = pl.col("place").min().over("run", "repeat")
    runs = repeated.select(pl.when(pl.col("run") != "").then(first_place).otherwise("place")).to_series()
    return Company(runs.to_numpy(), np.arange(series_count))


def _refuse_long_series(sizes: pl.DataFrame, method: Method) -> None:
    for name, size in sizes.filter(pl.col("len") > LONGEST_SERIES[method]).rows():
        limit = f"the limit of {LONGEST_SERIES[method]:,} for {method}"
        raise UnreadableFileError(f"series {name[:60]!r} has {size:,} values, more than {limit}; split it")
