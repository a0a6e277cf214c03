"""The changes of series: a detector's steps with their size and evidence, drifts, and unusual newest runs."""

from statistics import median_low
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from benchlake.models.arrays import Floats, Integers, Mask, Positions
from benchlake.models.detection import mdl, robust
from benchlake.models.detection.drifts import SMALL_STEP, find_ramps
from benchlake.models.detection.evidence import newest_run_evidence, plausible_range, step_evidence
from benchlake.models.detection.noise import OUTLIER_SCORE, Fit, fit, noise_at
from benchlake.models.detection.scaling import Scaled, rescaled
from benchlake.models.detection.stretches import Stretches
from benchlake.models.settings import Method

DETECTORS = {"robust": robust.find_steps, "mdl": mdl.find_steps}
CHANGES: dict[str, type[pl.DataType]] = {
    "position": pl.Int64,
    "earliest": pl.Int64,
    "latest": pl.Int64,
    "before": pl.Float64,
    "after": pl.Float64,
    "evidence": pl.Float64,
    "confirmed": pl.Boolean,
    "drift": pl.Boolean,
    "ramp": pl.Float64,
}
"""`position` is the first value at the new level, which may as well be any from `earliest` to `latest`. `evidence` is
a log-likelihood ratio against no change, and `ramp` that of a drift against a step."""
_PERCENT = (pl.col("after") / pl.col("before").abs() - pl.col("before").sign()) * 100
CHANGE_PERCENT = pl.when(_PERCENT.is_finite()).then(_PERCENT)
"""Null where `before` is zero."""

_UNUSUAL_SCORE = 3.5
"""In noise widths: a newest run further from its level is an unconfirmed change. Normal noise goes that far about
once in 2,000 runs."""
_FEWEST_EARLIER_RUNS = 5
"""Fewer say too little about the noise to judge a newest run by."""
_MOST_PENDING_RUNS = robust.RUNS_TO_CONFIRM + 2
"""A step in a long or correlated series may need a few more runs than the fewest before it pays its penalty."""
_CLEAR_DRIFT_ADVANTAGE = 3
"""In log-likelihood: a ramp replaces steps if it is 20 times as likely."""
_UNTRIED_RAMP_ADVANTAGE = -1.0
"""For a small step that was not tried as a ramp: a drift is less likely, but not ruled out as for a large step."""


class Judged(NamedTuple):
    """The segments between the steps, each with its level and deviation in the values' unit, and the changes."""

    segments: Stretches
    levels: Floats
    stdevs: Floats
    changes: pl.DataFrame
    """It has the columns CHANGES."""


def judge(values: Floats, series: Stretches, method: Method = "robust", *, drifts: bool = True) -> Judged:
    """Find the steps of each series, and measure its levels and changes.

    `mdl` keeps its groups as they are: plain means, lone values as groups, no drifts and no unconfirmed changes.
    """
    steps = DETECTORS[method](values, series.offsets)
    scaled = rescaled(values, series)
    fitted = fit(scaled.values, series, steps)
    segments = fitted.segments
    scores = (scaled.values - segments.spread(fitted.levels)) / np.maximum(series.spread(fitted.noise), scaled.rounding)

    is_inlier = (np.abs(scores) <= OUTLIER_SCORE) | (method == "mdl")
    levels, stdevs = _levels(values, segments, is_inlier)

    changes = _step_changes(scaled, series, fitted, steps, levels)
    if method == "robust":
        if drifts and len(steps):
            changes = _merge_drifts(changes, values, scaled.values, series, fitted)
        unconfirmed = _unconfirmed_changes(values, scores, series, segments, levels)
        changes = pl.concat([changes, unconfirmed]).sort("position")
    return Judged(segments, levels, stdevs, changes.filter(pl.col("before") != pl.col("after")))


def _levels(values: Floats, segments: Stretches, is_inlier: Mask) -> tuple[Floats, Floats]:
    """Each segment's mean and deviation without its outliers. One that has only outliers keeps them all."""
    is_counted = is_inlier | segments.spread(segments.sum(is_inlier) == 0)
    return _moments(values[is_counted], Stretches.of(segments.sum(is_counted).astype(np.int64)))


def _moments(values: Floats, stretches: Stretches) -> tuple[Floats, Floats]:
    """Means and deviations, without overflow at any size. Equal values have exactly their own mean."""
    largest = stretches.reduce(np.maximum, np.abs(values))
    shares = values / stretches.spread(np.where(largest > 0, largest, 1))
    means = stretches.mean(shares)
    return means * largest, np.sqrt(stretches.mean((shares - stretches.spread(means)) ** 2)).clip(0, 1) * largest


