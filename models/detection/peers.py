"""The part of a series' noise that the other series of its runs show too, as when a slow runner slows them all.

Each series is regressed on the few *peers* whose noise is most like its own. Only their noise is used, which is what
they leave around their own levels, so a step that they share with it stays in the series.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchlake.models.arrays import Floats, Integers, Mask, Positions
from benchlake.models.detection.noise import Fit
from benchlake.models.detection.periods import History
from benchlake.models.detection.stretches import Stretches, gather_ranges

FEWEST_RUNS = 16
"""A shorter series or range resembles some other by chance."""
_PEERS = 3
"""A fourth peer explains little more, and each adds noise of its own."""
_RIDGE = 0.05
"""Added to the diagonal of the peers' correlations, so that two that are nearly equal share their weight."""
_CORRELATION_MARGIN = 2.0
"""In standard errors: how far a peer's correlation must exceed the best that chance offers among the candidates."""
_DIFFERENCE_INFLATION = 1.5
"""Neighbouring differences share a value, so that their correlations vary this many times as much."""
_LEAST_EXPLAINED = 0.2
"""The share of the variance that the peers must explain to be used."""
_SPIKE_SCORE = 6
"""In noise widths. Residuals are capped here, which keeps a second band of runners but not a wild value."""
SAME_MOMENT = 20
"""In runs. A series with a step this close to another's may have the same step, misplaced."""
# Time grows with the square of a cohort's size, and memory with its table of series and runs.
_MOST_MEMBERS = 256
_MOST_CELLS = 2**21

Matrix = NDArray[np.float32]


class Company(NamedTuple):
    """Which values were measured together."""

    runs: Integers
    """For each value, a number from 0 for its run."""
    tests: Integers
    """For each series, a number for its test. A test's metrics change together, so they are not each other's peers."""


