"""PLRsearch's estimate of the critical load, from trials of any loads and durations.

The posterior of a curve's two parameters is a thin, bent ridge. It is integrated on a grid whose rows each have
their own window on the ridge, so the same trials always give the same answer. A trial costs one pass over the grid,
and the earlier trials are read again only for rows whose window has to move.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from benchlake.models.arrays import Floats, Mask
from benchlake.models.plrsearch.curves import (
    LossCurve,
    log_critical_load,
    log_erf,
    log_steady_chance,
    log_stretch,
    log_wandering_chance,
)

# The grid: a row for each spread, and a column for each knee. A trial's cost grows with their product.
ROWS = 24
COLUMNS = 32
_NEGLIGIBLE_LOG_DENSITY = 14.0
"""Cells this far below the peak, in the logarithm of density, are outside the ridge."""
_KNEE_BEYOND_MAX = 12.0
"""The prior has 3 parts in a million above `exp(this)` times the greatest load."""
_MOST_WINDOW_MOVES = 60
"""For one trial. It ends the search for the ridge if the windows do not settle."""
_NEGLIGIBLE_WEIGHT = 1e-30
"""A model this unlikely cannot move the bounds, so its critical loads are not computed."""
_LEAST_COVERED_SHARE = 0.4
"""A window whose peak covers less of it wastes most of its cells, and is narrowed."""
_NARROWEST_WINDOW = 1e-11
"""Below this, rounding would soon make neighbouring cells equal."""


class Bounds(NamedTuple):
    """The range in which the critical load probably lies."""

    lower: float
    upper: float

    @property
    def middle(self) -> float:
        return math.sqrt(self.lower * self.upper)


class Observation(NamedTuple):
    """One trial: its load in packets a second, its duration in seconds, and the packets lost."""

    load: float
    duration: float
    lost: float


class LossModel(NamedTuple):
    """How loss grows with load (`curve`), and how likely a trial's loss is around that (`log_chance`)."""

    curve: LossCurve
    log_chance: Callable[[Floats, Floats, Floats], Floats]
    least_spread: float


STRETCH = LossModel(log_stretch, partial(log_steady_chance, log_stretch), 1.0)
ERF = LossModel(log_erf, partial(log_steady_chance, log_erf), 1.0)
WANDERING = LossModel(log_erf, log_wandering_chance, 0.01)
_WANDERING_DEVIATIONS = 3
"""Its critical load lies far out in a tail that no trial reaches, so it is stated with more caution."""


class Estimator:
    """Estimates the critical load from the draft's two models and a third, weighted by how well each fits.

    Alone, the two take a capacity that wanders between trials for a sharp one at the least load that ever lost packets:
    their bounds are then a few packets apart, and far too high.
    """

    def __init__(self, min_load: float, max_load: float, loss_ratio: float) -> None:
        *self._steady, self._wandering = (
            Posterior(model, (min_load, max_load), loss_ratio) for model in (STRETCH, ERF, WANDERING)
        )
        self._has_lost = False

    def add(self, observation: Observation) -> None:
        self._has_lost |= observation.lost > 0
        for posterior in (*self._steady, self._wandering):
            posterior.add(np.array([observation], dtype=float))

    def wandering_chance(self) -> float:
        """The probability that the device's capacity wanders from trial to trial."""
        if not self._has_lost:  # without any loss, the answer would only repeat the prior
            return 0.0
        steady = np.logaddexp.reduce([posterior.log_evidence() for posterior in self._steady]) - math.log(2)
        return float(expit(self._wandering.log_evidence() - steady))

    def saturating_load(self) -> float:
        """A load at which most trials show the wandering capacity itself."""
        return self._wandering.saturating_load()

    def bounds(self) -> Bounds:
        """One standard deviation to each side, of the mixture of the models' posteriors."""
        chance = self.wandering_chance()
        weights = np.array([(1 - chance) / 2, (1 - chance) / 2, chance])
        posteriors = (*self._steady, self._wandering)
        moments = [
            each.moments() if weight > _NEGLIGIBLE_WEIGHT else (0, 0)
            for each, weight in zip(posteriors, weights, strict=True)
        ]
        means, variances = np.array(moments).T
        variances[-1] *= _WANDERING_DEVIATIONS**2
        mean = weights @ means
        deviation = math.sqrt(weights @ (variances + (means - mean) ** 2))
        return Bounds(math.exp(mean - deviation), math.exp(mean + deviation))


