"""The newest runs of a series, where they stand out but are too few to confirm a step."""

from typing import NamedTuple

import numpy as np

from benchlake.models.arrays import Floats, Integers, Positions
from benchlake.models.detection.evidence import newest_run_evidence
from benchlake.models.detection.noise import Fit, fit
from benchlake.models.detection.periods import History
from benchlake.models.detection.robust import RUNS_TO_CONFIRM
from benchlake.models.detection.stretches import Stretches, gather_ranges

_UNUSUAL_SCORE = 3.5
"""In noise widths: a newest run further from its level is an unconfirmed change. Normal noise goes that far about
once in 2,000 runs."""
_FEWEST_EARLIER_RUNS = 5
"""Fewer say too little about the noise to judge a newest run by."""
_MOST_PENDING_RUNS = RUNS_TO_CONFIRM + 2
"""A step in a long or correlated series may need a few more runs than the fewest before it pays its penalty."""
_SUSPICIOUS_SCORE = 1.2
"""Two runs far off in a short series widen its noise so much that they may score little more than this."""


class NewestRuns(NamedTuple):
    positions: Positions
    groups: Stretches
    """One stretch of `positions` for each series that has such runs."""
    evidence: Floats
    """For each group."""


def unusual_newest_runs(history: History, fitted: Fit) -> NewestRuns:
    """The newest runs that all lie far to one side of their series' last level."""
    series = history.series
    scores = _scores_against_earlier_runs(history, fitted)
    counts = _newest_beyond(_UNUSUAL_SCORE, scores, series, fitted.segments)
    changed = np.flatnonzero(counts)
    ends = series.offsets[changed + 1]
    pending, groups = gather_ranges(ends - counts[changed], ends)

    is_past_outlier = np.abs(scores) > _UNUSUAL_SCORE
    is_past_outlier[pending] = False
    freedom = groups.spread(series.sizes[changed] - groups.sizes - 1)
    return NewestRuns(pending, groups, groups.sum(newest_run_evidence(scores, pending, is_past_outlier, freedom)))


def _scores_against_earlier_runs(history: History, fitted: Fit) -> Floats:
    """Each value's score. Several suspicious newest runs get theirs from the level and the noise without them."""
    series = history.series
    scores = fitted.scores(history)
    counts = _newest_beyond(_SUSPICIOUS_SCORE, scores, series, fitted.segments)
    doubtful = np.flatnonzero(counts > 1)
    rows, part = history.of_series(doubtful)
    ends = part.series.offsets[1:]
    firsts = ends - counts[doubtful]
    is_start = fitted.segments.ranks[rows] == 0
    apart = fit(part, np.union1d(np.flatnonzero(is_start), firsts))

    levels = apart.levels.copy()
    newest = apart.segments.holding(firsts)
    levels[newest] = levels[newest - 1]
    own, _ = gather_ranges(firsts, ends)
    scores[rows[own]] = apart._replace(levels=levels).scores(part)[own]
    return scores


def _newest_beyond(least: float, scores: Floats, series: Stretches, segments: Stretches) -> Integers:
    """For each series, how many of its newest runs in a row score more than `least`, all on one side."""
    lasts = series.offsets[1:] - 1
    # The tables below are indexed [series, age], with the newest run first.
    ages = np.arange(_MOST_PENDING_RUNS)
    newest = np.clip(lasts[:, None] - ages, 0, None)
    is_beyond = scores[newest] * np.sign(scores[lasts])[:, None] > least
    leaves_a_level = ages < segments.sizes[segments.holding(lasts), None] - 1
    counts = np.logical_and.accumulate(is_beyond & leaves_a_level, axis=1).sum(axis=1)
    return np.asarray(counts * (series.sizes - counts >= _FEWEST_EARLIER_RUNS))
