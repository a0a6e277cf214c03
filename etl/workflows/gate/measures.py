"""A verdict for each series, from the best knowledge of its noise: its trend, else repeated runs, else trials."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl

from benchlake.etl.workflows.gate.pending import with_pending
from benchlake.etl.workflows.gate.sides import Against
from benchlake.models import comparison
from benchlake.models.arrays import Floats
from benchlake.models.baselines import baselines, spike_p_values, tail_p_values
from benchlake.models.comparison import Difference, Sample, ratio
from benchlake.models.detection.siblings import without_host_effects
from benchlake.models.detection.stretches import Stretches

FALSE_ALARMS = 0.035
"""The share of unchanged builds that may fail."""
LEAST_RUN_NOISE = 0.005
"""Trials share one set-up, so they cannot show what differs between runs. At least this much is assumed to."""
LEAST_SHARE_OF_LONE_RUN = 1 / 3
"""One bad run on the main branch may be a spike, so it excuses only a branch that shows this much of its change."""
_TESTS_TO_SHOW_NOISE = 8


class _Trend(NamedTuple):
    sample: Sample
    """At the current level, on the average machine."""
    freedom: Floats
    points: pl.DataFrame
    """With `score`, and `effect`: the factor by which the point's machine differs from the average one."""


def judge_series(
    rows: pl.DataFrame,
    points: pl.DataFrame,
    against: Against,
    trials_of: Callable[[pl.DataFrame], pl.DataFrame],
    *,
    is_branch: bool = False,
) -> pl.DataFrame:
    """`rows` with their figures, `verdict`, `inherited` and `newest_main`. `samples` gives the arguments.

    A series is inherited if it is worse than the trend, but no worse than the main branch's newest runs.
    `newest_main` is the value of the main branch's newest run, where a branch holds the trend but falls short of that.
    """
    history = points.filter(role="history")
    trend = _trend(rows, history)
    pending = with_pending(rows.with_columns(level=trend.sample.mean), trend.points)
    is_pending = pending["is_pending"]
    if (is_set_aside := pending["is_set_aside"]).any():
        trend = _trend(rows, history.filter(~is_set_aside))
        is_pending = is_pending.filter(~is_set_aside)
    # Taken for a heavy tail, an unconfirmed regression of many tests would hide the next one.
    trend = trend._replace(points=trend.points.with_columns(score=pl.when(~is_pending).then("score")))
    judged = _judge(rows, points, against, trend, trials_of).with_columns(inherited=False)
    if is_branch and against == "trend":
        return _with_missed_gains(_excused_by_base(rows, judged, points, pending, trend), pending)
    return judged.with_columns(newest_main=pl.lit(None, pl.Float64))


def _with_missed_gains(judged: pl.DataFrame, pending: pl.DataFrame) -> pl.DataFrame:
    """Adds `newest_main`. A branch falls short of a gain if it is nearer to the trend than to the new value."""
    gains = pending.filter("is_new_gain").select("row", newest_main="value")
    newest = pl.col("newest_main")
    share = (pl.col("cmp_mean") - pl.col("ref_mean")) / (newest - pl.col("ref_mean"))
    falls_short = (share < 1 / 2) & (pl.col("verdict") != comparison.WORSE)
    return judged.join(gains, "row", "left", maintain_order="left").with_columns(pl.when(falls_short).then(newest))


def _excused_by_base(
    rows: pl.DataFrame, judged: pl.DataFrame, points: pl.DataFrame, pending: pl.DataFrame, trend: _Trend
) -> pl.DataFrame:
    """Judge again, against the main branch's newest runs, the regressions that those may have had already."""
    base = pending.filter("is_base")
    newest = base.group_by("row").agg(base=(pl.col("value") / pl.col("effect")).mean())
    share = (pl.col("cmp_mean") - pl.col("ref_mean")) / (pl.col("base") - pl.col("ref_mean"))
    doubtful = (
        judged.filter(verdict=comparison.WORSE)
        .join(newest, "row")
        .join(pending.group_by("row").agg(runs=pl.col("is_pending").sum()), "row")
        .filter((pl.col("runs") > 1) | (share >= LEAST_SHARE_OF_LONE_RUN))
    )
    if doubtful.is_empty():
        return judged
    sides = pl.concat([points.filter(role="cmp"), base.select(points.columns).with_columns(role=pl.lit("ref"))])
    again = _judge(rows, sides.join(doubtful, "row", "semi"), "parent", trend, pl.DataFrame.clear)
    again = again.join(doubtful, "row", "semi").with_columns(inherited=pl.col("verdict") != comparison.WORSE)
    return pl.concat([judged.join(doubtful, "row", "anti"), again]).sort("row")


