"""Comparing a new result with the one that a run already holds for the same test."""

from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from typing import NamedTuple

import polars as pl

from benchlake.etl.lake.result_ids import SLOT, slot, slot_of
from benchlake.models.aliases import present_name
from benchlake.models.metrics import main_metric, present_measure
from benchlake.models.records import Result
from benchlake.models.units import format_value, to_base

HELD_COLUMNS = (
    *("result_id", "source_key", "test_id", "testbed", "start_time", "passed", "measurements"),
    *("telemetry_samples", "branch", "commit", "dut_version", "release", "commit_time"),
)
# Converting a unit can change a value's last digits.
_DIGITS = 13


class Figure(NamedTuple):
    metric: str
    unit: str
    value: float


class Held(NamedTuple):
    """What a result says, as far as it decides whether another one repeats it."""

    result_id: str
    source_key: str
    test_id: str
    testbed: str
    start_time: datetime
    passed: bool
    figures: frozenset[Figure]
    has_details: bool
    """Whether it has trials or telemetry, which an export of it lacks."""
    branch: str | None
    commit: str | None
    dut_version: str | None
    release: str | None
    commit_time: datetime | None

    def has_same_figures(self, other: "Held") -> bool:
        return self.passed == other.passed and self.figures == other.figures

    def repeats(self, held: "Held", *, is_dated: bool = True) -> bool:
        """True if this says nothing that `held` does not."""
        return self.figures <= held.figures and self._agrees_with(held, is_dated=is_dated)

    def extends(self, held: "Held", *, is_dated: bool = True) -> bool:
        """True if this has all the figures of `held`, and more, from the same execution."""
        is_as_detailed = self.has_details or not held.has_details
        return (
            frozenset() < held.figures < self.figures and is_as_detailed and self._agrees_with(held, is_dated=is_dated)
        )

    def _agrees_with(self, held: "Held", *, is_dated: bool) -> bool:
        labels = ("commit", "dut_version", "release", "commit_time")
        return (
            self.passed == held.passed
            and (self.start_time == held.start_time or not is_dated)
            and all(getattr(self, name) in (None, getattr(held, name)) for name in labels)
        )

    def describe(self) -> str:
        """Such as `12 ms of 2026-03-26 22:41`."""
        if self.figures:
            _, unit, value = min(self.figures, key=lambda each: (each.metric != main_metric(each.unit), each))
            outcome = format_value(value, unit)
        else:
            outcome = "a pass without a value" if self.passed else "a failure"
        return f"{outcome} of {self.start_time:%Y-%m-%d %H:%M}"


def as_held(result: Result, result_id: str, source_key: str, testbed: str) -> Held:
    return Held(
        result_id,
        source_key,
        result.test_id,
        testbed,
        result.start_time,
        result.passed,
        frozenset(_figure(each.metric, each.unit, each.value) for each in result.measurements),
        bool(result.telemetry) or any(each.trials for each in result.measurements),
        result.branch,
        result.commit,
        result.dut_version,
        result.release,
        result.commit_time,
    )


def held_results(results: pl.DataFrame, slots: Collection[str] | None = None) -> dict[str, Held]:
    """A run's stored results by slot: all of them, or those in these slots."""
    if results.is_empty():
        return {}
    chosen = results if slots is None else results.filter(SLOT.is_in(list(slots)))
    found = {}
    for row in chosen.select(HELD_COLUMNS).iter_rows(named=True):
        measurements = row.pop("measurements")
        found[slot_of(row["result_id"])] = Held(
            figures=frozenset(_figure(each["metric"], each["unit"], each["value"]) for each in measurements),
            has_details=bool(row.pop("telemetry_samples")) or any(each["trials"] for each in measurements),
            **row,
        )
    return found


def renamed_results(results: pl.DataFrame, aliases: Mapping[str, str]) -> dict[str, Held]:
    """The stored results whose tests have been renamed, by the slot of the name that an export gives them."""
    slots = {}
    for result_id, test_id, *place in results.select("result_id", "test_id", "testbed", "side", "repeat").rows():
        if (name := present_name(test_id, aliases)) != test_id:
            slots[slot_of(result_id)] = slot(name, tuple(place))
    return {slots[stored]: held for stored, held in held_results(results, slots).items()}


def conflict_cause(run: object, held: Held, new: Held, count: int) -> str:
    """Why a file is refused, of which `count` results would replace different ones."""
    others = f", and so for {count - 1} more of its results" if count > 1 else ""
    return (
        f"it would replace {held.describe()} by {new.describe()} for {new.test_id[:80]!r} in {run}, "
        f"which came from {held.source_key[-80:]}{others}; to keep both, give this file its own --testbed or --build; "
        "if it is a correction, pass --replace"
    )


def outgrown(stored: Iterable[Held], tests: Collection[tuple[str, str]]) -> list[Held]:
    """The stored results that a file with these ids and testbeds now has only with more parameters."""
    with_parameters = {(test_id.partition("[")[0], testbed) for test_id, testbed in tests if "[" in test_id}
    return [
        held
        for held in stored
        if (held.test_id, held.testbed) not in tests
        and (held.test_id.partition("[")[0], held.testbed) in with_parameters
    ]


def outgrown_cause(run: object, held: Held) -> str:
    return (
        f"{held.test_id[:80]!r} is stored from it in {run}, without a column or key that is now read as a parameter; "
        "to keep that name and its alerts, call the column detail.NAME; to take the new name, pass --replace"
    )


def replacement_note(run: object, held: Held, new: Held | None) -> str:
    outcome = f"is replaced by {new.describe()}" if new else "is taken out, as the file no longer has it there"
    return f"{held.test_id[:80]!r} in {run}: {held.describe()} {outcome}"


def _figure(metric: str, unit: str, value: float) -> Figure:
    """A lake may hold values in a spelling of their unit that was not converted when they were stored."""
    value, base = to_base(value, unit)
    name, _ = present_measure(metric, unit)
    return Figure(name, base, float(f"{value:.{_DIGITS}g}"))
