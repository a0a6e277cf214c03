"""Simulated series with planted steps, in the kinds of noise that benchmarks have, and a score for a detector."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

TOLERANCE = 2  # how many positions a found step may lie from a planted one
SHORTEST_LEVEL = 6  # above twice TOLERANCE, so that a found step can match only one planted step
Noise = Callable[[Generator, int], np.ndarray]
"""Draws that many values, with a width of about one."""


def _autocorrelated(random: Generator, size: int, least: float = 0.2, most: float = 0.6) -> np.ndarray:
    """Return noise in which each value keeps a part of the one before. That part is drawn between the bounds."""
    memory = random.uniform(least, most)
    noise = random.normal(size=size)
    for time in range(1, size):
        noise[time] = memory * noise[time - 1] + np.sqrt(1 - memory**2) * noise[time]
    return noise


def _two_banded(random: Generator, size: int) -> np.ndarray:
    """Return noise that jumps between two levels, as when two unequal machines share a job."""
    noise = random.normal(size=size) + random.uniform(3, 8) * (random.random(size) < random.uniform(0.2, 0.5))
    return np.asarray(noise / noise.std())


def _bursty(random: Generator, size: int) -> np.ndarray:
    """Return the noise of a shared machine: mostly quiet, with slow runs that come in ones and twos."""
    slow = random.random(size) < 0.05
    slow |= np.roll(slow, 1) & (random.random(size) < 0.3)
    return np.asarray(0.8 * _autocorrelated(random, size) + slow * random.exponential(4, size))


NOISES: dict[str, Noise] = {
    "normal": lambda random, size: random.normal(size=size),
    "heavy": lambda random, size: random.standard_t(3, size) / 1.2,
    "dips": lambda random, size: random.normal(size=size) - (random.random(size) < 0.04) * random.uniform(5, 30, size),
    "banded": _two_banded,
    "correlated": _autocorrelated,
    "rounded": lambda random, size: random.normal(size=size),  # rounded after the steps are added
    "bursty": _bursty,
}


def _changing_variance(random: Generator, size: int) -> np.ndarray:
    """Return noise that is 2 to 5 times as wide on one side of a random position."""
    is_quiet = (np.arange(size) < random.integers(size)) == (random.random() < 0.5)
    return random.normal(size=size) / np.where(is_quiet, random.uniform(2, 5), 1)


def _seasonal(random: Generator, size: int) -> np.ndarray:
    """Return noise around a wave with a period of 7 to 40 runs."""
    wave = np.sin(2 * np.pi * (np.arange(size) / random.choice([7, 12, 24, 40]) + random.random()))
    noise = wave + random.normal(0, random.uniform(0.2, 1), size)
    return np.asarray(noise / noise.std())


HARD_NOISES: dict[str, Noise] = {
    "sticky": lambda random, size: _autocorrelated(random, size, 0.6, 0.85),
    "wandering": lambda random, size: 0.8 * random.normal(size=size) + 0.6 * _autocorrelated(random, size, 0.85, 0.97),
    "variance": _changing_variance,
    "seasonal": _seasonal,
}
"""Noise that looks like steps."""


class Planted(NamedTuple):
    """A series, the name of its noise, and the position of the first value at each new level."""

    kind: str
    values: np.ndarray
    steps: list[int]


def suite(seed: int, each: int, noises: dict[str, Noise] = NOISES) -> list[Planted]:
    """Return `each` series of every kind of noise: 20 to 200 values, with up to 3 steps of 2.5 to 12 noise widths."""
    random = np.random.default_rng(seed)
    return [_plant_series(random, kind, noise) for kind, noise in noises.items() for _ in range(each)]


def _plant_series(random: Generator, kind: str, noise: Noise) -> Planted:
    size = int(random.integers(20, 201))
    steps = list[int]()
    for place in random.integers(SHORTEST_LEVEL, size - SHORTEST_LEVEL, random.choice([0, 0, 1, 1, 2, 3])):
        if all(abs(place - other) >= SHORTEST_LEVEL for other in steps):
            steps.append(int(place))
    values = noise(random, size)
    for place in steps:
        values[place:] += random.choice([-1, 1]) * np.exp(random.uniform(np.log(2.5), np.log(12)))
    if kind == "rounded":
        quantum = random.uniform(0.5, 2.5)
        values = np.round(values / quantum + random.random()) * quantum
    # A detector must depend on neither the unit nor the level.
    unit = 10 ** random.uniform(-6, 6)
    level = random.uniform(60, 500)
    return Planted(kind, unit * (values + level), sorted(steps))


def score(planted: Iterable[int], found: Iterable[int]) -> Counter[str]:
    """Count the `missed` and the `false` steps. A planted step takes the nearest found one within TOLERANCE."""
    left = list(found)
    counts = Counter[str]()
    for place in planted:
        if near := [each for each in left if abs(each - place) <= TOLERANCE]:
            left.remove(min(near, key=lambda each: abs(each - place)))
        else:
            counts["missed"] += 1
    counts["false"] = len(left)
    return counts