def _step_changes(scaled: Scaled, series: Stretches, fitted: Fit, steps: Positions, levels: Floats) -> pl.DataFrame:
    """One confirmed change for each step."""
    after = fitted.segments.holding(steps)
    noise = noise_at(steps, scaled, series, fitted)
    earliest, latest = plausible_range(scaled.values, series, fitted, steps, noise)
    is_small = np.abs(fitted.rises(after)) < SMALL_STEP * noise
    return _change_table(
        steps,
        earliest=earliest,
        latest=latest,
        before=levels[after - 1],
        after=levels[after],
        evidence=step_evidence(scaled.values, series, fitted, steps, noise),
        confirmed=True,
        drift=False,
        ramp=np.where(is_small, _UNTRIED_RAMP_ADVANTAGE, -np.inf),
    )


def _merge_drifts(
    changes: pl.DataFrame, values: Floats, scaled: Floats, series: Stretches, fitted: Fit
) -> pl.DataFrame:
    """Replace each staircase of steps that a ramp fits clearly better by one change, which spans the ramp."""
    columns = {column.name: column.to_numpy(writable=True) for column in changes}
    steps = columns["position"].copy()
    segments = fitted.segments
    is_kept = np.ones(len(changes), bool)
    for ramp in find_ramps(scaled, fitted, steps, fitted.noise[series.holding(steps)]):
        members = slice(ramp.first, ramp.last)
        columns["ramp"][members] = ramp.advantage
        if ramp.advantage > _CLEAR_DRIFT_ADVANTAGE:
            after = segments.holding(steps[members])
            start = segments.offsets[after[0] - 1]
            stop = segments.offsets[after[-1] + 1]
            drift = {
                "position": steps[(ramp.first + ramp.last - 1) // 2],
                "earliest": ramp.onset,
                "latest": ramp.end,
                "before": median_low(values[start : ramp.onset + 1]),
                "after": median_low(values[ramp.end - 1 : stop]),
                "evidence": columns["evidence"][members].sum() + ramp.advantage,
                "drift": True,
            }
            # The drift takes the row of its first step.
            for name, value in drift.items():
                columns[name][ramp.first] = value
            is_kept[ramp.first + 1 : ramp.last] = False
    return pl.DataFrame(columns, CHANGES).filter(is_kept)


def _unconfirmed_changes(
    values: Floats, scores: Floats, series: Stretches, segments: Stretches, levels: Floats
) -> pl.DataFrame:
    """One change for each series whose newest runs all lie far to one side of its last level."""
    pending, counts = _pending_runs(scores, series, segments)
    changed = np.flatnonzero(counts)
    groups = Stretches.of(counts[changed])
    ends = series.offsets[changed + 1]

    is_past_outlier = np.abs(scores) > _UNUSUAL_SCORE
    is_past_outlier[pending] = False
    freedom = groups.spread(series.sizes[changed] - groups.sizes - 1)
    new_levels, _ = _moments(values[pending], groups)
    position = ends - groups.sizes
    return _change_table(
        position,
        earliest=position,
        latest=position,
        before=levels[segments.holding(ends - 1)],
        after=new_levels,
        evidence=groups.sum(newest_run_evidence(scores, pending, is_past_outlier, freedom)),
        confirmed=False,
        drift=False,
        ramp=-np.inf,
    )


def _pending_runs(scores: Floats, series: Stretches, segments: Stretches) -> tuple[Positions, Integers]:
    """The positions of the unusual newest runs, which later runs have yet to confirm, and their count by series."""
    lasts = series.offsets[1:] - 1
    # The tables below are indexed [series, age], with the newest run first.
    ages = np.arange(_MOST_PENDING_RUNS)
    newest = np.clip(lasts[:, None] - ages, 0, None)
    is_unusual = scores[newest] * np.sign(scores[lasts])[:, None] > _UNUSUAL_SCORE
    leaves_a_level = ages < segments.sizes[segments.holding(lasts), None] - 1
    is_pending = np.logical_and.accumulate(is_unusual & leaves_a_level, axis=1)
    is_pending &= (series.sizes - is_pending.sum(axis=1) >= _FEWEST_EARLIER_RUNS)[:, None]
    return newest[is_pending], is_pending.sum(axis=1)


def _change_table(position: Positions, **others: ArrayLike) -> pl.DataFrame:
    """A table of CHANGES. A single value stands for a whole column."""
    columns = {"position": position, **others}
    return pl.DataFrame({name: np.broadcast_to(columns[name], len(position)) for name in CHANGES}, CHANGES)
