"""Summaries of results, to compare a new one with the one that a run already has for the same test."""

from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from typing import NamedTuple

import polars as pl

from benchlake.etl.ingest.runs.rows import IncomingResult
from benchlake.etl.lake.result_ids import SLOT, slot, slot_of
from benchlake.models.history.aliases import present_name
from benchlake.models.metrics import main_metric, respell_measure
from benchlake.models.records import Result
from benchlake.models.units import format_value, to_base

SUMMARY_COLUMNS = (
    *("result_id", "source_key", "test_id", "testbed", "start_time", "passed", "measurements"),
    *("telemetry_samples", "branch", "commit", "dut_version", "release", "commit_time"),
)
# Converting a unit can change a value's last digits, so only this many are compared.
_COMPARED_DIGITS = 13


class MeasuredValue(NamedTuple):
    """A measurement in its base unit, rounded for comparing."""

    metric: str
    unit: str
    value: float


class ResultSummary(NamedTuple):
    """The parts of a result that decide whether another one repeats it."""

    result_id: str
    source_key: str
    test_id: str
    testbed: str
    start_time: datetime
    passed: bool
    figures: frozenset[MeasuredValue]
    has_details: bool
    """Whether it has trials or telemetry, which an export of it lacks."""
    branch: str | None
    commit: str | None
    dut_version: str | None
    release: str | None
    commit_time: datetime | None

    def has_same_figures(self, other: "ResultSummary") -> bool:
        return self.passed == other.passed and self.figures == other.figures

    def repeats(self, old: "ResultSummary", *, is_dated: bool = True) -> bool:
        """True if this says nothing that `old` does not. Without `is_dated`, their times are not compared."""
        return self.figures <= old.figures and self._agrees_with(old, is_dated=is_dated)

    def extends(self, old: "ResultSummary", *, is_dated: bool = True) -> bool:
        """True if this has all the figures of `old`, and more, from the same execution."""
        is_as_detailed = self.has_details or not old.has_details
        return frozenset() < old.figures < self.figures and is_as_detailed and self._agrees_with(old, is_dated=is_dated)

    def _agrees_with(self, old: "ResultSummary", *, is_dated: bool) -> bool:
        """True if both have the same outcome and time, and each label that this one has is the other's too."""
        labels = ("commit", "dut_version", "release", "commit_time")
        return (
            self.passed == old.passed
            and (self.start_time == old.start_time or not is_dated)
            and all(getattr(self, name) in (None, getattr(old, name)) for name in labels)
        )

    def describe(self) -> str:
        """The main value and the time, such as `12 ms of 2026-03-26 22:41`."""
        if self.figures:
            _, unit, value = min(self.figures, key=lambda each: (each.metric != main_metric(each.unit), each))
            outcome = format_value(value, unit)
        else:
            outcome = "a pass without a value" if self.passed else "a failure"
        return f"{outcome} of {self.start_time:%Y-%m-%d %H:%M}"


def summarise(result: Result, result_id: str, source_key: str, testbed: str) -> ResultSummary:
    """The summary of a result that was just read."""
    return ResultSummary(
        result_id,
        source_key,
        result.test_id,
        testbed,
        result.start_time,
        result.passed,
        frozenset(_comparable_value(each.metric, each.unit, each.value) for each in result.measurements),
        bool(result.telemetry) or any(each.trials for each in result.measurements),
        result.branch,
        result.commit,
        result.dut_version,
        result.release,
        result.commit_time,
    )


def summarise_incoming(candidate: IncomingResult) -> ResultSummary:
    return summarise(candidate.result, candidate.result_id, candidate.source_key, candidate.place[0])


def stored_summaries(results: pl.DataFrame, slots: Collection[str] | None = None) -> dict[str, ResultSummary]:
    """Summaries of a run's stored results by slot: of all of them, or of those in these slots."""
    if results.is_empty():
        return {}
    chosen = results if slots is None else results.filter(SLOT.is_in(list(slots)))
    found = {}
    for row in chosen.select(SUMMARY_COLUMNS).iter_rows(named=True):
        measurements = row.pop("measurements")
        found[slot_of(row["result_id"])] = ResultSummary(
            figures=frozenset(_comparable_value(each["metric"], each["unit"], each["value"]) for each in measurements),
            has_details=bool(row.pop("telemetry_samples")) or any(each["trials"] for each in measurements),
            **row,
        )
    return found


def renamed_summaries(results: pl.DataFrame, aliases: Mapping[str, str]) -> dict[str, ResultSummary]:
    """The stored results whose tests have been renamed, by the slot of the name that an export gives them."""
    slots = {}
    for result_id, test_id, *place in results.select("result_id", "test_id", "testbed", "side", "repeat").rows():
        if (name := present_name(test_id, aliases)) != test_id:
            slots[slot_of(result_id)] = slot(name, tuple(place))
    return {slots[stored]: old for stored, old in stored_summaries(results, slots).items()}


def conflict_cause(run: object, old: ResultSummary, new: ResultSummary, count: int) -> str:
    """Why a file is refused, of which `count` results would replace different ones."""
    others = f", and so for {count - 1} more of its results" if count > 1 else ""
    return (
        f"it would replace {old.describe()} by {new.describe()} for {new.test_id[:80]!r} in {run}, "
        f"which came from {old.source_key[-80:]}{others}; to keep both, give this file its own --testbed or --build; "
        "if it is a correction, pass --replace"
    )


def outgrown_results(stored: Iterable[ResultSummary], tests: Collection[tuple[str, str]]) -> list[ResultSummary]:
    """The stored results whose tests a file now has only under longer names, with more parameters.

    `tests` has the id and the testbed of each of the file's results.
    """
    with_parameters = {(test_id.partition("[")[0], testbed) for test_id, testbed in tests if "[" in test_id}
    return [
        old
        for old in stored
        if (old.test_id, old.testbed) not in tests and (old.test_id.partition("[")[0], old.testbed) in with_parameters
    ]


def outgrown_cause(run: object, old: ResultSummary) -> str:
    """Why a file is refused that would store a result again under a longer name."""
    return (
        f"{old.test_id[:80]!r} is stored from it in {run}, without a column or key that is now read as a parameter; "
        "to keep that name and its alerts, call the column detail.NAME; to take the new name, pass --replace"
    )


def replacement_note(run: object, old: ResultSummary, new: ResultSummary | None) -> str:
    """The line that tells the user that a result was replaced, or with None that it was taken out."""
    outcome = f"is replaced by {new.describe()}" if new else "is taken out, as the file no longer has it there"
    return f"{old.test_id[:80]!r} in {run}: {old.describe()} {outcome}"


def _comparable_value(metric: str, unit: str, value: float) -> MeasuredValue:
    """A measurement with its present name, in its base unit, and rounded.

    A lake may hold values in a spelling of their unit that was not converted when they were stored.
    """
    value, base = to_base(value, unit)
    name, _ = respell_measure(metric, unit)
    return MeasuredValue(name, base, float(f"{value:.{_COMPARED_DIGITS}g}"))
