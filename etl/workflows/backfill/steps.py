"""The places in a series that deserve a closer look: the detector's steps, fainter ones, and commits that stand out."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from benchlake.etl.workflows.backfill.known import CommitPair, Series
from benchlake.etl.workflows.measuring.pairs import gap
from benchlake.models.arrays import Floats, Positions
from benchlake.models.detection.noise import fit, noise_of_differences
from benchlake.models.detection.partitioning import OUTLIER_SCORE, cheapest_steps
from benchlake.models.detection.periods import History
from benchlake.models.detection.scaling import rescaled
from benchlake.models.detection.stretches import Stretches

SUSPECT_PENALTY = OUTLIER_SCORE**2 + 0.5
"""What a suspected step must gain: just more than one outlier can. The detector asks for more, but a wrong suspicion
costs only a few runs, and raises no alert."""
FEWEST_COMMITS = 4
"""Fewer say nothing about the noise."""
STRAY_DEVIATIONS = 3.5
"""A commit this far from its level may have a change that lasted too briefly for other commits to show it."""
LEAST_SHARE_OF_DRIFT = 1 / 3
"""A jump between two runs that makes this much of a drift is a step: with few runs, a row of them looks gradual."""
CLEAR_JUMP = 4
"""It must also be this many times the median jump, which normal noise gives less than once in a hundred."""
_DEVIATIONS_PER_MEDIAN = 1.4826  # normal noise's deviation over its median distance from the level


class SeriesStep(NamedTuple):
    """A change of level in a series. `start`, `point` and `end` are indexes of its runs."""

    series: Series
    start: int
    """The first run of the old level."""
    point: int
    """The first run of the new level."""
    end: int
    """One more than the last run of the new level."""
    level: float
    """The old level."""
    size: float
    """The `gap` from the old level to the new one."""

    @property
    def beside(self) -> CommitPair:
        """The commits of the runs on either side. They need not be neighbours yet."""
        return CommitPair(*self.series.positions[self.point - 1 : self.point + 1].tolist())


def detected_steps(series: Series) -> list[SeriesStep]:
    """The steps that the lake's detector has found."""
    return _steps_between(series, series.level_starts)


def suspected_steps(series: Series) -> list[SeriesStep]:
    """Other steps, which a laxer search finds. The few runs of a survey are often too few for the detector."""
    first_runs, values = _by_commit(series)
    if len(values) < FEWEST_COMMITS:
        return []
    whole = Stretches.of(np.array([len(values)]))
    history = History.of(*rescaled(values, whole), whole)
    penalty = np.full(len(values), SUSPECT_PENALTY)
    rough = cheapest_steps(history.values, whole, noise_of_differences(history), penalty)
    # Where steps are many, they spoil many differences, and the noise around the levels is the better estimate.
    starts = cheapest_steps(history.values, whole, fit(history, rough).noise, penalty)
    steps = _steps_between(series, [0, *first_runs[starts].tolist()])
    return [step for step in steps if step.point not in series.level_starts]


def strays(series: Series) -> list[int]:
    """The commits whose runs all lie far to one side of their level."""
    gaps = _gaps_from_levels(series)
    first_runs, _ = _by_commit(series)
    far = max(STRAY_DEVIATIONS * noise_of(series), series.least_size)
    is_stray = (np.minimum.reduceat(gaps, first_runs) > far) | (np.maximum.reduceat(gaps, first_runs) < -far)
    return list(series.positions[first_runs[is_stray]].tolist())


def noise_of(series: Series) -> float:
    """The deviation of a commit's first run from its level, as a gap."""
    first_runs, _ = _by_commit(series)
    return _DEVIATIONS_PER_MEDIAN * float(np.median(np.abs(_gaps_from_levels(series)[first_runs])))


def _gaps_from_levels(series: Series) -> Floats:
    bounds = pairwise([*series.level_starts, len(series.values)])
    levels = np.concatenate([np.full(end - start, np.median(series.values[start:end])) for start, end in bounds])
    return np.array(list(map(gap, levels.tolist(), series.values.tolist())))


def _by_commit(series: Series) -> tuple[Positions, Floats]:
    """The first run of each commit, and the median of its runs.

    A commit counts once in an estimate of the noise, since builds differ by more than the runs of one build do.
    """
    _, first_runs = np.unique(series.positions, return_index=True)
    return first_runs, np.array([np.median(own) for own in np.split(series.values, first_runs[1:])])


def _steps_between(series: Series, level_starts: Sequence[int]) -> list[SeriesStep]:
    """The steps between these levels that are large enough for an alert, and not part of a drift."""
    bounds = [*level_starts, len(series.values)]
    steps = []
    for start, point, end in zip(bounds, bounds[1:], bounds[2:], strict=False):
        level = float(np.median(series.values[start:point]))
        size = gap(level, float(np.median(series.values[point:end])))
        has_several_commits = series.positions[start] < series.positions[end - 1]
        if has_several_commits and size and abs(size) >= series.least_size and not _is_gradual(series, point):
            steps.append(SeriesStep(series, start, point, end, level, size))
    return steps


def _is_gradual(series: Series, point: int) -> bool:
    """True if this run lies within a drift, and does not make a clear jump by much of it."""
    values = series.values
    jumps = np.abs(np.diff(values))
    is_clear = jumps[point - 1] > CLEAR_JUMP * np.median(jumps)
    return any(
        not is_clear or jumps[point - 1] < LEAST_SHARE_OF_DRIFT * abs(values[last] - values[first])
        for first, last in series.drifts
        if first < point <= last
    )
