"""Measuring commits in turns with the reference commit, and taking the machine's drift out of their values.

The reference is the same code throughout a backfill. So if it now takes 5% longer than it did at first, the machine is
5% slower, and so is the commit that was measured beside it.
"""

import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from statistics import median
from typing import NamedTuple

from msgspec.structs import replace

from benchlake.etl.workflows.backfill.known import SeriesName
from benchlake.etl.workflows.measuring.pairs import gap
from benchlake.models.records import Measurement, Result
from benchlake.models.units import is_rate

SeriesValues = dict[SeriesName, float]
Execute = Callable[[str], list[Result]]
"""Runs the benchmark once at a commit."""


class PairedExecution(NamedTuple):
    """What the benchmark gave for a commit, and what it gave for the reference just before or after."""

    results: list[Result]
    reference: list[Result]


class CorrectedRun(NamedTuple):
    """A commit's results. Each value is the median of its executions without the drift, which are its trials."""

    results: list[Result]
    measured: dict[SeriesName, list[float]]
    """The trials as they were measured."""


def measure_round(
    commits: Sequence[str], reference: str, repeats: int, execute: Execute, chance: random.Random
) -> list[list[PairedExecution]]:
    """Execute the commits and the reference in turns, `repeats` times. Returns the executions of each commit."""
    executions: list[list[PairedExecution]] = [[] for _ in commits]
    places = chance.sample(range(len(commits)), len(commits))
    order = [*places, None] if chance.random() < 1 / 2 else [None, *places]
    for _ in range(repeats):
        results = {place: execute(reference if place is None else commits[place]) for place in order}
        for place, own in enumerate(executions):
            own.append(PairedExecution(results[place], results[None]))
        order.reverse()  # so that going first favours no commit
    return executions


def levels_of(executions: Iterable[list[Result]]) -> SeriesValues:
    """The median of each metric over some executions of one commit."""
    values = defaultdict(list)
    for results in executions:
        for name, each in _by_name(results).items():
            values[name].append(each.value)
    return {name: median(own) for name, own in values.items()}


def gaps_of(before: Sequence[PairedExecution], after: Sequence[PairedExecution]) -> dict[SeriesName, list[float]]:
    """For each metric, the gap between two commits in each turn of a round."""
    gaps = defaultdict(list)
    for first, second in zip(before, after, strict=True):
        later = _by_name(second.results)
        for name, each in _by_name(first.results).items():
            if name in later:
                gaps[name].append(gap(each.value, later[name].value))
    return dict(gaps)


def run_of(executions: Sequence[PairedExecution], levels: SeriesValues) -> CorrectedRun:
    """Sum up a commit's executions. `levels` are the reference's first values. A test fails if it never passed."""
    results: dict[str, Result] = {}
    described: dict[SeriesName, Measurement] = {}
    measured = defaultdict(list)
    corrected = defaultdict(list)
    for execution in executions:
        results |= {each.test_id: each for each in execution.results if each.passed or each.test_id not in results}
        slowdowns = _slowdowns(execution.reference, levels)
        # For a test that the reference lacks, the other tests tell the machine's speed.
        usual = median(slowdowns.values()) if slowdowns else 1.0
        for name, each in _by_name(execution.results).items():
            described[name] = each
            measured[name].append(each.value)
            corrected[name].append(each.value / slowdowns.get(name, usual) ** _power_of_slowdown(each))
    measurements = defaultdict(list)
    for name, trials in corrected.items():
        measurements[name.test_id].append(described[name]._replace(value=median(trials), stdev=None, trials=trials))
    return CorrectedRun(
        [replace(each, measurements=measurements[each.test_id]) for each in results.values()], dict(measured)
    )


def _slowdowns(reference: list[Result], levels: SeriesValues) -> SeriesValues:
    """For each metric that depends on the machine's speed, how many times slower the reference is than at first."""
    return {
        name: (each.value / levels[name]) ** power
        for name, each in _by_name(reference).items()
        if (power := _power_of_slowdown(each)) and each.value > 0 and levels.get(name, 0) > 0
    }


def _power_of_slowdown(measurement: Measurement) -> int:
    """1 if the metric grows as the machine slows down, -1 if it shrinks, and 0 for such as memory and counts."""
    is_bare_number = measurement.metric == "value" and not measurement.unit
    if is_bare_number:
        return 1 if measurement.better == "lower" else -1
    if measurement.unit == "s":
        return 1
    return -1 if is_rate(measurement.unit) else 0


def _by_name(results: list[Result]) -> dict[SeriesName, Measurement]:
    return {SeriesName(result.test_id, each.metric): each for result in results for each in result.measurements}