def _judge(
    rows: pl.DataFrame,
    points: pl.DataFrame,
    against: Against,
    trend: _Trend,
    trials_of: Callable[[pl.DataFrame], pl.DataFrame],
) -> pl.DataFrame:
    ref, cmp = (_sample(rows, points.filter(role=role)) for role in ("ref", "cmp"))
    ref_effect, cmp_effect = (_host_effect(rows, points.filter(role=role), trend) for role in ("ref", "cmp"))
    repeats = _repeat_noise(ref, cmp)
    if against == "trend":
        # Where machines differ, the level of one of them rests on only part of the runs.
        ref = trend.sample
        known = np.where(cmp_effect == 1, 1, 0.5)
    else:
        known = np.ones(len(rows))
    ref = ref._replace(mean=ref.mean * cmp_effect / ref_effect)
    growth = np.where((ref.mean > 0) & (trend.sample.mean > 0), ratio(ref.mean, trend.sample.mean), 1)
    noise = np.maximum(trend.sample.stdev * growth, np.nan_to_num(repeats[0]))
    differences = {"trend": comparison.with_noise(ref._replace(size=ref.size * known), cmp, noise, trend.freedom)}
    if against == "parent":
        # One run against two says too little about noise.
        differences["runs"] = comparison.with_noise(ref, cmp, repeats[0], np.where(repeats[2] >= 2, repeats[1], 0))
        is_open = np.all([np.isnan(each.p_value()) for each in differences.values()], axis=0)
        trials = trials_of(points.filter(pl.col("role") != "history").join(rows.filter(is_open), "row", "semi"))
        differences["trials"] = _from_trials(rows, trials, ref, cmp)
    is_known = [~np.isnan(each.p_value()) for each in differences.values()]
    best = Difference(*(np.select(is_known, column, np.nan) for column in zip(*differences.values(), strict=True)))

    past = trend.points["score"].to_numpy()
    spikes = spike_p_values(best.score(), past, trend.points["run_index"].to_numpy())
    habits = np.maximum(tail_p_values(best.score(), past), np.where(cmp.size == 1, spikes, 0))
    p_value = np.maximum(best.p_value(), np.where(is_known[0], habits, 0))
    is_higher = (rows["better"] == "higher").to_numpy()
    least = rows["least_percent"].to_numpy()
    least = np.fmax(least, 101 * ratio(rows["resolution"].to_numpy(), np.abs(ref.mean)))  # more than one step
    verdicts = comparison.verdicts(ref.mean, cmp.mean, p_value, is_higher, least, 2 * FALSE_ALARMS)
    low, high = (100 * ratio(bound, np.abs(ref.mean)) for bound in best.interval())
    figures = {"ref_mean": ref.mean, "ref_n": ref.size.astype(int), "cmp_mean": cmp.mean, "cmp_n": cmp.size.astype(int)}
    figures |= {"change_percent": 100 * comparison.relative_change(ref.mean, cmp.mean)}
    figures |= {"change_low": low, "change_high": high, "p_value": p_value}
    return rows.with_columns(
        *(pl.Series(name, values, nan_to_null=True) for name, values in figures.items()),
        noise_from=pl.Series(np.select(is_known, list(differences), "").tolist(), dtype=pl.String).replace("", None),
        verdict=pl.Series(verdicts.tolist(), dtype=pl.String),
    )


