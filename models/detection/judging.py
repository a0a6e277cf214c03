"""How sure, how large and how well placed a detector's steps are, and what the newest runs say on their own."""

from statistics import median_low
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from benchlake.models.arrays import Floats, Positions
from benchlake.models.detection import mdl, robust
from benchlake.models.detection.drifts import SMALL_STEP, find_ramps
from benchlake.models.detection.noise import CAP, Fit, Scaled, fit, noise_at, rescaled, surprise
from benchlake.models.detection.stretches import Stretches, between
from benchlake.models.settings import Method

DETECTORS = {"robust": robust.find_steps, "mdl": mdl.find_steps}
CHANGES: dict[str, Any] = {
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

UNUSUAL = 3.5
"""In noise widths: how far from its trend a newest run must be to be an unconfirmed change."""
RUNS_TO_JUDGE = 5
_PLAUSIBLE = 4
_MOST_MISPLACED = 8
_CLEARLY_A_DRIFT = 3


class Judged(NamedTuple):
    segments: Stretches
    levels: Floats
    stdevs: Floats
    changes: pl.DataFrame


def judge(values: Floats, series: Stretches, method: Method = "robust", *, drifts: bool = True) -> Judged:
    """`mdl` keeps its groups as they are: plain means, lone values as groups, and no drifts."""
    steps = DETECTORS[method](values, series.offsets)
    scaled, rounding = rescaled(values, series)
    fitted = fit(scaled, series, steps)
    segments = fitted.segments
    scores = (scaled - segments.spread(fitted.levels)) / np.maximum(series.spread(fitted.noise), rounding)
    is_usual = (np.abs(scores) <= CAP) | (method == "mdl")
    is_usual |= segments.spread(segments.sum(is_usual) == 0)
    levels, stdevs = _moments(values[is_usual], Stretches.of(segments.sum(is_usual).astype(np.int64)))
    changes = _steps(scaled, series, fitted, steps, levels, noise_at(steps, Scaled(scaled, rounding), series, fitted))
    if method == "robust":
        if drifts and len(steps):
            changes = _with_drifts(changes, values, scaled, series, fitted)
        changes = pl.concat([changes, _newest(values, scores, series, segments, levels)]).sort("position")
    return Judged(segments, levels, stdevs, changes.filter(pl.col("before") != pl.col("after")))


def _moments(values: Floats, stretches: Stretches) -> tuple[Floats, Floats]:
    """Means and deviations, without overflow at any size. Equal values have exactly their own mean."""
    largest = stretches.reduce(np.maximum, np.abs(values))
    shares = values / stretches.spread(np.where(largest > 0, largest, 1))
    means = stretches.mean(shares)
    return means * largest, np.sqrt(stretches.mean((shares - stretches.spread(means)) ** 2)).clip(0, 1) * largest


def _at_most_t_test(evidence: Floats, scores: Floats, freedom: Floats | Positions) -> Floats:
    """A short series may look quiet by luck."""
    return np.minimum(evidence, np.maximum(1, freedom) / 2 * np.log1p(scores**2 / np.maximum(1, freedom)))


def _steps(
    scaled: Floats, series: Stretches, fitted: Fit, steps: Positions, levels: Floats, noise: Floats
) -> pl.DataFrame:
    segments = fitted.segments
    own = series.holding(steps)
    after = fitted.segments.holding(steps)
    old = fitted.levels[after - 1]
    new = fitted.levels[after]
    widening = fitted.widening[own]
    rows, pairs = between(segments.offsets[after - 1], segments.offsets[after + 1])

    def cost(level: Floats) -> Floats:
        return pairs.sum(surprise((scaled[rows] - level) / pairs.spread(noise)))

    left = segments.sizes[after - 1]
    right = segments.sizes[after]
    common = (old * left + new * right) / (left + right)
    gain = np.min([cost(pairs.spread(level)) for level in (common, old, new)], axis=0)
    gain -= cost(segments.spread(fitted.levels)[rows])
    score = (new - old) / noise / np.sqrt(widening * (1 / left + 1 / right))

    def slack(way: int, room: Positions) -> Positions:
        """How many values beside the step would fit the other level nearly as well."""
        places = np.arange(_MOST_MISPLACED)
        beside = scaled[np.clip(steps[:, None] + (places if way > 0 else -1 - places), 0, len(scaled) - 1)]
        loss = way * (
            surprise((beside - old[:, None]) / noise[:, None]) - surprise((beside - new[:, None]) / noise[:, None])
        )
        fits = (loss.cumsum(axis=1) <= _PLAUSIBLE * widening[:, None]) & (places < room[:, None] - 1)
        return np.asarray((fits * (places + 1)).max(axis=1))

    return _table(
        position=steps,
        earliest=steps - slack(-1, left),
        latest=steps + slack(1, right),
        before=levels[after - 1],
        after=levels[after],
        evidence=_at_most_t_test(gain / widening, score, series.sizes[own] - 2),
        confirmed=True,
        ramp=np.where(np.abs(new - old) < SMALL_STEP * noise, -1.0, -np.inf),
    )


def _with_drifts(changes: pl.DataFrame, values: Floats, scaled: Floats, series: Stretches, fitted: Fit) -> pl.DataFrame:
    """A flight of steps that a ramp fits clearly better becomes one change, which spans the ramp."""
    columns = {column.name: column.to_numpy(writable=True) for column in changes}
    steps = columns["position"].copy()
    is_kept = np.ones(len(changes), bool)
    for first, last, onset, end, advantage in find_ramps(scaled, fitted, steps, fitted.noise[series.holding(steps)]):
        columns["ramp"][first:last] = advantage
        if advantage > _CLEARLY_A_DRIFT:
            start, stop = fitted.segments.offsets[fitted.segments.holding(steps[[first, last - 1]]) + np.array([-1, 1])]
            drift = {"position": steps[(first + last - 1) // 2], "earliest": onset, "latest": end, "drift": True}
            drift |= {"before": median_low(values[start : onset + 1]), "after": median_low(values[end - 1 : stop])}
            for name, value in (drift | {"evidence": columns["evidence"][first:last].sum() + advantage}).items():
                columns[name][first] = value
            is_kept[first + 1 : last] = False
    return pl.DataFrame(columns, CHANGES).filter(is_kept)


def _newest(values: Floats, scores: Floats, series: Stretches, segments: Stretches, levels: Floats) -> pl.DataFrame:
    """The runs at the end of a series that all lie far to one side of its trend."""
    ends = series.offsets[1:]
    last = segments.holding(ends - 1)
    places = np.arange(robust.RUNS_TO_CONFIRM + 2)
    newest = np.clip(ends[:, None] - 1 - places, 0, None)
    is_off = (scores[newest] * np.sign(scores[ends - 1])[:, None] > UNUSUAL) & (places < segments.sizes[last, None] - 1)
    is_pending = np.logical_and.accumulate(is_off, axis=1)
    is_pending &= (series.sizes - is_pending.sum(axis=1) >= RUNS_TO_JUDGE)[:, None]
    chosen = np.flatnonzero(is_pending[:, 0])
    pending = newest[is_pending]
    own = Stretches.of(is_pending[chosen].sum(axis=1))

    # A value that is far out proves little where such values have come and gone before.
    is_past = np.abs(scores) > UNUSUAL
    is_past[pending] = False
    past = np.sort(np.abs(scores[is_past]))
    distance = np.abs(scores[pending])
    with np.errstate(divide="ignore"):
        rarity = np.log(len(scores) / (len(past) - np.searchsorted(past, distance))) - np.log(2)
    evidence = _at_most_t_test(surprise(distance, 8), distance, own.spread(series.sizes[chosen] - own.sizes - 1))
    position = ends[chosen] - own.sizes
    return _table(
        position=position,
        earliest=position,
        latest=position,
        before=levels[last[chosen]],
        after=_moments(values[pending], own)[0],
        evidence=own.sum(np.minimum(evidence, rarity)),
        confirmed=False,
        ramp=-np.inf,
    )


def _table(**columns: Any) -> pl.DataFrame:
    size = len(columns["position"])
    return pl.DataFrame({name: np.broadcast_to(columns.get(name, False), size) for name in CHANGES}, CHANGES)