class Peers:
    """Predicts the noise of series from that of others."""

    def __init__(self, history: History, fitted: Fit, company: Company) -> None:
        series = history.series
        cap = _SPIKE_SCORE * fitted.noise
        self._series = series
        self._company = company
        self._residuals = np.clip(history.values - fitted.segments.spread(fitted.levels), -cap, cap)
        # Likeness is measured on differences, which neither a missed step nor a slow wander can make alike.
        self._differences = np.diff(self._residuals, prepend=0) * (series.ranks > 0)
        self._is_near_step = _near_steps(series, fitted.segments)

    def shared_noise(
        self, starts: Positions, ends: Positions, steps: Positions | None = None, *, second_choice: bool = False
    ) -> Floats:
        """The predicted noise in the ranges starts[i]:ends[i], end to end. It is zero in a range without peers.

        Each range lies in one series and has peers of its own. With `steps`, a position for each range, a series that
        has a step at that run is no peer of the range. `second_choice` passes over the best peers for the next.
        """
        ranges = Stretches.of(ends - starts)
        predicted = np.zeros(ranges.offsets[-1])
        owners = self._series.holding(starts)
        for members, own in _cohorts(self._series, self._company.runs, owners, ranges.sizes >= FEWEST_RUNS):
            cohort = _Cohort(self._series, self._company.runs, members)
            differences = cohort.table(self._differences)
            residuals = cohort.table(self._residuals)
            is_near_step = cohort.table(self._is_near_step) > 0
            for batch in np.array_split(own, -(-len(own) // max(1, _MOST_CELLS // cohort.runs.size))):
                is_candidate = self._company.tests[owners[batch], None] != self._company.tests[members]
                if steps is not None:
                    is_candidate &= ~is_near_step[:, cohort.columns(steps[batch])].T
                rows, parts = gather_ranges(starts[batch], ends[batch])
                columns, column_of_row = np.unique(cohort.columns(rows), return_inverse=True)
                cells = (parts.spread(np.arange(len(batch))), column_of_row)
                targets = np.full((len(batch), len(columns)), np.nan, np.float32)
                targets[cells] = self._differences[rows]
                weights = _regress(targets, differences[:, columns], is_candidate, _PEERS if second_choice else 0)
                predicted[ranges.gather(batch)[0]] = (weights @ residuals[:, columns])[cells]
        return predicted


class _Cohort:
    """Series that have runs in common, laid out as tables that are indexed [member, run]."""

    def __init__(self, series: Stretches, runs: Integers, members: Positions) -> None:
        self._run_of_value = runs
        self._rows, own = series.gather(members)
        self.runs, columns = np.unique(runs[self._rows], return_inverse=True)
        self._cells = (own.spread(np.arange(len(members))), columns)
        self._shape = (len(members), len(self.runs))

    def table(self, values: Floats | Mask) -> Matrix:
        """These values of the members, and zero for a run that a member missed."""
        table = np.zeros(self._shape, np.float32)
        table[self._cells] = values[self._rows]
        return table

    def columns(self, positions: Positions) -> Positions:
        return np.searchsorted(self.runs, self._run_of_value[positions])


def _near_steps(series: Stretches, segments: Stretches) -> Mask:
    """For each value, whether its series has a step within SAME_MOMENT runs."""
    is_first = series.ranks[segments.starts] == 0
    follows = (segments.ranks <= SAME_MOMENT) & segments.spread(~is_first)
    precedes = (segments.spread(segments.sizes) - segments.ranks <= SAME_MOMENT) & segments.spread(
        ~np.roll(is_first, -1)
    )
    return np.asarray(follows | precedes)


def _cohorts(
    series: Stretches, runs: Integers, owners: Positions, is_wanted: Mask
) -> Iterator[tuple[Positions, Positions]]:
    """Yield each cohort's series and its wanted ranges. `owners` has the series of each range.

    A series belongs with the longest series that shares a run with it.
    """
    count = len(series.sizes)
    priority = series.sizes * count + np.arange(count)
    longest_in_run = np.zeros(runs.max(initial=0) + 1, np.int64)
    np.maximum.at(longest_in_run, runs, series.spread(priority))
    leaders = series.reduce(np.maximum, longest_in_run[runs])

    wanted = np.flatnonzero(is_wanted)
    wanted = wanted[np.argsort(owners[wanted], kind="stable")]
    first_range = np.searchsorted(owners[wanted], np.arange(count + 1))
    usable = np.flatnonzero(series.sizes >= FEWEST_RUNS)
    usable = usable[np.argsort(leaders[usable], kind="stable")]
    pending = np.split(usable, np.flatnonzero(np.diff(leaders[usable])) + 1)
    while pending:
        members = pending.pop()
        own = wanted[gather_ranges(first_range[members], first_range[members + 1])[0]]
        if len(members) < 2 or not len(own):
            continue
        if len(members) > _MOST_MEMBERS or len(members) * len(np.unique(runs[series.gather(members)[0]])) > _MOST_CELLS:
            # Each half takes every other series, so that it has a part of every suite.
            pending += [members[::2], members[1::2]]
        else:
            yield members, own


def _regress(targets: Matrix, candidates: Matrix, is_candidate: Mask, skipped: int) -> Matrix:
    """Indexed [target, candidate]: the weights that predict each target, which are zero but for its peers.

    Both tables have a column for each run. A target is NaN outside its range. Its `skipped` best peers are not used.
    """
    is_inside = np.isfinite(targets).astype(np.float32)
    targets = np.nan_to_num(targets)
    tiny = np.finfo(np.float32).tiny
    target_norms = np.sqrt((targets**2).sum(axis=1, keepdims=True) + tiny)
    norms = np.sqrt(is_inside @ (candidates**2).T + tiny)
    correlations = (targets @ candidates.T) / target_norms / norms * is_candidate

    # Fisher's transform of a chance correlation is about normal.
    errors = np.sqrt(_DIFFERENCE_INFLATION / np.maximum(1, is_inside.sum(axis=1, keepdims=True) - 3))
    least = np.tanh((np.sqrt(2 * np.log(len(candidates))) + _CORRELATION_MARGIN) * errors)
    each = np.arange(len(targets))[:, None]
    peers = np.argsort(-np.abs(correlations), axis=1, kind="stable")[:, skipped : skipped + _PEERS]
    is_peer = np.abs(correlations[each, peers]) > least

    # Least squares on the peers, each scaled to length 1. One that is not used is all zeros, and gets no weight.
    likeness = correlations[each, peers] * is_peer
    scaled = candidates[peers] * is_inside[:, None, :] * (is_peer / norms[each, peers])[:, :, None]
    among_peers = scaled @ scaled.transpose(0, 2, 1) + _RIDGE * np.eye(peers.shape[1])
    coefficients = np.linalg.solve(among_peers, likeness[:, :, None])[:, :, 0]
    is_useful = (coefficients * likeness).sum(axis=1, keepdims=True) >= _LEAST_EXPLAINED

    weights: Matrix = np.zeros_like(correlations)
    weights[each, peers] = coefficients * is_useful * target_norms / norms[each, peers]
    return weights
