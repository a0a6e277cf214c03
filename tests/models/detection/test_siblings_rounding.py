import numpy as np
import pytest

from benchlake.models.detection.siblings import without_host_effects
from benchlake.models.detection.stretches import Stretches


@pytest.mark.parametrize(("slower", "is_evened"), [(22, False), (25, True)])
def test_machines_one_last_digit_apart_are_left_as_measured(slower, is_evened):
    hosts = np.arange(20) % 2
    values = np.where(hosts, slower, 21) / 1e6
    evened = without_host_effects(values, Stretches.of(np.array([20])), hosts)
    assert np.ptp(evened) == pytest.approx(0 if is_evened else 1e-6, abs=1e-9)
