"""The changes of series: a detector's steps with their size and evidence, drifts, and unusual newest runs."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from benchlake.models.arrays import Floats, Mask, Positions
from benchlake.models.detection import mdl
from benchlake.models.detection.batches import require_finite
from benchlake.models.detection.drift_sizes import drift_sizes
from benchlake.models.detection.drifts import CLEAR_ADVANTAGE, SHARP_JUMP, RampSearch, is_small, jump_scores
from benchlake.models.detection.evidence import support_of
from benchlake.models.detection.newest_runs import unusual_newest_runs
from benchlake.models.detection.noise import Fit, fit
from benchlake.models.detection.partitioning import OUTLIER_SCORE
from benchlake.models.detection.peers import Company
from benchlake.models.detection.periods import History
from benchlake.models.detection.scaling import rescaled
from benchlake.models.detection.stretches import Stretches, gather_ranges
from benchlake.models.detection.views import Steps, steps_in_any_view
from benchlake.models.settings import Method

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

_TINY = 1e-12  # for a segment of equal values
_UNTRIED_RAMP_ADVANTAGE = -1.0
"""For a small step that was not tried as a ramp: a drift is less likely, but not ruled out as for a large step."""


class Judged(NamedTuple):
    """The segments between the steps, each with its level and deviation in the values' unit, and the changes."""

    segments: Stretches
    levels: Floats
    stdevs: Floats
    changes: pl.DataFrame
    """It has the columns CHANGES."""


def judge(
    values: Floats,
    series: Stretches,
    method: Method = "robust",
    *,
    company: Company | None = None,
    is_exact: Mask | None = None,
    drifts: bool = True,
) -> Judged:
    """Find the steps of each series, and measure its levels and changes. `levels` are always those of `values`.

    With `company`, the noise that series share is allowed for. `is_exact` flags the series that are exact counts.
    `mdl` keeps its groups as they are: plain means, lone values as groups, no shared noise, no drifts and no
    unconfirmed changes.
    """
    require_finite(values)
    scaled, rounding = rescaled(values, series)
    if is_exact is not None:  # the whole numbers of an exact count are not rounded, so a step of 1 is no wobble
        rounding = np.where(series.spread(is_exact), 0, rounding)
    history = History.of(scaled, rounding, series)
    steps = steps_in_any_view(history, company) if method == "robust" else _mdl_steps(values, history)
    fitted = steps.fitted
    segments = fitted.segments
    is_inlier = (np.abs(fitted.scores(history)) <= OUTLIER_SCORE) | (method == "mdl")
    levels, stdevs = _levels(values, segments, is_inlier)

    sides = _levels_beside(steps, levels, stdevs, history.values, is_inlier)
    changes = _step_changes(steps, sides)
    if method == "robust":
        if drifts and len(changes):
            changes = _merge_drifts(changes, values, history.values, steps)
        unconfirmed = _unconfirmed_changes(values, history, fitted, is_inlier)
        changes = pl.concat([changes, unconfirmed]).sort("position")
    return Judged(segments, levels, stdevs, changes.filter(pl.col("before") != pl.col("after")))


def _mdl_steps(values: Floats, history: History) -> Steps:
    steps = mdl.find_steps(values, history.series.offsets)
    fitted = fit(history, steps)
    return Steps(
        support_of(steps, history, fitted),
        jump_scores(steps, history, fitted),
        fitted,
        np.full((2, len(steps)), np.nan),
    )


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


def _levels_beside(steps: Steps, levels: Floats, stdevs: Floats, scaled: Floats, is_inlier: Mask) -> Floats:
    """Indexed [before or after, step]: the measured levels, less the runners' luck in them where peers tell it."""
    segments = steps.fitted.segments
    after = segments.holding(steps.support.position)
    beside = np.stack((after - 1, after))
    is_cleared = np.isfinite(steps.cleared_levels)
    sides = levels[beside]
    if is_cleared.any():
        # Within a segment, the ratio of the deviations converts from the detector's scale to the values' unit.
        scaled_levels, scaled_stdevs = _levels(scaled, segments, is_inlier)
        own = beside[is_cleared]
        scores = (steps.cleared_levels[is_cleared] - scaled_levels[own]) / np.maximum(scaled_stdevs[own], _TINY)
        sides[is_cleared] += np.clip(scores, -OUTLIER_SCORE, OUTLIER_SCORE) * stdevs[own]
    return np.asarray(sides)


def _step_changes(steps: Steps, sides: Floats) -> pl.DataFrame:
    """One confirmed change for each step."""
    support = steps.support
    ramp = np.where(steps.jumps > SHARP_JUMP, -(steps.jumps**2) / 2, _UNTRIED_RAMP_ADVANTAGE)
    return _change_table(
        **support._asdict(),
        before=sides[0],
        after=sides[1],
        confirmed=True,
        drift=False,
        ramp=np.where(is_small(support.position, steps.fitted), ramp, -np.inf),
    )


def _merge_drifts(changes: pl.DataFrame, values: Floats, scaled: Floats, steps: Steps) -> pl.DataFrame:
    """Replace each staircase of steps that a ramp fits clearly better by one change, which spans the ramp."""
    columns = {column.name: column.to_numpy(writable=True) for column in changes}
    positions = steps.support.position
    is_kept = np.ones(len(changes), bool)
    for ramp in RampSearch(scaled, steps.fitted, positions, steps.jumps > SHARP_JUMP).ramps():
        columns["ramp"][ramp.stairs] = ramp.advantage
        if ramp.advantage <= CLEAR_ADVANTAGE:
            continue
        sizes = drift_sizes(values, ramp, positions[ramp.crossed])
        # The few runs at the ends may be too noisy to show even the direction. The steps then stay as they are.
        rows = [ramp.stairs[0], *ramp.crossed]
        rises = np.append(sizes.after, sizes.steps_after) > np.append(sizes.before, sizes.steps_before)
        if (rises != (columns["after"][rows] > columns["before"][rows])).any():
            continue
        columns["before"][ramp.crossed] = sizes.steps_before
        columns["after"][ramp.crossed] = sizes.steps_after
        drift = {
            "earliest": ramp.onset,
            "latest": ramp.end,
            "before": sizes.before,
            "after": sizes.after,
            "evidence": columns["evidence"][ramp.stairs].sum() + ramp.advantage,
            "drift": True,
        }
        # The drift takes the row of its middle step.
        row = ramp.stairs[(len(ramp.stairs) - 1) // 2]
        for name, value in drift.items():
            columns[name][row] = value
        is_kept[ramp.stairs] = ramp.stairs == row
    return pl.DataFrame(columns, CHANGES).filter(is_kept)


def _unconfirmed_changes(values: Floats, history: History, fitted: Fit, is_inlier: Mask) -> pl.DataFrame:
    """One change for each series whose newest runs all lie far to one side of its last level."""
    pending, groups, evidence = unusual_newest_runs(history, fitted)
    position = pending[groups.starts]
    rows, earlier = gather_ranges(fitted.segments.starts[fitted.segments.holding(position)], position)
    return _change_table(
        position,
        earliest=position,
        latest=position,
        before=_levels(values[rows], earlier, is_inlier[rows])[0],
        after=_moments(values[pending], groups)[0],
        evidence=evidence,
        confirmed=False,
        drift=False,
        ramp=-np.inf,
    )


def _change_table(position: Positions, **others: ArrayLike) -> pl.DataFrame:
    """A table of CHANGES. A single value stands for a whole column."""
    columns = {"position": position, **others}
    return pl.DataFrame({name: np.broadcast_to(columns[name], len(position)) for name in CHANGES}, CHANGES)
