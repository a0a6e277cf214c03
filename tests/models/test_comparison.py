import numpy as np
import pytest
from scipy import stats

from benchlake.models import comparison
from benchlake.models.comparison import BETTER, TOO_FEW, UNCLEAR, WORSE, SampleStatistics


def sample(*rows):
    return SampleStatistics(
        *np.array([(np.mean(row), np.std(row, ddof=len(row) > 1), len(row)) for row in rows], float).T
    )


@pytest.mark.parametrize("seed", range(5))
def test_welch_agrees_with_scipy(seed):
    rng = np.random.default_rng(seed)
    ref, cmp = rng.normal(10, 1, 2 + seed), rng.normal(11, 3, 7)
    found, wanted = comparison.welch(sample(ref), sample(cmp)), stats.ttest_ind(cmp, ref, equal_var=False)
    assert found.p_value() == pytest.approx([wanted.pvalue])
    assert np.ravel(found.interval(0.9)) == pytest.approx(wanted.confidence_interval(0.9))


def test_one_value_with_the_references_noise_is_students_test():
    ref = [10, 11, 9.5, 10.2]
    known = sample(ref)
    found = comparison.difference_with_noise(known, sample([13]), known.stdev, known.size - 1)
    assert found.p_value() == pytest.approx([stats.ttest_ind([13], ref).pvalue])


def test_the_correction_agrees_with_scipy_and_skips_unknowns():
    p_values = np.random.default_rng(0).random(50) ** 4
    found = comparison.adjust_for_multiple_tests(np.insert(p_values, 3, np.nan))
    assert np.isnan(found[3])
    assert np.delete(found, 3) == pytest.approx(stats.false_discovery_control(p_values))


def test_relative_change_and_its_deviation():
    ref, cmp = np.array([10.0, 0, -10, 10]), np.array([12.0, 1, -5, 0])
    np.testing.assert_allclose(comparison.relative_change(ref, cmp), [0.2, np.nan, 0.5, -1])
    found = comparison.change_deviation(ref, np.ones(4), cmp, np.full(4, 2.0))
    np.testing.assert_allclose(found[[0, 1, 3]], [1.2 * np.hypot(0.1, 2 / 12), np.nan, 0.2])


@pytest.mark.parametrize(
    ("ref", "cmp", "higher", "verdict"),
    [
        ([5], [1], True, TOO_FEW),
        ([5, 6], [1], True, TOO_FEW),
        ([5, 5], [5, 5], True, UNCLEAR),
        ([5, 5], [4, 4], True, WORSE),
        ([5, 5], [4, 4], False, BETTER),
        ([5, 5], [4.99, 4.99], True, UNCLEAR),
        ([5, 7], [4, 6], True, UNCLEAR),
        ([0, 0], [0, 0], False, UNCLEAR),
        ([0, 0], [3, 3], False, WORSE),
    ],
)
def test_few_identical_and_zero_samples(ref, cmp, higher, verdict):
    ref, cmp = sample(ref), sample(cmp)
    assert comparison.verdicts(ref.mean, cmp.mean, comparison.welch(ref, cmp).p_value(), np.array([higher])) == [
        verdict
    ]


def test_many_gains_do_not_make_a_chance_loss_real():
    cmp, p_values = np.array([0.9] + [2] * 99), np.array([0.01] + [0] * 99)
    assert comparison.verdicts(np.ones(100), cmp, p_values, np.ones(100, bool))[0] == UNCLEAR


def test_noise_is_shared_as_far_as_rows_are_alike():
    rng, freedom = np.random.default_rng(0), np.full(2000, 4.0)
    variance = 9 * rng.chisquare(freedom) / freedom
    common, worth = comparison.shared_noise(variance, freedom)
    assert common == pytest.approx(9, rel=0.05)
    assert worth > 20
    assert comparison.shared_noise(variance * rng.lognormal(0, 3, 2000), freedom)[1] < 2


def test_intervals_of_many_rows_are_students_at_any_degrees_of_freedom():
    freedom = np.random.default_rng(0).lognormal(1.5, 1, 10_000)
    _, high = comparison.Difference(np.zeros_like(freedom), np.ones_like(freedom), freedom).interval()
    assert freedom.min() < 1
    assert np.allclose(high, stats.t.ppf(0.975, freedom), rtol=1e-7)
