import numpy as np
import pytest

from benchlake.etl.testbed.agent.soak import soak_search
from benchlake.etl.testbed.agent.traffic import SimulatedDevice
from benchlake.models.errors import BenchlakeError, UsageError
from benchlake.models.plrsearch.curves import log_critical_load, log_erf, log_stretch
from benchlake.models.plrsearch.estimator import ERF, STRETCH, WANDERING, Posterior
from benchmarks.suites.soak import search


@pytest.mark.parametrize(("curve", "rate"), [(log_stretch, 34.657), (log_erf, 14.105)])
def test_curves_have_their_known_values_and_rise_everywhere(curve, rate):
    assert np.exp(curve(*np.array([1000.0, 1000, 50]))) == pytest.approx(rate, abs=1e-3)
    for spread in (1.0, 1e3, 1e7):
        assert (np.diff(curve(np.geomspace(1e3, 1e9, 500), 1e7, spread)) > 0).all()


@pytest.mark.parametrize("model", [STRETCH, ERF, WANDERING])
def test_the_moving_grid_agrees_with_sampling_the_prior(model):
    trials = np.array([[500, 1, 0], [1000, 1, 310], [690, 1, 12], [640, 2, 3], [600, 2, 0]], dtype=float)
    u, v = np.random.default_rng(0).uniform(-1, 1, (2, 200_000))
    knee = 1000 * (1 / (u + 1) - 0.5) + 1
    spread = model.least_spread * (knee / model.least_spread) ** ((v + 1) / 2)
    weights = np.exp(model.log_chance(trials.T[:, :, None], knee, spread).sum(axis=0))
    likely = weights > weights.max() * 1e-5
    critical = log_critical_load(model.curve, knee[likely], spread[likely], 1e-3, (10, 1000))
    posterior = Posterior(model, (10, 1000), 1e-3)
    posterior.add(trials)
    mean, variance = posterior.moments()
    assert mean == pytest.approx(np.average(critical, weights=weights[likely]), abs=0.2 * variance**0.5)


@pytest.mark.parametrize(
    ("seed", "noise", "leaky"), [(1, 0, False), (2, 0.001, False), (3, 0.02, False), (4, 0.01, True)]
)
def test_the_estimate_is_within_its_width_of_the_truth(seed, noise, leaky):
    lower, truth, upper = search(seed, noise, leaky=leaky)
    assert abs((lower * upper) ** 0.5 - truth) <= upper - lower <= truth * max(1e-5, 4 * noise)


def test_the_ends_of_the_range():
    assert soak_search(SimulatedDevice(1e9), 1e4, 1e6, duration=100) == pytest.approx((1e6, 1e6), rel=0.02)
    with pytest.raises(BenchlakeError, match="lower min_load"):
        soak_search(SimulatedDevice(100), 1e4, 1e6, duration=100)
    with pytest.raises(UsageError):
        soak_search(SimulatedDevice(100), 1e6, 1e4)


def test_a_slow_generator_proves_no_more_than_it_sent():
    class Slow(SimulatedDevice):
        def trial(self, load, duration):
            return super().trial(min(load, 2e5), duration)

    assert soak_search(Slow(1e9), 1e4, 1e6, duration=60).lower == pytest.approx(2e5, abs=1)
