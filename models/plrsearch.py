"""PLRsearch's estimate of the critical load, from trials of any loads and durations.

The posterior of a curve's two parameters is a thin, bent ridge. It is integrated on a grid whose rows each have
their own window on the ridge, so the same trials always give the same answer. A trial costs one pass over the grid,
and the earlier trials are read again only for rows whose window has to move.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.plrsearch_curves import Curve, Floats, log_critical_load, log_erf, log_stretch, softplus

ROWS, COLUMNS = 24, 32
_NEGLIGIBLE = 14.0
"""Cells this far below the peak, in the logarithm of density, are outside the ridge."""
_KNEE_BEYOND_MAX = 12.0
"""The prior has 3 parts in a million above `exp(this)` times the greatest load."""
_MOVES = 60


class Bounds(NamedTuple):
    lower: float
    upper: float

    @property
    def middle(self) -> float:
        return math.sqrt(self.lower * self.upper)


class Observation(NamedTuple):
    load: float
    duration: float
    lost: float


class Estimator:
    def __init__(self, min_load: float, max_load: float, loss_ratio: float) -> None:
        self._posteriors = [Posterior(curve, (min_load, max_load), loss_ratio) for curve in (log_stretch, log_erf)]

    def add(self, *observations: Observation) -> None:
        for posterior in self._posteriors:
            posterior.add(np.array(observations, dtype=float))

    def bounds(self) -> Bounds:
        """One standard deviation to each side, of an even mixture of the two curves' posteriors."""
        means, variances = np.array([posterior.moments() for posterior in self._posteriors]).T
        deviation = math.sqrt(variances.mean() + means.var())
        return Bounds(math.exp(means.mean() - deviation), math.exp(means.mean() + deviation))


class Posterior:
    """A row has one power, in `spread = knee ** power`; its columns are logarithms of the knee."""

    def __init__(self, curve: Curve, loads: tuple[float, float], loss_ratio: float) -> None:
        self._curve, self._loads, self._loss_ratio = curve, loads, loss_ratio
        self._observations = np.empty((0, 3))
        self._knee_limit = math.log(loads[1] + 1) + _KNEE_BEYOND_MAX
        self._power_window = np.array([[0.0, 1.0]])
        self._knee_windows = np.tile([0.0, self._knee_limit], (ROWS, 1))
        self._density = self._log_prior()
        self._critical: Floats | None = None

    def add(self, observations: Floats) -> None:
        self._observations = np.concatenate([self._observations, observations])
        self._density += self._log_likelihood(observations, np.ones(ROWS, dtype=bool))
        for _ in range(_MOVES):
            if not self._move_knee_windows() and not self._move_power_window():
                break

    def moments(self) -> tuple[float, float]:
        """The mean and the variance of the critical load's logarithm."""
        if self._critical is None:
            self._critical = log_critical_load(self._curve, *self._parameters(), self._loss_ratio, self._loads)
        weights = np.exp(self._log_mass())
        mean = float(np.average(self._critical, weights=weights))
        return mean, float(np.average((self._critical - mean) ** 2, weights=weights))

    def _move_knee_windows(self) -> bool:
        windows, moved = _follow(self._knee_windows, self._density, self._knee_limit)
        if moved.any():
            self._knee_windows = windows
            self._recompute(moved)
        return bool(moved.any())

    def _move_power_window(self) -> bool:
        mass = np.logaddexp.reduce(self._log_mass(), axis=1)
        window, (moved,) = _follow(self._power_window, mass[None], 1.0)
        if moved:
            old, new = _centres(self._power_window, ROWS)[0], _centres(window, ROWS)[0]
            self._knee_windows = np.column_stack([np.interp(new, old, edge) for edge in self._knee_windows.T])
            self._power_window = window
            self._recompute(np.ones(ROWS, dtype=bool))
        return bool(moved)

    def _recompute(self, rows: NDArray[np.bool_]) -> None:
        self._density[rows] = self._log_prior()[rows] + self._log_likelihood(self._observations, rows)
        self._critical = None

    def _parameters(self) -> tuple[Floats, Floats]:
        log_knee = _centres(self._knee_windows, COLUMNS)
        return np.exp(log_knee), np.exp(log_knee * _centres(self._power_window, ROWS).T)

    def _log_prior(self) -> Floats:
        """The knee has a Lomax distribution, and the power a uniform one."""
        knee, _ = self._parameters()
        return np.log(knee / (knee - 1 + self._loads[1] / 2) ** 2)

    def _log_likelihood(self, observations: Floats, rows: NDArray[np.bool_]) -> Floats:
        """Loss counts are geometric."""
        load, duration, lost = observations.T[:, :, None, None]
        knee, spread = self._parameters()
        log_mean = self._curve(load, knee[rows], spread[rows]) + np.log(duration)
        total: Floats = -(lost * softplus(-log_mean) + softplus(log_mean)).sum(axis=0)
        return total

    def _log_mass(self) -> Floats:
        mass: Floats = self._density + np.log(np.diff(self._knee_windows))
        mass -= mass.max()
        return mass


def _centres(windows: Floats, cells: int) -> Floats:
    return windows[:, :1] + np.diff(windows) * (np.arange(cells) + 0.5) / cells


def _follow(windows: Floats, density: Floats, limit: float) -> tuple[Floats, NDArray[np.bool_]]:
    """Widen each window that cuts its peak off, and narrow each that is mostly empty. Also says which moved."""
    cells = density.shape[1]
    inside = density >= density.max(axis=1, keepdims=True) - _NEGLIGIBLE
    first, end = inside.argmax(axis=1), cells - inside[:, ::-1].argmax(axis=1)
    low, high = windows.T
    width = high - low
    cut_below, cut_above = (first == 0) & (low > 0), (end == cells) & (high < limit)
    moved = cut_below | cut_above | ((end - first < cells * 0.4) & (width > 1e-11))
    margin = 1 + (end - first) / 8
    new_low = np.where(cut_below, low - width * _growth(end, cells), low + width * (first - margin) / cells)
    new_high = np.where(cut_above, high + width * _growth(cells - first, cells), low + width * (end + margin) / cells)
    return np.where(moved[:, None], np.column_stack([new_low, new_high]).clip(0, limit), windows), moved


def _growth(covered: NDArray[np.intp], cells: int) -> Floats:
    """A peak that shows only at the very edge may lie far outside."""
    return np.where(covered < cells / 4, 8.0, 0.4)
