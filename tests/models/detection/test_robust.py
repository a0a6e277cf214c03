from collections import Counter

import numpy as np
import pytest

from benchlake.models.detection.judging import judge
from benchlake.models.detection.stretches import Stretches
from benchmarks.planted import HARD_NOISES, NOISES, score, suite


def judged(*series, method="robust"):
    return judge(np.concatenate(series, dtype=float), Stretches.of(np.array([*map(len, series)])), method)


def steps_of_each(series):
    found = judged(*series).changes.filter("confirmed")["position"].to_numpy()
    starts = np.cumsum([0, *map(len, series)])[:-1]
    parts = np.split(found, np.searchsorted(found, starts[1:]))
    return [(own - start).tolist() for own, start in zip(parts, starts, strict=True)]


def steps(values):
    return steps_of_each([values])[0]


def noisy(levels, sizes, seed=0):
    return np.repeat(levels, sizes) + np.random.default_rng(seed).normal(size=np.sum(sizes))


@pytest.mark.parametrize(("noises", "most_per_series"), [(NOISES, 0.05), (HARD_NOISES, 0.28)])
def test_few_errors_on_planted_steps(noises, most_per_series):
    planted = suite(101, 150, noises)
    found = steps_of_each([one.values for one in planted])
    errors = sum((score(one.steps, own) for one, own in zip(planted, found, strict=True)), Counter())
    assert errors.total() <= most_per_series * len(planted)


@pytest.mark.parametrize("size", [6, 8, 12, 18])
def test_weekly_series(size):
    quiet = steps_of_each([noisy([100], [size], seed) for seed in range(300)])
    assert sum(map(len, quiet)) <= 12
    stepped = steps_of_each([noisy([100, 90], [size // 2] * 2, seed) for seed in range(300)])
    assert stepped.count([size // 2]) >= 285


def test_three_runs_confirm_a_step_and_fewer_are_unconfirmed():
    assert steps_of_each([noisy([100, 92], [60, 3], seed) for seed in range(100)]).count([60]) >= 90
    for runs in (1, 2):
        assert judged(noisy([100, 90], [60, runs])).changes.select("position", "confirmed").rows() == [(60, False)]


@pytest.mark.parametrize("earlier", [5, 7, 10])
def test_a_change_in_a_short_series_stays_reported_with_every_further_run(earlier):
    for runs in range(1, 6):
        found = judged(*(noisy([100, 115], [earlier, runs], seed) for seed in range(50))).changes
        assert (found["position"] % (earlier + runs) == earlier).sum() >= 48


@pytest.mark.parametrize("spike", [0, 50, 1e3, -1e300, 1e300])
@pytest.mark.parametrize("place", [0, 10, 45])
def test_a_spike_is_no_step_and_hides_none(spike, place):
    values = noisy([100, 108], [30, 30])
    values[place] = spike
    changes = judged(values).changes
    assert changes["position"].to_list() == [30]
    assert changes.select("before", "after").row(0) == pytest.approx((100, 108), abs=0.6)


def test_a_large_old_step_does_not_hide_a_small_one():
    series = [np.repeat([5000, 100, 104], [40, 40, 20]) * noisy([100], [100], seed) for seed in range(100)]
    assert sum(not score([40, 80], own).total() for own in steps_of_each(series)) >= 95


@pytest.mark.parametrize("levels", [(0, 8), (8, 0), (-100, -108), (-4, 4)])
@pytest.mark.parametrize("scale", [1e-310, 1, 1e306])
def test_any_sign_and_scale(levels, scale):
    found = judged(noisy(levels, [30, 30]) * scale)
    assert found.changes["position"].to_list() == [30]
    assert found.levels / scale == pytest.approx(levels, abs=0.6)
    assert found.stdevs / scale == pytest.approx([1, 1], abs=0.3)


@pytest.mark.parametrize("method", ["robust", "mdl"])
@pytest.mark.parametrize("levels", [(0, 5), (5, 0), (100, 200), (0.1, 0.3), (-1.79e308, 1.79e308), (5e-324, 5e-323)])
def test_a_step_without_noise(levels, method):
    changes = judged(np.repeat(levels, 10), method=method).changes
    assert changes.select("position", "before", "after").rows() == [(10, *levels)]


@pytest.mark.parametrize("values", [[5], [5, 9], [0] * 30, [0.1] * 30, [-7] * 30, [1.79e308] * 30, [5, 5, 9, 9]])
def test_constant_series_and_too_few_runs_have_no_changes(values):
    assert judged(values).changes.is_empty()


@pytest.mark.parametrize("unit", [1, 1e-6])
@pytest.mark.parametrize("level", [0, 1, 21, 350])
def test_a_flicker_of_the_last_digit_is_weak_evidence(level, unit):
    for runs in range(1, 6):
        for tail in (0, 20):
            values = np.repeat([level, level + 1, level], [100, runs, tail]) * unit
            assert judged(values).changes["evidence"].sum() < 10
    assert steps(np.repeat([level, level + 1], 50) * unit) == [50]
    assert judged(np.repeat([level, 2 * level + 20], [100, 1]) * unit).changes["confirmed"].to_list() == [False]


def test_a_drift_is_one_change():
    ramp = np.concatenate((np.zeros(30), np.linspace(0, 20, 60), np.full(30, 20)))
    (drift,) = judged(noisy([200], [120]) - ramp).changes.to_dicts()
    assert drift["drift"]
    assert (drift["earliest"], drift["latest"]) == pytest.approx((30, 90), abs=8)
    assert (drift["before"], drift["after"]) == pytest.approx((200, 180), abs=1)


@pytest.mark.parametrize("size", [30, 130, 5000])
def test_a_drift_without_noise_is_found(size):
    assert judged(np.linspace(1000.123, 900.456, size)).changes["drift"].to_list() == [True]


def test_a_long_series():
    assert steps(noisy([100, 110, 90, 100], [2500] * 4)) == [2500, 5000, 7500]


def test_a_series_has_the_same_steps_in_any_company():
    series = [one.values for one in suite(102, 5)]
    together = steps_of_each(series)
    assert any(together)
    assert together == steps_of_each(series[::-1])[::-1] == [steps(values) for values in series]


def test_the_range_of_a_step_covers_the_values_that_fit_either_level():
    values = noisy([100, 144], [30, 30])
    assert judged(values).changes.select("earliest", "latest").rows() == [(30, 30)]
    values[29:31] = 120
    assert judged(values).changes.select("earliest", "latest").rows() == [(29, 31)]


def test_a_newest_run_proves_less_where_such_values_have_come_and_gone():
    calm = noisy([100, 80], [80, 1])
    spiky = calm.copy()
    spiky[5:80:10] = 79
    assert judged(calm).changes["evidence"].item() > 10
    # Eight of 81 values were as far out, and either direction counts.
    assert judged(spiky).changes["evidence"].item() == pytest.approx(np.log(81 / 8 / 2))
