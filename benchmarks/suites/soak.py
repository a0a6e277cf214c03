"""PLRsearch on simulated devices whose critical load is known, over many seeds."""

import time
from collections.abc import Callable, Iterator

import numpy as np
from scipy.optimize import brentq
from scipy.stats import norm

from benchlake.etl.testbed.agent.soak import soak_search
from benchlake.etl.testbed.agent.traffic import Generator, SimulatedDevice, Trial
from benchmarks.bench import Bench, expect
from benchmarks.table import Row

SEEDS = 40
MIN_LOAD = 9001.0
MAX_LOAD = 3e7
LOSS_RATIO = 1e-7  # that of CSIT's soak tests
LossRate = Callable[[float], float]
"""From the load to the packets lost, both per second."""


class LeakyDevice:
    """A device that loses packets one by one, at a steady rate that depends on the load."""

    def __init__(self, loss_rate: LossRate, seed: int) -> None:
        self._loss_rate = loss_rate
        self._random = np.random.default_rng(seed)

    def trial(self, load: float, duration: float) -> Trial:
        sent = round(load * duration)
        return Trial(load, duration, sent, min(sent, int(self._random.poisson(self._loss_rate(load) * duration))))


def mean_loss_rate(capacity: float, noise: float) -> LossRate:
    """Return the simulated device's loss rate: the mean excess of the load over a normally distributed capacity."""
    deviation = capacity * noise

    def rate(load: float) -> float:
        excess = load - capacity
        return float(deviation * norm.pdf(excess / deviation) + excess * norm.cdf(excess / deviation))

    return rate if noise else lambda load: max(0.0, load - capacity)


def critical_load(loss_rate: LossRate) -> float:
    """Return the load at which LOSS_RATIO of the packets are lost."""
    return float(brentq(lambda load: loss_rate(load) - LOSS_RATIO * load, MIN_LOAD, MAX_LOAD))


def search(seed: int, noise: float, *, leaky: bool = False) -> tuple[float, float, float]:
    """Return the lower bound, the truth and the upper bound, for a capacity that the seed picks."""
    capacity = 10 ** np.random.default_rng([seed, 1]).uniform(5, 7.4)
    rate = mean_loss_rate(capacity, noise)
    device: Generator = LeakyDevice(rate, seed) if leaky else SimulatedDevice(capacity, noise, seed)
    lower, upper = soak_search(device, MIN_LOAD, MAX_LOAD, loss_ratio=LOSS_RATIO)
    return lower, critical_load(rate), upper


def soak_accuracy(bench: Bench) -> Iterator[Row]:
    """The soak estimate against the truth."""
    seeds = bench.amount(SEEDS, small=1)
    for noise, leaky in ((0.0, False), (0.001, False), (0.01, False), (0.03, False), (0.01, True)):
        start = time.process_time()
        lower, truth, upper = np.array([search(seed, noise, leaky=leaky) for seed in range(seeds)]).T
        seconds = (time.process_time() - start) / seeds
        error = np.abs(np.sqrt(lower * upper) - truth)
        width = upper - lower
        near = int((error <= width).sum())
        inside = int(((lower <= truth) & (truth <= upper)).sum())
        work = (
            f"Median soak error, {'steady loss' if leaky else 'capacity'} with {noise:.1%} spread: of {seeds} seeds, "
            f"{near} within the width and {inside} inside the bounds; {seconds:.1f} s of CPU each"
        )
        error_ppm = float(np.median(error / truth)) * 1e6
        width_ppm = float(np.median(width / truth)) * 1e6
        yield Row(work, error_ppm, "the stated width", width_ppm, "ppm", times=1)
        expect("nine in ten estimates within their width", near >= 0.9 * seeds, True)


CASES = [soak_accuracy]