class Posterior:
    """One model's probability for each knee and spread, given the trials so far.

    It is kept on a grid. A row has one power, which takes the spread from its least (0) to the knee (1). The columns
    vary the knee, within the row's own window.
    """

    def __init__(self, model: LossModel, loads: tuple[float, float], loss_ratio: float) -> None:
        self._model = model
        self._loads = loads
        self._loss_ratio = loss_ratio
        self._observations = np.empty((0, 3))
        self._knee_limit = math.log(loads[1] + 1) + _KNEE_BEYOND_MAX
        self._power_window = np.array([[0.0, 1.0]])
        self._knee_windows = np.tile([0.0, self._knee_limit], (ROWS, 1))
        self._density = self._log_prior()
        self._critical: Floats | None = None

    def add(self, observations: Floats) -> None:
        """Take in trials, as rows of (load, duration, lost), and move the grid to where the ridge now lies."""
        self._observations = np.concatenate([self._observations, observations])
        self._density += self._log_likelihood(observations, np.ones(ROWS, dtype=bool))
        for _ in range(_MOST_WINDOW_MOVES):
            if not self._move_knee_windows() and not self._move_power_window():
                break

    def moments(self) -> tuple[float, float]:
        """The mean and the variance of the critical load's logarithm."""
        if self._critical is None:
            self._critical = log_critical_load(self._model.curve, *self._parameters(), self._loss_ratio, self._loads)
        weights = self._weights()
        mean = float(np.average(self._critical, weights=weights))
        return mean, float(np.average((self._critical - mean) ** 2, weights=weights))

    def log_evidence(self) -> float:
        """How likely the trials were under this model, but for a factor that all models share."""
        return float(np.logaddexp.reduce(self._log_mass(), axis=None) + np.log(np.ptp(self._power_window)))

    def saturating_load(self) -> float:
        """The mean of knee plus spread, on a logarithmic scale."""
        knee, spread = self._parameters()
        return float(np.exp(np.average(np.log(knee + spread), weights=self._weights())))

    def _weights(self) -> Floats:
        mass = self._log_mass()
        weights: Floats = np.exp(mass - mass.max())
        return weights

    def _move_knee_windows(self) -> bool:
        """Fit each row's window to its peak. Returns whether any moved."""
        windows, moved = _fit_windows_to_peaks(self._knee_windows, self._density, self._knee_limit)
        if moved.any():
            self._knee_windows = windows
            self._recompute(moved)
        return bool(moved.any())

    def _move_power_window(self) -> bool:
        """Fit the range of the rows to the ridge. Returns whether it moved."""
        mass = np.logaddexp.reduce(self._log_mass(), axis=1)
        window, (moved,) = _fit_windows_to_peaks(self._power_window, mass[None], 1.0)
        if moved:
            old = _centres(self._power_window, ROWS)[0]
            new = _centres(window, ROWS)[0]
            self._knee_windows = np.column_stack([np.interp(new, old, edge) for edge in self._knee_windows.T])
            self._power_window = window
            self._recompute(np.ones(ROWS, dtype=bool))
        return bool(moved)

    def _recompute(self, rows: Mask) -> None:
        self._density[rows] = self._log_prior()[rows] + self._log_likelihood(self._observations, rows)
        self._critical = None

    def _parameters(self) -> tuple[Floats, Floats]:
        """The knee and the spread of each cell."""
        log_knee = _centres(self._knee_windows, COLUMNS)
        knee = np.exp(log_knee)
        least = self._model.least_spread
        return knee, least * (knee / least) ** _centres(self._power_window, ROWS).T

    def _log_prior(self) -> Floats:
        """The knee has a Lomax distribution, and the power a uniform one."""
        knee, _ = self._parameters()
        return np.log(knee / (knee - 1 + self._loads[1] / 2) ** 2)

    def _log_likelihood(self, observations: Floats, rows: Mask) -> Floats:
        knee, spread = self._parameters()
        total: Floats = self._model.log_chance(observations.T[:, :, None, None], knee[rows], spread[rows]).sum(axis=0)
        return total

    def _log_mass(self) -> Floats:
        """Each cell's density times its row's width, as a logarithm."""
        mass: Floats = self._density + np.log(np.diff(self._knee_windows))
        return mass


def _centres(windows: Floats, cells: int) -> Floats:
    """The middles of the equal cells into which each window (low, high) is cut."""
    return windows[:, :1] + np.diff(windows) * (np.arange(cells) + 0.5) / cells


def _fit_windows_to_peaks(windows: Floats, density: Floats, limit: float) -> tuple[Floats, Mask]:
    """Widen each window that cuts its peak off, and narrow each that is mostly empty. Also says which moved."""
    cells = density.shape[1]
    inside = density >= density.max(axis=1, keepdims=True) - _NEGLIGIBLE_LOG_DENSITY
    first = inside.argmax(axis=1)
    end = cells - inside[:, ::-1].argmax(axis=1)
    low, high = windows.T
    width = high - low
    cut_below = (first == 0) & (low > 0)
    cut_above = (end == cells) & (high < limit)
    is_too_wide = (end - first < cells * _LEAST_COVERED_SHARE) & (width > _NARROWEST_WINDOW)
    moved = cut_below | cut_above | is_too_wide
    # The new window has this many of the old cells to spare on a side that was not cut.
    margin = 1 + (end - first) / 8
    new_low = np.where(cut_below, low - width * _widening(end, cells), low + width * (first - margin) / cells)
    new_high = np.where(cut_above, high + width * _widening(cells - first, cells), low + width * (end + margin) / cells)
    return np.where(moved[:, None], np.column_stack([new_low, new_high]).clip(0, limit), windows), moved


def _widening(covered: NDArray[np.intp], cells: int) -> Floats:
    """By how many of its widths to extend a window: by many if its peak shows only at the very edge."""
    return np.where(covered < cells / 4, 8.0, 0.4)
