"""Where along a line of commits a step probably lies."""

import numpy as np

from benchlake.models.arrays import Floats

DEGREES_OF_FREEDOM = 3
"""Of the Student's t that models noise. So few give it heavy tails, so that one outlier cannot rule a commit out."""
# The sizes of step and of noise that are considered, as multiples of the gap between the ends, which only estimates the
# step and says little about the noise.
_STEP_FACTORS = np.linspace(0.4, 1.6, 13)
_NOISE_FACTORS = np.geomspace(1 / 8, 8, 13)


class StepPosterior:
    """The probability that each commit is the first changed one, given the gaps that were measured.

    The step's size and the noise are unknown too, so it keeps a weight for each commit, size and noise.
    """

    def __init__(self, commits: int, size: float) -> None:
        sizes, noises = np.meshgrid(size * _STEP_FACTORS, abs(size) * _NOISE_FACTORS)
        self._sizes = sizes.ravel()
        self._noises = noises.ravel()
        self._log_weights = np.zeros((commits, sizes.size))
        self._log_weights[0] = -np.inf  # the good end does not have the change

    def add(self, before: int, after: int, found: float) -> None:
        """Weigh in the gap that was `found` between two commits."""
        without_step = self._log_density(found)
        with_step = self._log_density(found - self._sizes)
        self._log_weights += without_step
        # The gap spans the step if that lies after `before`, and no later than `after`.
        self._log_weights[before + 1 : after + 1] += with_step - without_step

    def cumulative(self, prior: Floats | float = 1) -> Floats:
        """For each commit, the probability that it has the change. `prior` weighs each as the first changed one."""
        weights = np.exp(self._log_weights - self._log_weights.max())
        sums: Floats = (prior * weights.sum(axis=1)).cumsum()
        return sums / float(sums[-1])

    def _log_density(self, residual: float | Floats) -> Floats:
        """The logarithm of Student's t density at each noise level, less a constant."""
        tail = np.log1p((residual / self._noises) ** 2 / DEGREES_OF_FREEDOM)
        return np.asarray(-np.log(self._noises) - (DEGREES_OF_FREEDOM + 1) / 2 * tail)
