"""Finding the two neighbouring commits that have a step between them."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from benchlake.etl.workflows.backfill.known import CommitPair, Known, Series
from benchlake.etl.workflows.backfill.steps import SeriesStep, detected_steps
from benchlake.etl.workflows.bisect.posterior import StepPosterior
from benchlake.etl.workflows.bisect.search import ATTEMPTS, CONFIRMING_CONFIDENCE, FEWEST_PAIRS, LEAST_SHARE
from benchlake.etl.workflows.measuring.pairs import GapEstimate, gap
from benchlake.models.arrays import Floats, Mask, Positions

LIKELY = 0.9
"""Neighbours with this chance of having the step are compared. It can be low, as their runs are needed anyway."""
MOST_PAIRS = 30
"""A step that so many pairs do not show is taken to lie elsewhere."""
MOST_RUNS_IN_DOUBT = 30
"""If the commits that may have a step have so many runs, it is too faint to place."""
SKIPS_IN_A_ROW = 4
"""Once so many tries in a row have failed, the commits between them are taken to fail too."""

PairsVerdict = Literal["confirmed", "refuted", "open"]


class ConfirmedStep(NamedTuple):
    series: Series
    neighbours: CommitPair
    gap: GapEstimate


def estimate(known: Known, series: Series, neighbours: CommitPair) -> GapEstimate | None:
    """The gap between two commits by their pairs of measurements, or None if those are too few."""
    comparison = known.comparisons.get(neighbours)
    gaps = comparison.gaps.get(series.name, []) if comparison else []
    return GapEstimate.of(gaps, CONFIRMING_CONFIDENCE) if len(gaps) >= FEWEST_PAIRS else None


def verdict(known: Known, step: SeriesStep, neighbours: CommitPair) -> PairsVerdict:
    """Whether the pairs of measurements of two commits show this step, or a good part of it."""
    if (found := estimate(known, step.series, neighbours)) is None:
        return "open"
    least_share, greatest_share = sorted((found.low / step.size, found.high / step.size))
    if greatest_share < LEAST_SHARE:
        return "refuted"
    if least_share > 0:
        return "confirmed"
    return "refuted" if found.pairs >= MOST_PAIRS else "open"


def confirmed_steps(known: Known) -> list[ConfirmedStep]:
    """The detector's steps that pairs of measurements have confirmed where it has them, the largest first."""
    steps = [step for series in known.series for step in detected_steps(series)]
    return list(filter(None, (_confirmed(known, step) for step in sorted(steps, key=lambda step: -abs(step.size)))))


def _confirmed(known: Known, step: SeriesStep) -> ConfirmedStep | None:
    for neighbours in known.comparisons:
        found = estimate(known, step.series, neighbours) if neighbours.hold(step.beside) else None
        if found and verdict(known, step, neighbours) == "confirmed":
            return ConfirmedStep(step.series, neighbours, found)
    return None


def locate(known: Known, step: SeriesStep) -> CommitPair | int | None:
    """The neighbours that likely have the step, or else the commit to measure next. None if it cannot be placed."""
    if confirmed := _confirmed(known, step):
        return confirmed.neighbours
    positions = step.series.positions[step.start : step.end]
    span = np.arange(positions[0], positions[-1] + 1)
    is_usable = _usable(known, step.series)[span]
    usable = span[is_usable]
    refuted = [
        each.before
        for each in known.comparisons
        if each.before in span and each.after in span and verdict(known, step, each) == "refuted"
    ]
    chances = np.diff(_chances_of_having(step, span)[is_usable])
    chances[np.isin(usable[:-1], refuted)] = 0
    if len(refuted) >= ATTEMPTS or not chances.any():
        return None
    return _choose(known, usable, chances / chances.sum())


def _chances_of_having(step: SeriesStep, span: Positions) -> Floats:
    """For each commit of `span`, the probability that it has the step."""
    series = step.series
    posterior = StepPosterior(len(span), step.size)
    for run in range(step.start, step.end):
        posterior.add(0, int(series.positions[run] - span[0]), gap(step.level, float(series.values[run])))
    return posterior.cumulative()


def _choose(known: Known, usable: Positions, chances: Floats) -> CommitPair | int | None:
    """As `locate`, given the chance that the step lies after each usable commit."""
    best = int(chances.argmax())
    if chances[best] >= LIKELY:
        return CommitPair(int(usable[best]), int(usable[best + 1]))
    having = np.concatenate(([0], chances.cumsum()))
    doubt = np.minimum(having, 1 - having)
    in_doubt = usable[doubt >= min((1 - LIKELY) / 2, doubt.max())]
    if sum(known.runs[position] for position in in_doubt.tolist()) >= MOST_RUNS_IN_DOUBT:
        return None
    return _away_from_skips(known, int(usable[doubt.argmax()]))


def _away_from_skips(known: Known, position: int) -> int:
    """The commit, unless it is untried and beside a skipped one: then the middle of the untried commits there."""
    if known.runs[position] or known.skipped.isdisjoint((position - 1, position + 1)):
        return position
    tried = [-1, *known.skipped, *+known.runs, known.commits]
    low = max(each for each in tried if each < position)
    high = min(each for each in tried if each > position)
    return (low + high) // 2


def _usable(known: Known, series: Series) -> Mask:
    """For each commit, whether it has given the series a value, or may yet."""
    is_usable = np.ones(known.commits, bool)
    is_usable[list(+known.runs)] = False
    is_usable[series.positions] = True
    is_usable[list(known.skipped)] = False
    for first, last in _rows_of_failures(is_usable, series):
        is_usable[first:last] = False
    return is_usable


def _rows_of_failures(is_usable: Mask, series: Series) -> Iterator[tuple[int, int]]:
    """The first and the last of each long row of failed commits that has no measured commit within it."""
    failed = np.flatnonzero(~is_usable)
    for low, high in pairwise([-1, *np.unique(series.positions), len(is_usable)]):
        between = failed[(failed > low) & (failed < high)]
        if len(between) >= SKIPS_IN_A_ROW:
            yield int(between[0]), int(between[-1])
