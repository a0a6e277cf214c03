"""A report as Markdown, for a CI job's page or a pull request, and as JSON."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

import msgspec
import polars as pl

from benchlake.etl.workflows.ab.report import AbReport
from benchlake.etl.workflows.gate.outcomes import VANISHED
from benchlake.etl.workflows.gate.summary import LONGEST_MESSAGE, CellWriters, cause_section, escaped, table_section
from benchlake.models.causes.cause import Cause
from benchlake.models.comparison import BETTER, TOO_FEW, UNCLEAR, WORSE
from benchlake.models.units import format_value

HEADLINES = {"pass": "No regression", "regression": "Regression", "nothing to judge": "Cannot tell"}
_SERIES_TITLES = {WORSE: "Worse", TOO_FEW: "Undecided", BETTER: "Better", UNCLEAR: "No clear change"}


def _percent_text(change: float, sign: str = "+") -> str:
    """A change with a second decimal if it is under 1%, as that of instructions often is."""
    digits = 2 if abs(change) < 1 else 1
    return f"{round(change, digits) or 0.0:{sign}.{digits}f}%"  # never -0


def _bounds_text(row: dict[str, Any]) -> str:
    if row["change_low"] is None or row["change_high"] is None:
        return ""
    return f"{_percent_text(row['change_low'])} to {_percent_text(row['change_high'])}"


_SERIES: CellWriters = {
    "Test": lambda row: row["test_id"],
    "Metric": lambda row: row["metric"],
    "Before": lambda row: format_value(row["ref_value"], row["unit"]),
    "After": lambda row: format_value(row["cmp_value"], row["unit"]),
    "Change": lambda row: "from zero" if row["change_percent"] is None else _percent_text(row["change_percent"]),
    "Could be": _bounds_text,
    "Pairs": lambda row: str(row["pairs"]),
    "Function": lambda row: row["suspect"],
}
_OUTCOMES: CellWriters = {
    "Test": lambda row: row["test_id"],
    "Outcome": lambda row: row["outcome"],
    "Message": lambda row: _shortened(row["message"]),
}


def as_markdown(report: AbReport) -> str:
    def series(verdict: str) -> list[str]:
        rows = [row for row in report.series if row.verdict == verdict]
        return table_section(_SERIES_TITLES[verdict], _table_of(rows), _SERIES)

    def tests(title: str, *, blamed: bool) -> list[str]:
        return table_section(title, _table_of([test for test in report.tests if test.blamed == blamed]), _OUTCOMES)

    parts = [
        f"## {HEADLINES[report.status]}",
        f"Judged {escaped(report.subject)} against {escaped(report.reference)}.",
        *map(escaped, [*report.gaps, _effort(report), _sensitivity(report), *report.notes, _advice(report)]),
        *series(WORSE),
        *cause_section(_without_noise(report.cause)),
        *tests("Tests that newly fail, vanished or lost a value", blamed=True),
        *series(TOO_FEW),
        *series(BETTER),
        *series(UNCLEAR),
        *tests("Not held against this commit", blamed=False),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def as_json(report: AbReport) -> str:
    """One JSON object with every row. `functions` has the profiles' rows, if there are any."""
    cause = report.cause
    document = {
        "status": report.status,
        **msgspec.to_builtins(msgspec.structs.replace(report, cause=None)),
        "detectable_percent": detectable_percent(report),
        "suspect": cause.suspect if cause else None,
        "cause": cause.text if cause else None,
        "functions": json.loads(cause.breakdown.table.write_json()) if cause and cause.breakdown else [],
    }
    return json.dumps(document) + "\n"


def detectable_percent(report: AbReport) -> float | None:
    """The smallest worsening that would have shown in every series that is not worse. None if that is unknown."""
    rows = [row for row in report.series if row.verdict != WORSE]
    sizes = [max(row.worst_percent, row.least_percent) for row in rows if row.worst_percent is not None]
    return max(sizes) if rows and len(sizes) == len(rows) else None


def _effort(report: AbReport) -> str:
    if not report.pairs:
        return ""
    counts = Counter(_SERIES_TITLES[row.verdict].lower() for row in report.series)
    verdicts = ", ".join(f"{count} {name}" for name, count in counts.items()) or "none"
    return f"Pairs of runs: {report.pairs}, in {report.seconds:.1f} s. Series: {verdicts}."


def _sensitivity(report: AbReport) -> str:
    if report.status == "regression" or (size := detectable_percent(report)) is None:
        return ""
    return f"A change for the worse of over {_percent_text(size, sign='')} would have been seen."


def _without_noise(cause: Cause | None) -> Cause | None:
    """Without a suspect, a table of functions would only rank the noise of their samples."""
    return cause._replace(breakdown=None) if cause and not cause.suspect else cause


def _advice(report: AbReport) -> str:
    has_vanished = any(test.outcome == VANISHED for test in report.tests)
    return "If the commit leaves tests out on purpose, add --subset." if has_vanished else ""


def _shortened(message: str) -> str:
    """A message that fits a cell. Its start names the command, and its end has a compiler's last words."""
    half = LONGEST_MESSAGE // 2
    return message if len(message) <= LONGEST_MESSAGE else f"{message[:half]} ... {message[-half:]}"


def _table_of(rows: Sequence[msgspec.Struct]) -> pl.DataFrame:
    return pl.DataFrame(msgspec.to_builtins(rows), infer_schema_length=None)
