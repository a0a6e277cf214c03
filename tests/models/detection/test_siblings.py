import numpy as np
import pytest

from benchlake.models.detection.robust import find_steps
from benchlake.models.detection.siblings import without_host_effects
from benchlake.models.detection.stretches import Stretches


@pytest.mark.parametrize(("slower", "is_evened"), [(22, False), (25, True)])
def test_machines_one_last_digit_apart_are_left_as_measured(slower, is_evened):
    hosts = np.arange(20) % 2
    values = np.where(hosts, slower, 21) / 1e6
    evened = without_host_effects(values, Stretches.of(np.array([20])), hosts)
    assert np.ptp(evened) == pytest.approx(0 if is_evened else 1e-6, abs=1e-9)


def test_sibling_machines_are_no_change_but_a_move_is():
    series = Stretches.of(np.array([100]))
    noise = np.random.default_rng(0).normal(size=100)

    def corrected_steps(hosts, levels):
        values = without_host_effects(levels + noise + 8 * hosts, series, hosts)
        return find_steps(values, series.offsets).tolist()

    turns = np.arange(100) // 10 % 2
    assert len(find_steps(200 + noise + 8 * turns, series.offsets)) > 3
    assert corrected_steps(turns, np.repeat([200, 194], [55, 45])) == [55]
    assert corrected_steps(np.arange(100) // 50, 200) == [50]
