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

MOST_ROWS = 25
MOST_PARTS = 5
# A part with a smaller share of the change is not listed as having moved.
LEAST_SHARE = 0.05
LONGEST_MESSAGE = 200
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")

Row = dict[str, Any]
Columns = dict[str, Callable[[Row], str | None]]


def _change(row: Row) -> str:
    if row["change_percent"] is not None:
        return f"{row['change_percent']:+.1f}%"
    return "from zero" if row["ref_n"] else "no reference"


_TEST: Columns = {"Testbed": lambda row: row["testbed"], "Test": lambda row: row["test_id"]}
_SERIES: Columns = _TEST | {
    "Metric": lambda row: row["metric"],
    "Before": lambda row: format_value(row["ref_mean"], row["unit"]),
    "After": lambda row: format_value(row["cmp_mean"], row["unit"]),
    "Change": _change,
    "Runs": lambda row: f"{row['ref_n']} and {row['cmp_n']}",
    "Noise from": lambda row: row["noise_from"],
}
_BEHIND: Columns = _TEST | {
    "Metric": _SERIES["Metric"],
    "Trend": _SERIES["Before"],
    "Newest run": lambda row: format_value(row["newest_main"], row["unit"]),
    "This build": _SERIES["After"],
}
_OUTCOMES: Columns = _TEST | {
    "Outcome": lambda row: row["outcome"],
    "Message": lambda row: (row["message"] or "")[:LONGEST_MESSAGE],
}


def as_markdown(judged: Judgement) -> str:
    series = judged.series
    tests = judged.tests
    counts = {"Series": Counter(series["verdict"]), "Tests": Counter(tests["outcome"])}
    parts = [
        f"## {judged.headline}",
        f"Judged {_text(judged.subject)} against {_text(judged.reference)}.",
        "\n".join(
            f"- **{label}:** {', '.join(f'{count} {name}' for name, count in found.items())}"
            for label, found in counts.items()
            if found
        ),
        *map(_text, [*judged.notes[:MOST_ROWS], *_advice(judged)]),
        *_section("Worse", series.filter(verdict=WORSE), _SERIES | _suspect_column(judged.cause)),
        *_cause(judged.cause),
        *_section("Tests that newly fail, vanished or lost a value", tests.filter("blamed"), _OUTCOMES),
        *_section("Better", series.filter(verdict=BETTER), _SERIES),
        *_section("Already worse on the main branch", series.filter("inherited"), _SERIES),
        *_section("Worse than the main branch's newest run", series.drop_nulls("newest_main"), _BEHIND),
        *_section("Too few to judge", series.filter(verdict=TOO_FEW), _SERIES),
        *_section("Not held against this build", tests.filter(~pl.col("blamed")), _OUTCOMES),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def as_json(judged: Judgement) -> str:
    cause = judged.cause
    document = {
        **{name: getattr(judged, name) for name in ("status", "subject", "reference", "notes", "gaps")},
        "suspect": cause.suspect if cause else None,
        "cause": cause.text if cause else None,
        "series": json.loads(judged.series.write_json()),
        "tests": json.loads(judged.tests.write_json()),
        "nodes": [],
    }
    if cause and cause.breakdown:
        document[f"{cause.breakdown.part}s"] = json.loads(cause.breakdown.table.write_json())
    return json.dumps(document) + "\n"


def _advice(judged: Judgement) -> list[str]:
    cures = {
        "If the build left tests out on purpose, check it with --subset.": VANISHED in judged.tests["outcome"],
        "If a metric was removed or changed on purpose, mute it in benchlake.toml, or leave it out with --where.": (
            judged.tests["outcome"].is_in(lost_values.BLAMED).any()
        ),
        "A verdict needs three earlier runs, or repeated runs or trials on both sides.": (
            TOO_FEW in judged.series["verdict"]
        ),
        "No passed test has a watched metric.": judged.series.is_empty()
        and not judged.notes
        and not judged.tests["blamed"].any(),
    }
    return [cure for cure, applies in cures.items() if applies]


def _suspect_column(cause: Cause | None) -> Columns:
    heading = cause.breakdown.part.capitalize() if cause and cause.breakdown else "Suspect"
    return {heading: lambda row: row["suspect"]}


def _cause(cause: Cause | None) -> list[str]:
    """The section on the cause, with the parts that moved most if the evidence has parts."""
    if cause is None:
        return []
    if (breakdown := cause.breakdown) is None:
        return ["### Cause", _text(cause.text)]
    moved = breakdown.table.filter(pl.col("share").abs() >= LEAST_SHARE).head(MOST_PARTS)
    part = breakdown.part.capitalize()
    columns: Columns = {
        part: lambda row: row[breakdown.part],
        f"{breakdown.cost_label} before": lambda row: f"{row[f'{breakdown.cost}_before']:.1f}",
        "After": lambda row: f"{row[f'{breakdown.cost}_after']:.1f}",
        "Share of the change": lambda row: f"{row['share']:.0%}",
    }
    return [f"### {part}s that moved", _text(cause.text), _table(moved, columns) if len(moved) else ""]


def _section(title: str, rows: pl.DataFrame, columns: Columns) -> list[str]:
    more = f"And {len(rows) - MOST_ROWS} more; `--json` lists them all." if len(rows) > MOST_ROWS else ""
    return [f"### {title}", _table(rows.head(MOST_ROWS), columns), more] if len(rows) else []


def _table(rows: pl.DataFrame, columns: Columns) -> str:
    cells = {title: [_text(cell(row) or "") for row in rows.to_dicts()] for title, cell in columns.items()}
    return markdown_table({title: texts for title, texts in cells.items() if any(texts)})


def _text(text: str) -> str:
    return markdown_text(_CONTROL.sub(" ", text))
