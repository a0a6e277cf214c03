"""A comparison for people to read: plain text and Markdown."""

import re
from collections.abc import Callable, Sequence

import polars as pl

from benchlake.etl.queries.comparisons.engine import Comparison
from benchlake.etl.queries.comparisons.summary import summarise
from benchlake.models.dimensions import GROUPING, SUITE, label_of
from benchlake.models.markdown import markdown_table
from benchlake.models.units import format_value

CellsByHeading = dict[str, Sequence[str]]
"""The cells under each heading."""
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
# What Markdown or a code host would interpret. An underscore inside a word has no effect, and stays.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$@#!]|(?<![^\W_])_|_(?![^\W_])")
_LONGEST_MESSAGE = 100
"""A failure's message is cut here, because one long cell widens its whole column."""
_RIGHT_ALIGNED = (
    "Reference",
    "Compared",
    "Runs",
    "Change",
    "Deviation",
    "95% interval",
    "Rows",
    "Software",
    "Environment",
)


def plain_text(comparison: Comparison, rows: pl.DataFrame) -> bytes:
    """These rows, their means and the unpaired tests, in columns aligned with spaces."""
    return _document(comparison, rows, lambda _, title: title, str, _aligned_table)


def markdown(comparison: Comparison, rows: pl.DataFrame) -> bytes:
    """What `plain_text` has, as Markdown."""
    return _document(comparison, rows, lambda level, title: f"{'#' * level} {title}", _escaped, _markdown_table)


def _document(
    comparison: Comparison,
    rows: pl.DataFrame,
    heading: Callable[[int, str], str],
    escape: Callable[[str], str],
    draw: Callable[[CellsByHeading], str],
) -> bytes:
    """Lay out a comparison. The three functions write a heading of some level, any text, and a table."""

    def safe(text: str) -> str:
        return escape(_CONTROL.sub(" ", text))

    ref, cmp = comparison.labels
    blocks = [heading(1, safe(f"{cmp} against {ref}")), *map(safe, _preamble(comparison, rows))]
    tables = {
        "Changes": _changes(rows),
        "Geometric means": _means(rows),
        "Not compared": _unpaired(comparison.unpaired),
    }
    for title, table in tables.items():
        if any(table.values()):
            # Cells repeat a lot, so each distinct text is escaped once.
            escaped = {text: safe(text) for cells in table.values() for text in set(cells)}
            safe_table: CellsByHeading = {name: [escaped[text] for text in cells] for name, cells in table.items()}
            blocks += [heading(2, title), draw(safe_table)]
    return ("\n\n".join(blocks) + "\n").encode()


def _preamble(comparison: Comparison, rows: pl.DataFrame) -> list[str]:
    """The paragraphs above the tables: the counts and options, then each warning."""
    question = comparison.question
    counts = ", ".join(f"{count:,} {verdict}" for verdict, count in comparison.summary.counts.items())
    sentences = [f"{counts}."]
    if len(rows) < len(comparison.rows):
        sentences.append(f"{len(rows):,} of these are listed.")
    sentences.append(f"Changes under {question.least_percent:g}% do not count.")
    if question.normalise:
        sentences.append("Values are normalised to 2 GHz.")
    if question.drop_outliers:
        sentences.append("Extreme outliers are left out.")
    return [" ".join(sentences), *(f"Warning: {line}" for line in comparison.warnings)]


def _changes(rows: pl.DataFrame) -> CellsByHeading:
    def values(name: str) -> list[str]:
        return [format_value(*pair) for pair in rows.select(name, "unit").rows()]

    bounds = zip(_percents(rows["change_low"]), _percents(rows["change_high"]), strict=True)
    remark = pl.when("borrowed_noise").then(pl.lit("noise from its trend"))
    table: CellsByHeading = {
        "Verdict": _texts(rows["verdict"]),
        "Change": _percents(rows["change_percent"]),
        "Deviation": [text.lstrip("+") for text in _percents(rows["change_stdev"])],
        "95% interval": [low and f"{low} to {high}" for low, high in bounds],
        "Reference": values("ref_mean"),
        "Compared": values("cmp_mean"),
        "Runs": [f"{ref}/{cmp}" for ref, cmp in rows.select("ref_n", "cmp_n").rows()],
        "Software": _percents(rows["software_percent"]),
        "Environment": _percents(rows["environment_percent"]),
        "Testbed": _both_sides(rows, "testbed"),
        "Metric": _both_sides(rows, "metric"),
        "Stream": _both_sides(rows, "stream") if len(rows.select("ref_stream", "stream").unique()) > 1 else [],
        "Test": _texts(rows["test_id"]),
        "Remark": _texts(rows.select(pl.coalesce("remark", remark)).to_series()),
    }
    return _without_empty_columns(table)


def _means(rows: pl.DataFrame) -> CellsByHeading:
    means = summarise(rows).means
    keys = (GROUPING.key, SUITE.key, "testbed", "family", "better")
    names: CellsByHeading = {label_of(name): _texts(means[name]) for name in keys}
    return _without_empty_columns(names | {"Rows": _texts(means["rows"]), "Change": _percents(means["change_percent"])})


def _unpaired(tests: pl.DataFrame) -> CellsByHeading:
    shown = tests.select(
        "status",
        "side",
        "testbed",
        test="test_id",
        message=pl.col("message").cast(pl.String).str.head(_LONGEST_MESSAGE),
    )
    counts = [f"{text.count(',') + 1} metrics" if "," in text else text for text in _texts(tests["metrics"])]
    return _without_empty_columns({column.name.title(): _texts(column) for column in shown} | {"Metrics": counts})


def _without_empty_columns(table: CellsByHeading) -> CellsByHeading:
    return {name: cells for name, cells in table.items() if any(cells)}


def _texts(column: pl.Series) -> list[str]:
    return column.cast(pl.String).fill_null("").to_list()


def _both_sides(rows: pl.DataFrame, name: str) -> list[str]:
    """Each row's value of a column, or `A to B` where its sides differ."""
    pairs = zip(_texts(rows[f"ref_{name}"]), _texts(rows[name]), strict=True)
    return [cmp if ref == cmp else f"{ref} to {cmp}" for ref, cmp in pairs]


def _percents(column: pl.Series) -> list[str]:
    return ["" if value is None else f"{value:+z.2f}%" for value in column.to_list()]


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text)


def _aligned_table(table: CellsByHeading) -> str:
    columns = []
    for name, cells in table.items():
        width = max(map(len, (name, *cells)))
        pad = str.rjust if name in _RIGHT_ALIGNED else str.ljust
        columns.append([pad(text, width) for text in (name, *cells)])
    lines = ("  ".join(line).rstrip() for line in zip(*columns, strict=True))
    return "\n".join(lines)


def _markdown_table(table: CellsByHeading) -> str:
    return markdown_table(table, right_aligned=_RIGHT_ALIGNED)
