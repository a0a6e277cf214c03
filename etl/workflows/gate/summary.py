"""A judgement as Markdown, for a CI job's page or a pull request, and as JSON."""

import json
import re
from collections import Counter
from collections.abc import Callable
from typing import Any

import polars as pl

from benchlake.etl.workflows.gate import lost_values
from benchlake.etl.workflows.gate.check import Judgement
from benchlake.etl.workflows.gate.outcomes import VANISHED
from benchlake.models.causes.cause import Cause
from benchlake.models.comparison import BETTER, TOO_FEW, WORSE
from benchlake.models.markdown import markdown_table, markdown_text
from benchlake.models.units import format_value

# A summary is read on a CI job's page or in a pull request, so it is kept short. The JSON has everything.
MOST_ROWS = 25
"""The most rows of a table, and the most notes."""
MOST_PARTS = 5
"""The most parts of a cause, such as graph nodes, that are listed."""
LEAST_SHARE = 0.05
"""A part with a smaller share of the change is not listed as having moved."""
LONGEST_MESSAGE = 200
"""A failure's message is cut to this many characters, to fit a cell."""
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")

CellWriters = dict[str, Callable[[dict[str, Any]], str | None]]
"""The columns of a table: each heading, and the function that gives a row's text under it."""


def _change_text(row: dict[str, Any]) -> str:
    if row["change_percent"] is not None:
        return f"{row['change_percent']:+.1f}%"
    return "from zero" if row["ref_n"] else "no reference"


_TEST: CellWriters = {"Testbed": lambda row: row["testbed"], "Test": lambda row: row["test_id"]}
_SERIES: CellWriters = _TEST | {
    "Metric": lambda row: row["metric"],
    "Before": lambda row: format_value(row["ref_mean"], row["unit"]),
    "After": lambda row: format_value(row["cmp_mean"], row["unit"]),
    "Change": _change_text,
    "Runs": lambda row: f"{row['ref_n']} and {row['cmp_n']}",
    "Noise from": lambda row: row["noise_from"],
}
_MISSED_GAINS: CellWriters = _TEST | {
    "Metric": _SERIES["Metric"],
    "Trend": _SERIES["Before"],
    "Newest run": lambda row: format_value(row["newest_main"], row["unit"]),
    "This build": _SERIES["After"],
}
_OUTCOMES: CellWriters = _TEST | {
    "Outcome": lambda row: row["outcome"],
    "Message": lambda row: (row["message"] or "")[:LONGEST_MESSAGE],
}


def as_markdown(judged: Judgement) -> str:
    series = judged.series
    tests = judged.tests
    parts = [
        f"## {judged.headline}",
        f"Judged {escaped(judged.subject)} against {escaped(judged.reference)}.",
        _counts(judged),
        *map(escaped, [*judged.notes[:MOST_ROWS], *_advice(judged)]),
        *table_section("Worse", series.filter(verdict=WORSE), _SERIES | _suspect_column(judged.cause)),
        *cause_section(judged.cause),
        *table_section("Tests that newly fail, vanished or lost a value", tests.filter("blamed"), _OUTCOMES),
        *table_section("A slowdown or a spike: run these again", series.filter("run_again"), _SERIES),
        *table_section("Better", series.filter(verdict=BETTER), _SERIES),
        *table_section("Already worse on the main branch", series.filter("inherited"), _SERIES),
        *table_section("Worse than the main branch's newest run", series.drop_nulls("newest_main"), _MISSED_GAINS),
        *table_section("Too few to judge", series.filter(verdict=TOO_FEW), _SERIES),
        *table_section("Not held against this build", tests.filter(~pl.col("blamed")), _OUTCOMES),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def as_json(judged: Judgement) -> str:
    """One JSON object with every row. It always has the key `nodes`, whatever the kind of cause."""
    cause = judged.cause
    document = {
        **{name: getattr(judged, name) for name in ("status", "subject", "reference", "notes", "gaps")},
        "run_again": judged.to_run_again,
        "suspect": cause.suspect if cause else None,
        "cause": cause.text if cause else None,
        "series": json.loads(judged.series.write_json()),
        "tests": json.loads(judged.tests.write_json()),
        "nodes": [],
    }
    if cause and cause.breakdown:
        document[f"{cause.breakdown.part}s"] = json.loads(cause.breakdown.table.write_json())
    return json.dumps(document) + "\n"


def _counts(judged: Judgement) -> str:
    """A list of how many series have each verdict, and how many tests each outcome."""
    lines = []
    for label, names in {"Series": judged.series["verdict"], "Tests": judged.tests["outcome"]}.items():
        if counts := [f"{count} {name}" for name, count in Counter(names).items()]:
            lines.append(f"- **{label}:** {', '.join(counts)}")
    return "\n".join(lines)


def _advice(judged: Judgement) -> list[str]:
    """What the reader can do about vanished tests, lost values and series without a verdict."""
    outcomes = judged.tests["outcome"]
    advice = []
    if VANISHED in outcomes:
        advice.append("If the build left tests out on purpose, check it with --subset.")
    if outcomes.is_in(lost_values.BLAMED).any():
        advice.append(
            "If a metric was removed or changed on purpose, mute it in benchlake.toml, or leave it out with --where."
        )
    if judged.to_run_again:
        advice.append(
            "The history has spikes as large as some changes here, so one run cannot tell. Run those tests again, "
            "and check the new results with --subset, or measure the two commits with `benchlake ab`."
        )
    if TOO_FEW in judged.series["verdict"]:
        advice.append("A verdict needs three earlier runs, or repeated runs or trials on both sides.")
    if judged.series.is_empty() and not judged.notes and not judged.tests["blamed"].any():
        advice.append("No passed test has a watched metric.")
    return advice


def _suspect_column(cause: Cause | None) -> CellWriters:
    heading = cause.breakdown.part.capitalize() if cause and cause.breakdown else "Suspect"
    return {heading: lambda row: row["suspect"]}


def cause_section(cause: Cause | None) -> list[str]:
    """The section on the cause, with the parts that moved most if the evidence has parts."""
    if cause is None:
        return []
    if (breakdown := cause.breakdown) is None:
        return ["### Cause", escaped(cause.text)]
    moved = breakdown.table.filter(pl.col("share").abs() >= LEAST_SHARE).head(MOST_PARTS)
    part = breakdown.part.capitalize()
    columns: CellWriters = {
        part: lambda row: row[breakdown.part],
        f"{breakdown.cost_label} before": lambda row: f"{row[f'{breakdown.cost}_before']:.1f}",
        "After": lambda row: f"{row[f'{breakdown.cost}_after']:.1f}",
        "Share of the change": lambda row: f"{min(row['share'], 1):.0%}",  # as the sentence has it
    }
    return [f"### {part}s that moved", escaped(cause.text), _table(moved, columns) if len(moved) else ""]


def table_section(title: str, rows: pl.DataFrame, columns: CellWriters) -> list[str]:
    """The paragraphs of a titled table, or none if it has no rows."""
    more = f"And {len(rows) - MOST_ROWS} more; `--json` lists them all." if len(rows) > MOST_ROWS else ""
    return [f"### {title}", _table(rows.head(MOST_ROWS), columns), more] if len(rows) else []


def _table(rows: pl.DataFrame, columns: CellWriters) -> str:
    """A Markdown table, without the columns in which every cell is empty."""
    cells = {title: [escaped(cell(row) or "") for row in rows.to_dicts()] for title, cell in columns.items()}
    return markdown_table({title: texts for title, texts in cells.items() if any(texts)})


def escaped(text: str) -> str:
    return markdown_text(_CONTROL.sub(" ", text))
