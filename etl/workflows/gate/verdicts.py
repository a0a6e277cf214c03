"""When a change counts: it must stand out from the noise, and be large enough to matter."""

from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from benchlake.etl.workflows.gate.noise import NoisyDifference, TrialReader, estimate_noise
from benchlake.etl.workflows.gate.series_rows import is_higher_better
from benchlake.etl.workflows.gate.sides import ReferenceKind
from benchlake.etl.workflows.gate.trend import TrendFit
from benchlake.models import comparison
from benchlake.models.arrays import Floats
from benchlake.models.baselines import spike_p_values, tail_p_values
from benchlake.models.comparison import UNCLEAR, WORSE, ratio

FALSE_ALARMS = 0.035
"""The share of unchanged builds that may fail. It leaves a margin below 5%, since real noise fits no model exactly."""
RARE_SPIKES = 0.2
"""A value that may be a spike holds a build back if at most this share of unchanged builds has one as far out.

With more, a lab of thousands of tests would hardly ever pass a build.
"""
_PERCENT_OF_ROUNDING_STEP = 101
"""A rounded value must move by just over one step, since rounding alone can move it by one."""


def give_verdicts(
    rows: pl.DataFrame, points: pl.DataFrame, against: ReferenceKind, trend: TrendFit, read_trials: TrialReader
) -> pl.DataFrame:
    """`rows` with each side's mean and number of runs, the change, its p-value, `noise_from` and `verdict`.

    `run_again` marks a series that would be worse if its history had no spikes. `is_rare` marks those of them that are
    too far out to pass, by RARE_SPIKES.
    """
    compared = estimate_noise(rows, points, against, trend, read_trials)
    p_values = _allow_for_outliers(compared, trend)
    least_percent = _least_change(rows, compared.ref.mean)
    judge = partial(_correct_for_many_series, rows, compared, least_percent)
    verdicts = judge(p_values, FALSE_ALARMS)
    run_again = (verdicts == UNCLEAR) & (judge(compared.difference.p_value(), FALSE_ALARMS) == WORSE)
    is_rare = run_again & (judge(p_values, RARE_SPIKES) == WORSE)
    return _with_figures(rows, compared, p_values, verdicts).with_columns(run_again=run_again, is_rare=is_rare)


def _allow_for_outliers(compared: NoisyDifference, trend: TrendFit) -> Floats:
    """The p-values, raised where the noise is the trend's and the history has heavy tails or frequent spikes."""
    scores = compared.difference.score()
    past_scores = trend.points["score"].to_numpy()
    from_tails = tail_p_values(scores, past_scores)
    from_spikes = spike_p_values(scores, past_scores, trend.points["run_index"].to_numpy())
    # Only a single run can be a spike.
    from_history = np.maximum(from_tails, np.where(compared.cmp.size == 1, from_spikes, 0))
    return np.maximum(compared.difference.p_value(), np.where(compared.noise_from == "trend", from_history, 0))


def _least_change(rows: pl.DataFrame, ref_mean: Floats) -> Floats:
    """The least change that counts, in percent: that of the settings, or more if the values are rounded."""
    above_rounding = _PERCENT_OF_ROUNDING_STEP * ratio(rows["resolution"].to_numpy(), np.abs(ref_mean))
    return np.asarray(np.fmax(rows["least_percent"].to_numpy(), above_rounding))


def _correct_for_many_series(
    rows: pl.DataFrame, compared: NoisyDifference, least_percent: Floats, p_values: Floats, false_alarms: float
) -> NDArray[np.str_]:
    """The verdict of each series, allowing for how many were compared."""
    # Half of the significance goes to each direction, and only `worse` fails a build.
    significance = 2 * false_alarms
    return comparison.verdicts(
        compared.ref.mean, compared.cmp.mean, p_values, is_higher_better(rows), least_percent, significance
    )


def _with_figures(
    rows: pl.DataFrame, compared: NoisyDifference, p_values: Floats, verdicts: NDArray[np.str_]
) -> pl.DataFrame:
    ref, cmp, difference, noise_from = compared
    low, high = difference.interval()
    figures = {
        "ref_mean": ref.mean,
        "ref_n": ref.size.astype(int),
        "cmp_mean": cmp.mean,
        "cmp_n": cmp.size.astype(int),
        "change_percent": 100 * comparison.relative_change(ref.mean, cmp.mean),
        "change_low": 100 * ratio(low, np.abs(ref.mean)),
        "change_high": 100 * ratio(high, np.abs(ref.mean)),
        "p_value": p_values,
    }
    return rows.with_columns(
        *(pl.Series(name, values, nan_to_null=True) for name, values in figures.items()),
        noise_from=pl.Series(noise_from.tolist(), dtype=pl.String).replace("", None),
        verdict=pl.Series(verdicts.tolist(), dtype=pl.String),
    )
