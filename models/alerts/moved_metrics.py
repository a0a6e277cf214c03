"""The part of an alert's title that says what its size is a figure of."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import median_low
from typing import NamedTuple

import polars as pl

from benchlake.models.alerts.counts import ALLOCATIONS, is_side_count
from benchlake.models.alerts.names import MOST_NAMED, shortened
from benchlake.models.metrics import COUNTER_PREFIX, METRICS, SIDE_METRICS, describe
from benchlake.models.units import format_value


class Move(NamedTuple):
    """One change, with the metric and unit of its series."""

    metric: str
    unit: str
    before: float
    after: float
    change_percent: float | None

    def is_like(self, size: float | None) -> bool:
        """As `moved_like`, for one change."""
        if size is None or self.change_percent is None:
            return size is self.change_percent
        return (self.change_percent > 0) == (size > 0)


def moved_like(size: float | None) -> pl.Expr:
    """True for the changes that went the way of an alert's size: up, down, or from zero if it has none."""
    percent = pl.col("change_percent")
    return percent.is_null() if size is None else ((percent > 0) == (size > 0)).fill_null(False)


def sizing_metrics(metrics: set[str]) -> set[str]:
    """Those that give an alert its size. Counts jump by far more than times do, so they give it only by themselves."""
    return {metric for metric in metrics if not is_side_count(metric)} or metrics & {ALLOCATIONS} or metrics


def with_metrics(title: str, moves: Sequence[Move], size: float | None, *, has_several: bool) -> str:
    """The title and the metrics of its size, as in `load: throughput, while latency rose` or `Pack (0 → 13 allocs)`.

    The clearest move comes first. `has_several` says that some of their tests have more than one watched metric,
    besides counts. Metrics that go without saying are not named.
    """
    sizing = sizing_metrics({move.metric for move in moves})
    sized = [move for move in moves if move.metric in sizing and move.is_like(size)]
    counts = [move for move in moves if is_side_count(move.metric)]
    if len(counts) == len(moves):
        ordered = [*sized, *counts]
        return f"{title}: {shortened(metric_names(ordered), 'metrics')} ({_levels(ordered)})"
    names = metric_names(sized)
    others = _other_moves([move for move in moves if move.metric in sizing and not move.is_like(size)], names)
    if counts:
        shown = sizing_metrics({move.metric for move in counts})
        first = next(move for move in counts if move.metric in shown)
        levels = _levels([move for move in counts if move.metric == first.metric])
        others.append(f"{_name(first.metric)} {_way(first)} ({levels})")
    if others or (has_several and _needs_names(sized)):
        title += f": {shortened(names, 'metrics')}"
    if size is None:
        title += f" ({_levels(sized)})"
    return f"{title}, while {' and '.join(others)}" if others else title


def _needs_names(moves: Sequence[Move]) -> bool:
    """True for a team's own metrics, and for a side metric that is another quantity than the main one, as memory is."""
    main_units = {move.unit for move in moves if move.metric not in SIDE_METRICS}
    side_units = {move.unit for move in moves if move.metric in SIDE_METRICS}
    return not any(move.metric in METRICS for move in moves) or not main_units >= side_units


def _way(move: Move) -> str:
    return "rose" if move.after > move.before else "fell"


def _other_moves(moves: Sequence[Move], named: list[str]) -> list[str]:
    """A clause such as `latency rose` for each way in which these changes went, without the metrics in `named`."""
    by_verb = defaultdict(list)
    for move in moves:
        if _name(move.metric) not in named:
            by_verb[_way(move) + (" from 0" if move.change_percent is None else "")].append(move)
    return [f"{shortened(metric_names(own), 'metrics')} {verb}" for verb, own in by_verb.items()]


def _levels(moves: Sequence[Move]) -> str:
    """Such as `2 → 13 allocs, 0 → 128 B`: for each of the first metrics, the levels of its median change."""
    by_measure = defaultdict(list)
    for move in moves:
        by_measure[move.metric, move.unit].append((move.after - move.before, move))
    middles = [median_low(own)[1] for own in list(by_measure.values())[:MOST_NAMED]]
    return ", ".join(map(_from_and_to, middles))


def _from_and_to(move: Move) -> str:
    """The unit is said once, unless the two levels have different scales."""
    before, _, unit = format_value(move.before, move.unit).partition(" ")
    after = format_value(move.after, move.unit)
    is_implied = move.before == 0 or after.partition(" ")[2] == unit
    return f"{before} → {after}" if is_implied else f"{before} {unit} → {after}"


def metric_names(moves: Sequence[Move]) -> list[str]:
    """What a sentence calls the metrics of these changes, each once."""
    return list(dict.fromkeys(map(_name, dict.fromkeys(move.metric for move in moves))))


def _name(metric: str) -> str:
    """A metric's name within a sentence. CSIT's many rates and latencies go by their family."""
    if metric not in METRICS:
        return metric.removeprefix(COUNTER_PREFIX)
    info = describe(metric)
    if info.family != "other":
        return info.family
    starts_with_acronym = info.label[:2].isupper()
    return info.label if starts_with_acronym else info.label[0].lower() + info.label[1:]
