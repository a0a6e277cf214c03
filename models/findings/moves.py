"""What the tests of a comparison did, as the grouping takes it."""

from dataclasses import dataclass
from functools import cached_property
from statistics import median
from typing import NamedTuple

import numpy as np

from benchlake.models.alerts.candidates import Candidates
from benchlake.models.alerts.controls import FOLLOWED, STANDARD_ERRORS
from benchlake.models.alerts.significance import FALSE_ALERTS
from benchlake.models.arrays import Floats, Mask, Positions
from benchlake.models.findings.scopes import Features


class Responses(NamedTuple):
    """How each test of the lake responded in each MetricKind. The arrays are indexed [kind, test].

    They are NaN for a test that was not compared in that kind, or is at the limit of its NIC.
    """

    gain: Floats
    """The logarithm of the factor by which it got better."""
    error: Floats
    """The standard error of that."""


@dataclass(frozen=True)
class MovedTests:
    """The tests that got worse, or those that got better. Each is one of `candidates`, by its leading row."""

    candidates: Candidates
    kind: Positions
    """The MetricKind of each one's leading row."""
    name: Positions
    """A number for each one's name, which the variants of a test share."""
    sign: int
    """1 if they got better, and -1 if worse."""
    responses: Responses
    features: Features
    compared: Mask
    """For each test of the lake, whether it has a row in the comparison."""

    def progress(self, rows: Positions) -> Floats:
        """For each test of the lake, how much of these tests' typical change it shows. NaN if it is too noisy."""
        kind = np.bincount(self.kind[rows]).argmax()
        size = self.typical_size(rows[self.kind[rows] == kind])
        is_clear = self.responses.error[kind] < size / STANDARD_ERRORS
        return np.where(is_clear, self.sign * self.responses.gain[kind] / size, np.nan)

    def steady(self, rows: Positions) -> Mask:
        """The other tests that clearly did not move as these did."""
        return (self.progress(rows) < FOLLOWED) & ~self.candidates.tests_of(rows)

    def typical_size(self, rows: Positions) -> float:
        """The median size. A change from or to zero has none, and counts as a doubling."""
        return float(median(self._sizes[rows].tolist()))

    @cached_property
    def _sizes(self) -> Floats:
        return np.nan_to_num(self.candidates.size, nan=np.log(2))

    def is_beyond_luck(self, rows: Positions) -> Mask:
        """For each of these tests, whether chance would hardly move any of the compared tests so clearly."""
        tests = self.candidates.background.search_space.series
        return np.asarray(self.candidates.evidence[rows] > np.log(tests / FALSE_ALERTS))

    def errors(self, rows: Positions) -> Floats:
        return np.nan_to_num(self.responses.error[self.kind[rows], self.candidates.test[rows]])