def _by_row(rows: pl.DataFrame, found: pl.DataFrame) -> list[Floats]:
    """The columns of `found` but `row`, with NaN for the rows that it lacks."""
    joined = rows.select("row").join(found, "row", "left", maintain_order="left").drop("row")
    return [column.cast(pl.Float64).to_numpy() for column in joined]


def _sample(rows: pl.DataFrame, points: pl.DataFrame) -> Sample:
    value = pl.col("value")
    mean, stdev, size = _by_row(rows, points.group_by("row").agg(mean=value.mean(), stdev=value.std(), size=pl.len()))
    return Sample(mean, stdev, np.nan_to_num(size))


def _trend(rows: pl.DataFrame, points: pl.DataFrame) -> _Trend:
    owners, counts = np.unique(points["row"].to_numpy(), return_counts=True)
    series = Stretches.of(counts)
    raw = points["value"].to_numpy()
    machines = points.select(pl.struct("testbed", "hosts").rank("dense")).to_series().to_numpy().astype(np.intp)
    values = without_host_effects(raw, series, machines) if len(raw) else raw
    level, size, noise, freedom, scores = baselines(values, series)
    found = pl.DataFrame({"row": owners, "level": level, "noise": noise, "size": size, "freedom": freedom})
    level, noise, size, freedom = _by_row(rows, found)
    points = points.with_columns(score=scores, effect=np.nan_to_num(ratio(raw, values), nan=1))
    return _Trend(Sample(level, noise, np.nan_to_num(size)), freedom, points)


def _host_effect(rows: pl.DataFrame, points: pl.DataFrame, trend: _Trend) -> Floats:
    effects = trend.points.group_by("row", "hosts").agg(pl.col("effect").median())
    (effect,) = _by_row(rows, points.join(effects, ["row", "hosts"]).group_by("row").agg(pl.col("effect").mean()))
    return np.nan_to_num(effect, nan=1)


def _repeat_noise(ref: Sample, cmp: Sample) -> tuple[Floats, Floats, Floats]:
    """The noise between repeated runs, its degrees of freedom, and how many of those are the series' own."""
    own = np.maximum(0, ref.size - 1) + np.maximum(0, cmp.size - 1)
    unit = np.fmax(np.abs(ref.mean), np.abs(cmp.mean))
    unit = np.where(unit > 0, unit, 1)
    squares = np.sum([np.nan_to_num((side.stdev / unit) ** 2) * (side.size - 1) for side in (ref, cmp)], axis=0)
    variance = ratio(squares, own)
    variance, freedom = comparison.moderated(variance, own, comparison.shared_noise(variance, own))
    return np.sqrt(variance) * unit, freedom, own


def _from_trials(rows: pl.DataFrame, trials: pl.DataFrame, ref: Sample, cmp: Sample) -> Difference:
    within = comparison.welch(*(_sample(rows, trials.filter(role=role)) for role in ("ref", "cmp")))
    gains = comparison.relative_change(ref.mean, cmp.mean) * np.where((rows["better"] == "higher").to_numpy(), 1, -1)
    gains = gains[np.isfinite(gains + within.error)]
    between = np.abs(ref.mean) * max(LEAST_RUN_NOISE * 2**0.5, _scatter(gains))
    error = np.hypot(within.error, between)
    # Welch and Satterthwaite's sum, in which the noise between runs is itself only roughly known.
    shares = ratio(within.error, error) ** 4 / within.freedom + ratio(between, error) ** 4 / 10
    return Difference(
        cmp.mean - ref.mean, error, np.where(error == 0, within.freedom, ratio(np.ones(len(rows)), shares))
    )


def _scatter(gains: Floats) -> float:
    """How far tests move by chance, from the tests themselves. Chance moves them both ways; a patch seldom does."""
    if len(gains) < _TESTS_TO_SHOW_NOISE or not (gains > 0).any():
        return 0.0
    overall = 1.4826 * np.median(np.abs(gains - np.median(gains)))
    return float(min(overall, np.sqrt(np.mean(gains[gains > 0] ** 2))))
