"""A comparison for people to read: plain text and Markdown."""

import re
from collections.abc import Callable, Sequence

import polars as pl

from benchlake.etl.queries.comparisons.engine import Comparison
from benchlake.etl.queries.comparisons.summary import summarise
from benchlake.models.dimensions import GROUPING, SUITE, label_of
from benchlake.models.markdown import markdown_table
from benchlake.models.units import format_value

Table = dict[str, Sequence[str]]
"""The cells under each heading."""
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$@#!]|(?<![^\W_])_|_(?![^\W_])")
_NUMBERS = ("Reference", "Compared", "Runs", "Change", "Deviation", "95% interval", "Rows", "Software", "Environment")


def plain_text(comparison: Comparison, rows: pl.DataFrame) -> bytes:
    return _document(comparison, rows, lambda _, title: title, str, _aligned)


def markdown(comparison: Comparison, rows: pl.DataFrame) -> bytes:
    return _document(comparison, rows, lambda level, title: f"{'#' * level} {title}", _escaped, _piped)


def _document(
    comparison: Comparison,
    rows: pl.DataFrame,
    heading: Callable[[int, str], str],
    escape: Callable[[str], str],
    draw: Callable[[Table], str],
) -> bytes:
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
            known = {text: safe(text) for cells in table.values() for text in set(cells)}
            blocks += [heading(2, title), draw({name: [known[text] for text in own] for name, own in table.items()})]
    return ("\n\n".join(blocks) + "\n").encode()


def _preamble(comparison: Comparison, rows: pl.DataFrame) -> list[str]:
    question = comparison.question
    counts = ", ".join(f"{count:,} {verdict}" for verdict, count in comparison.summary.counts.items())
    sentences = [
        f"{counts}.",
        f"{len(rows):,} of these are listed." * (len(rows) < len(comparison.rows)),
        f"Changes under {question.least_percent:g}% do not count.",
        "Values are normalised to 2 GHz." * question.normalise,
        "Extreme outliers are left out." * question.drop_outliers,
    ]
    return [" ".join(filter(None, sentences)), *(f"Warning: {line}" for line in comparison.warnings)]


def _changes(rows: pl.DataFrame) -> Table:
    def values(name: str) -> list[str]:
        return [format_value(*pair) for pair in rows.select(name, "unit").rows()]

    bounds = zip(_percents(rows["change_low"]), _percents(rows["change_high"]), strict=True)
    remark = pl.when("borrowed_noise").then(pl.lit("noise from its trend"))
    table: Table = {
        "Verdict": _names(rows["verdict"]),
        "Change": _percents(rows["change_percent"]),
        "Deviation": [text.lstrip("+") for text in _percents(rows["change_stdev"])],
        "95% interval": [low and f"{low} to {high}" for low, high in bounds],
        "Reference": values("ref_mean"),
        "Compared": values("cmp_mean"),
        "Runs": [f"{ref}/{cmp}" for ref, cmp in rows.select("ref_n", "cmp_n").rows()],
        "Software": _percents(rows["software_percent"]),
        "Environment": _percents(rows["environment_percent"]),
        "Testbed": _both(rows, "testbed"),
        "Metric": _both(rows, "metric"),
        "Stream": _both(rows, "stream") if len(rows.select("ref_stream", "stream").unique()) > 1 else [],
        "Test": _names(rows["test_id"]),
        "Remark": _names(rows.select(pl.coalesce("remark", remark)).to_series()),
    }
    return _filled(table)


def _means(rows: pl.DataFrame) -> Table:
    means = summarise(rows, by_suite=True).means
    keys = (GROUPING.key, SUITE.key, "testbed", "family", "better")
    names: Table = {label_of(name): _names(means[name]) for name in keys}
    return _filled(names | {"Rows": _names(means["rows"]), "Change": _percents(means["change_percent"])})


def _unpaired(tests: pl.DataFrame) -> Table:
    shown = tests.select(
        "status", "side", "testbed", test="test_id", message=pl.col("message").cast(pl.String).str.head(100)
    )
    counts = [f"{text.count(',') + 1} metrics" if "," in text else text for text in _names(tests["metrics"])]
    return _filled({column.name.title(): _names(column) for column in shown} | {"Metrics": counts})


def _filled(table: Table) -> Table:
    return {name: cells for name, cells in table.items() if any(cells)}


def _names(column: pl.Series) -> list[str]:
    return column.cast(pl.String).fill_null("").to_list()


def _both(rows: pl.DataFrame, name: str) -> list[str]:
    pairs = zip(_names(rows[f"ref_{name}"]), _names(rows[name]), strict=True)
    return [cmp if ref == cmp else f"{ref} to {cmp}" for ref, cmp in pairs]


def _percents(column: pl.Series) -> list[str]:
    return ["" if value is None else f"{value:+z.2f}%" for value in column.to_list()]


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text)


def _aligned(table: Table) -> str:
    columns = []
    for name, cells in table.items():
        width = max(map(len, (name, *cells)))
        pad = str.rjust if name in _NUMBERS else str.ljust
        columns.append([pad(text, width) for text in (name, *cells)])
    lines = ("  ".join(line).rstrip() for line in zip(*columns, strict=True))
    return "\n".join(lines)


def _piped(table: Table) -> str:
    return markdown_table(table, right_aligned=_NUMBERS)
