"""A comparison for people to read: plain text and Markdown."""

import polars as pl

from benchlake.etl.queries.comparisons.document import CellsByHeading, TextDocument, findings_table, percent_cell
from benchlake.etl.queries.comparisons.listing import ListedRows
from benchlake.etl.queries.comparisons.summary import count_verdicts, summarise
from benchlake.models.dimensions import GROUPING, SUITE, label_of
from benchlake.models.units import format_value

_LONGEST_MESSAGE = 100
"""A failure's message is cut here, because one long cell widens its whole column."""


def comparison_text(listing: ListedRows, *, is_markdown: bool) -> bytes:
    """The findings, the listed rows, their means and the unpaired tests."""
    ref, cmp = listing.comparison.labels
    document = TextDocument(is_markdown=is_markdown).heading(1, f"{cmp} against {ref}").paragraphs(*_preamble(listing))
    document.table("Findings", findings_table(listing.findings()))
    document.table("Changes", _changes(listing.rows))
    document.table("Geometric means", _means(listing.rows))
    return document.table("Not compared", _unpaired(listing.comparison.unpaired)).encode()


def _preamble(listing: ListedRows) -> list[str]:
    """The paragraphs above the tables: the versions, the counts and options, then each warning."""
    comparison, rows, counted, _ = listing
    question = comparison.question
    counts = ", ".join(f"{count:,} {verdict}" for verdict, count in count_verdicts(counted).items())
    sentences = [f"{counts}."]
    if len(rows) < len(counted):
        sentences.append(f"{len(rows):,} of these are listed.")
    if len(counted) < len(comparison.rows):
        sentences.append(f"{len(comparison.rows) - len(counted):,} rows of other metrics are left out.")
    sentences.append(f"Changes under {question.least_percent:g}% do not count.")
    if question.normalise:
        sentences.append("Values are normalised to 2 GHz.")
    if question.drop_outliers:
        sentences.append("Extreme outliers are left out.")
    ref, cmp = comparison.versions
    return [
        f"Versions: {cmp} against {ref}.",
        " ".join(sentences),
        *(f"Warning: {line}" for line in comparison.warnings),
    ]


def _changes(rows: pl.DataFrame) -> CellsByHeading:
    def values(name: str) -> list[str]:
        return [format_value(*pair) for pair in rows.select(name, "unit").rows()]

    bounds = zip(_percents(rows["change_low"]), _percents(rows["change_high"]), strict=True)
    remark = pl.concat_str("remark", "noise from " + pl.col("noise_from"), separator="; ", ignore_nulls=True)
    return {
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
        "Remark": _texts(rows.select(remark).to_series()),
        "Decision": _texts(rows["decision"]),
        "Note": _texts(rows["note"]),
    }


def _means(rows: pl.DataFrame) -> CellsByHeading:
    means = summarise(rows).means
    keys = (GROUPING.key, SUITE.key, "testbed", "family", "better")
    names: CellsByHeading = {label_of(name): _texts(means[name]) for name in keys}
    return names | {"Rows": _texts(means["rows"]), "Change": _percents(means["change_percent"])}


def _unpaired(tests: pl.DataFrame) -> CellsByHeading:
    shown = tests.select(
        "status",
        "side",
        "testbed",
        test="test_id",
        message=pl.col("message").cast(pl.String).str.head(_LONGEST_MESSAGE),
    )
    counts = [f"{text.count(',') + 1} metrics" if "," in text else text for text in _texts(tests["metrics"])]
    return {**{column.name.title(): _texts(column) for column in shown}, "Metrics": counts}


def _texts(column: pl.Series) -> list[str]:
    return column.cast(pl.String).fill_null("").to_list()


def _both_sides(rows: pl.DataFrame, name: str) -> list[str]:
    """Each row's value of a column, or `A to B` where its sides differ."""
    pairs = zip(_texts(rows[f"ref_{name}"]), _texts(rows[name]), strict=True)
    return [cmp if ref == cmp else f"{ref} to {cmp}" for ref, cmp in pairs]


def _percents(column: pl.Series) -> list[str]:
    return list(map(percent_cell, column.to_list()))
