"""Simulated series with the kinds of noise that CI runners have: shared, uneven over time, and in bands."""

import numpy as np
import polars as pl
import pytest

from benchlake.models.detection.judging import judge
from benchlake.models.detection.peers import Company
from benchlake.models.detection.stretches import Stretches

RUNS = 120
AT = 70


def jobs(count, tests, seed=0):
    """Logarithms indexed [job, test, run]. A job's runner gives all its tests 8% of noise, and each adds 1.5%."""
    random = np.random.default_rng(seed)
    runner = 0.08 * random.standard_t(5, (count, 1, RUNS))
    return random.uniform(0.6, 1.4, (count, tests, 1)) * runner + random.normal(0, 0.015, (count, tests, RUNS))


def changes_of_jobs(logs, *, together=True, metrics_per_test=1):
    count, tests, _ = logs.shape
    runs = np.broadcast_to(np.arange(count * RUNS).reshape(count, 1, RUNS), logs.shape).ravel()
    company = Company(runs, np.arange(count * tests) // metrics_per_test) if together else None
    changes = judge(np.exp(logs).ravel(), Stretches.of(np.full(count * tests, RUNS)), company=company).changes
    position = pl.col("position")
    return changes.filter("confirmed").with_columns(
        job=position // RUNS // tests, test=position // RUNS % tests, run=position % RUNS
    )


def changes_of_each(rows):
    size = len(rows[0])
    changes = judge(np.concatenate(rows), Stretches.of(np.full(len(rows), size))).changes.filter("confirmed")
    return changes.with_columns(
        series=pl.col("position") // size, run=pl.col("position") % size, rise=pl.col("after") - pl.col("before")
    )


def near(changes, run):
    return changes.filter((pl.col("run") - run).abs() <= 2)


@pytest.mark.parametrize(("tests", "moved", "size"), [(12, 1, 0.06), (12, 4, 0.06), (12, 6, 0.1), (2, 1, 0.07)])
def test_a_step_below_the_runners_noise_is_found_in_the_tests_that_have_it(tests, moved, size):
    logs = jobs(20, tests)
    logs[:, :moved, AT:] += size
    found = changes_of_jobs(logs)
    right = near(found, AT).filter(pl.col("test") < moved)
    assert len(right) >= 0.8 * 20 * moved
    # Where the runner's noise happens to cancel the step, it looks as if the other tests had moved the other way.
    assert found.filter(pl.col("test") >= moved)["job"].n_unique() <= 1
    assert len(near(changes_of_jobs(logs, together=False), AT)) <= 0.7 * len(right)


def test_a_step_is_reported_once_with_a_size_that_is_free_of_the_runners_luck():
    logs = jobs(20, 8)
    logs[:, 0, AT:] += np.log(1.04)
    found = changes_of_jobs(logs).filter(test=0)
    assert found["job"].is_unique().all()
    found = near(found, AT)
    assert len(found) >= 15
    assert (found["after"] / found["before"]).to_list() == pytest.approx([1.04] * len(found), abs=0.012)


def test_shared_noise_alone_gives_no_more_steps_than_without_peers():
    logs = jobs(40, 8)
    assert len(changes_of_jobs(logs)) <= len(changes_of_jobs(logs, together=False)) + 1


def test_a_change_in_all_tests_stays_a_change_of_its_measured_size():
    logs = jobs(5, 10)
    logs[:, :, AT:] += np.log(1.5)
    found = near(changes_of_jobs(logs), AT)
    assert len(found) == 50
    assert (found["after"] / found["before"]).median() == pytest.approx(1.5, abs=0.05)


def test_a_tests_own_metrics_do_not_explain_its_step_away():
    logs = jobs(20, 6)
    logs[:, 0, AT:] += 0.06
    with_four_metrics = np.repeat(logs, 4, axis=1) + np.random.default_rng(1).normal(0, 0.001, (20, 24, RUNS))
    found = near(changes_of_jobs(with_four_metrics, metrics_per_test=4), AT)
    assert len(found.filter(pl.col("test") < 4)) >= 0.7 * 80


@pytest.mark.parametrize("order", [1, -1])
def test_a_quiet_period_is_judged_by_its_own_noise(order):
    random = np.random.default_rng(2)
    levels = np.repeat([100.0, 100, 105], [150, 30, 20])
    rows = [(levels + random.normal(0, np.repeat([10, 0.5], [150, 50])))[::order] for _ in range(40)]
    found = changes_of_each(rows)
    assert len(near(found, 180 if order == 1 else 20)) >= 39
    assert len(found) <= 42


def test_the_newest_run_is_judged_by_the_noise_of_its_period():
    values = 100 + np.random.default_rng(3).normal(0, np.repeat([10, 0.5], [150, 50]))
    values[-1] = 106
    assert judge(values, Stretches.of(np.array([200]))).changes.select("position", "confirmed").rows() == [(199, False)]


def banded(random, shares, size):
    """Logarithms from runners of three kinds."""
    return random.choice([0, 0.2, 0.45], size, p=shares) + random.normal(0, 0.008, size)


def test_a_step_that_hides_in_bands_is_found():
    random = np.random.default_rng(4)
    rows = [np.exp(banded(random, [0.5, 0.3, 0.2], 200) + 0.09 * (np.arange(200) >= 110)) for _ in range(40)]
    found = changes_of_each(rows)
    assert len(near(found, 110).filter(pl.col("rise") > 0)) >= 36
    assert len(found) <= 42


def test_steady_bands_and_a_slight_change_in_their_shares_are_no_step():
    random = np.random.default_rng(5)
    later_shares = [[0.5, 0.3, 0.2], [0.35, 0.45, 0.2]]
    rows = [np.exp([*banded(random, [0.5, 0.3, 0.2], 100), *banded(random, each, 100)]) for each in later_shares * 40]
    assert len(changes_of_each(rows)) <= 1


def test_a_streak_on_a_rare_kind_of_runner_is_no_step_but_a_lasting_move_is():
    values = 100 + np.random.default_rng(6).normal(size=200)
    values[5:140:10] += 30
    values[150:154] += 30
    assert changes_of_each([values]).is_empty()
    values[180:] += 30
    assert changes_of_each([values])["run"].to_list() == [180]


@pytest.mark.parametrize(("drift", "step"), [(10, 8), (30, 10), (15, -8)])
def test_a_step_on_a_drift_is_one_step_and_one_drift(drift, step):
    random = np.random.default_rng(7)
    shape = 200 + np.linspace(0, drift, 200) + step * (np.arange(200) >= 110)
    found = changes_of_each([shape + random.normal(size=200) for _ in range(20)])
    kinds = found.group_by("series").agg(drifts=pl.col("drift").sum(), steps=(~pl.col("drift")).sum())
    assert len(kinds.filter(drifts=1, steps=1)) >= 18
    assert near(found.filter(~pl.col("drift")), 110)["rise"].median() == pytest.approx(step, rel=0.1)
    assert found.filter("drift")["rise"].median() == pytest.approx(drift, rel=0.15)


def test_sharp_steps_out_of_a_noisy_period_are_no_drift():
    random = np.random.default_rng(8)
    levels = np.log(np.repeat([100, 150, 180], [80, 25, 20]))
    found = changes_of_each([np.exp(levels + random.normal(0, np.repeat([0.12, 0.02], [80, 45]))) for _ in range(20)])
    assert not found["drift"].any()
    assert (len(near(found, 80)), len(near(found, 105))) == (20, 20)


def test_a_change_in_two_quick_parts_has_strong_evidence_for_both():
    values = np.repeat([100, 93, 86], [100, 4, 100]) + np.random.default_rng(9).normal(size=204)
    found = changes_of_each([values])
    assert found["run"].to_list() == [100, 104]
    assert found["evidence"].min() > 50


def untidy_job(random, first_run):
    """The (values, runs) of a job's series, which start late, skip and repeat runs, and have any kind of values."""
    runs = int(random.choice([3, 20, 60, 200]))
    runner = random.choice([0, 0.1, 0.3], runs) + random.normal(0, 0.05, runs) * (np.arange(runs) < runs * 0.6)
    for _ in range(random.integers(1, 8)):
        logs = runner * random.choice([0, 1, -1]) + random.normal(0, random.choice([0, 0.01, 0.1]), runs)
        logs += np.linspace(0, random.choice([0, 0, 0.3]), runs)
        for start in random.integers(runs, size=random.integers(5)):
            logs[start:] += random.choice([-0.5, -0.05, 0.05, 0.1, 2])
        values = random.choice([1e-200, 1, 30, 1e200]) * np.exp(logs)
        values = [values, np.round(values), -values, values - np.median(values)][random.choice([0, 0, 0, 1, 2, 3])]
        kept = np.sort(random.choice(runs, max(1, int(runs * random.choice([0.3, 1, 1]))), random.random() < 0.2))
        yield values[kept], first_run + kept


@pytest.mark.parametrize("seed", range(3))
def test_changes_are_well_formed_and_do_not_depend_on_other_jobs(seed):
    random = np.random.default_rng(seed)
    halves = [[one for job in range(25) for one in untidy_job(random, (25 * half + job) * 200)] for half in (0, 1)]

    def judged(members):
        values, runs = map(np.concatenate, zip(*members, strict=True))
        series = Stretches.of(np.array([len(own) for own, _ in members]))
        return series, judge(values, series, company=Company(runs, np.arange(len(members))))

    series, found = judged(halves[0] + halves[1])
    position, earliest, latest = (found.changes[name].to_numpy() for name in ("position", "earliest", "latest"))
    assert (np.diff(position) > 0).all()
    assert ((earliest <= position) & (position <= latest)).all()
    assert (series.holding(earliest - 1) == series.holding(latest)).all()
    assert np.isin(found.changes.filter("confirmed")["position"].to_numpy(), found.segments.starts).all()
    assert np.isfinite(found.changes.select("before", "after", "evidence").to_numpy()).all()

    first_series, first = judged(halves[0])
    assert first.changes["position"].to_list() == position[position < first_series.offsets[-1]].tolist()
