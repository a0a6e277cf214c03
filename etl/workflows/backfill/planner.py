"""What to measure next. It depends only on what is known, so an interrupted backfill goes on where it was."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from benchlake.etl.workflows.backfill.known import CommitPair, Known, PairedRounds, Series
from benchlake.etl.workflows.backfill.locating import MOST_PAIRS, locate, verdict
from benchlake.etl.workflows.backfill.steps import SeriesStep, detected_steps, strays, suspected_steps
from benchlake.etl.workflows.backfill.survey import survey

FEWEST_ROUNDS = 3
"""The detector needs three runs on each side of a step, and a cause pools three profiles on each."""
MOST_ROUNDS_FOR_ALERT = 8
"""If so many runs on each side have not put an alert there, more will not either."""
MOST_RUNS_OF_STRAY = 5
"""So many runs outweigh the cost of the two steps that the detector needs for a level of their own."""


class MeasureCommit(NamedTuple):
    """Give a commit another run."""

    position: int


class CompareNeighbours(NamedTuple):
    """Give two neighbours another run each, measured back to back, and profile them."""

    before: int
    after: int


BackfillTask = MeasureCommit | CompareNeighbours


def tasks(known: Known, samples: int) -> Iterator[BackfillTask]:
    """What is left to do, the most useful first. Do one, and then ask again."""
    yield from map(MeasureCommit, survey(known, samples))
    for find_steps in (detected_steps, suspected_steps):
        steps = [step for series in known.series for step in find_steps(series)]
        for step in sorted(steps, key=lambda step: -abs(step.size)):
            yield from _tasks_for_step(known, step)
    for series in known.series:
        unsettled = [position for position in strays(series) if known.runs[position] < MOST_RUNS_OF_STRAY]
        wanted = (*unsettled, *_gaps_in_drifts(known, series, samples))
        yield from (MeasureCommit(position) for position in wanted if position not in known.skipped)


def _tasks_for_step(known: Known, step: SeriesStep) -> Iterator[BackfillTask]:
    place = locate(known, step)
    if isinstance(place, int):
        yield MeasureCommit(place)
    elif place and _needs_round(known, step, place):
        yield CompareNeighbours(*place)


def _needs_round(known: Known, step: SeriesStep, neighbours: CommitPair) -> bool:
    """True until pairs confirm the step, both commits are profiled, and the lake has an alert between them."""
    comparison = known.comparisons.get(neighbours, PairedRounds())
    if not known.skipped.isdisjoint(neighbours):
        return False
    if verdict(known, step, neighbours) != "confirmed":
        return comparison.rounds < MOST_PAIRS  # a test that keeps failing gives no pairs
    # New runs of the later commit come after its old ones, so they cannot move an alert that lies among those.
    settled = {neighbours, CommitPair(neighbours.after, neighbours.after)}
    lacks_alert = known.alerts.isdisjoint(settled) and comparison.rounds < MOST_ROUNDS_FOR_ALERT
    return lacks_alert or comparison.profiled_rounds < FEWEST_ROUNDS


def _gaps_in_drifts(known: Known, series: Series, samples: int) -> Iterator[int]:
    """The commits that give each drift twice the survey's detail, in which a row of small steps may come apart."""
    widest = max(1, known.commits / samples / 2)
    tried = sorted({*known.skipped, *+known.runs})
    for first, last in series.drifts:
        within = [each for each in tried if series.positions[first] <= each <= series.positions[last]]
        yield from ((low + high) // 2 for low, high in pairwise(within) if high - low > widest + 1)
