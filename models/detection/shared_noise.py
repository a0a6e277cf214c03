"""Steps that show only, or more sharply, once the noise that a run's series share is taken away."""

from typing import NamedTuple

import numpy as np

from benchlake.models.arrays import Floats, Mask, Positions
from benchlake.models.detection import robust
from benchlake.models.detection.noise import fit
from benchlake.models.detection.pairs import pairs_around
from benchlake.models.detection.peers import SAME_MOMENT, Company, Peers
from benchlake.models.detection.periods import History
from benchlake.models.detection.stretches import Stretches, gather_ranges

_REACH = 100
"""In runs, to each side of a step: what its close-up holds. Runs further off say little more about it."""
_LEAST_MEASURED_SCORE = 1.5
"""In standard errors: how far the measured values must have moved with a step that only one set of peers shows."""
_OWNER_SCORE = 2
"""The same where only they can tell it from a step of its peers. Chance gives so much one time in 40."""
_ODDS_OF_ONE_SERIES = 2
"""In log-likelihood: how much likelier it is that one series steps than that six peers do, all alike."""
_LEAST_SHARE = 0.5
"""Of a step's size: what any other look at it must show. Below it, no step at all fits that look better."""
_MARGIN = 0.45
"""Values may leave their scale of 0 to 1 by this much, which keeps their differences within SORTABLE_LIMIT."""


class CloseUps(NamedTuple):
    """The runs around some steps, each as a series of its own, less the noise of peers that did not step there."""

    numbers: Positions
    """For each close-up, which of all steps it is about."""
    history: History
    steps: Positions
    """The steps within the close-ups, as positions in `history`. Each lies where the close-up puts it."""
    centres: Positions
    """For each close-up, the place in `steps` of the step that it is about."""
    rows: Positions
    """For each value of `history`, its position in the measured values."""

    @property
    def positions(self) -> Positions:
        """For each close-up, where its step lies in the measured values."""
        return self.rows[self.steps[self.centres]]

    def rises(self) -> Floats:
        """For each close-up, the size of its step."""
        fitted = fit(self.history, self.steps)
        return fitted.rises(fitted.segments.holding(self.steps[self.centres]))


class SharedNoise:
    """The series that have peers, without the noise that those explain. `steps` are those that they show alone."""

    def __init__(self, history: History, steps: Positions, company: Company) -> None:
        self._history = history
        self._company = company
        self._own_steps = steps
        periods = history.periods
        shared = Peers(history, fit(history, steps), company).shared_noise(periods.starts, periods.offsets[1:])
        self._has_peers = history.series.sum(shared != 0) > 0
        self._rows, series = history.series.gather(np.flatnonzero(self._has_peers))
        self._adjusted = _less_noise(history, self._rows, series, shared[self._rows])

    def steps(self) -> Positions:
        """The steps that the series show alone, better placed, and those that only their peers bring out."""
        known = self._own_steps.copy()
        close = self.close_ups(known)
        known[close.numbers] = close.positions

        new = self._new_steps(known)
        if not len(new):
            return known
        scores, expected = self._measured_scores(new, known)
        is_visible = scores >= _LEAST_SHARE * expected
        # The log-likelihood ratio of a step in this series against the opposite step in all of its peers.
        is_plausible = scores * expected - expected**2 / 2 >= -_ODDS_OF_ONE_SERIES

        # A step in one series shows in reverse in its peers. So each is tried again with peers that show none there.
        is_borne_out = is_visible & (scores >= _LEAST_MEASURED_SCORE)
        confirmed, was_tried = self._retried(known, new, is_plausible, is_borne_out)
        # Where all its peers show one, the measured values must tell whose step it is.
        is_owner = is_visible & (scores >= _OWNER_SCORE)
        owned, _ = self._retried(known, new[is_owner], ~was_tried[is_owner], is_borne_out[is_owner])
        added = np.append(confirmed, owned)
        return np.union1d(np.setdiff1d(known, self._misplaced(known, added)), added)

    def close_ups(self, steps: Positions, is_wanted: Mask | bool = True, *, second_choice: bool = False) -> CloseUps:
        """A close-up of each wanted step for which there are peers."""
        series = self._history.series
        numbers = np.flatnonzero(self._has_peers[series.holding(steps)] & is_wanted)
        wanted = steps[numbers]
        owners = series.holding(wanted)
        starts = np.maximum(series.starts[owners], wanted - _REACH)
        ends = np.minimum(series.offsets[owners + 1], wanted + _REACH)
        rows, windows = gather_ranges(starts, ends)
        shared = np.empty(0)
        if len(numbers):
            shared = Peers(self._history, fit(self._history, steps), self._company).shared_noise(
                starts, ends, wanted, second_choice=second_choice
            )

        helped = np.flatnonzero(windows.sum(shared != 0))
        kept, windows = windows.gather(helped)
        rows = rows[kept]
        history = _less_noise(self._history, rows, windows, shared[kept])
        inside = np.flatnonzero(np.isin(rows, steps) & (windows.ranks > 0))
        centres = np.searchsorted(inside, windows.starts + (wanted - starts)[helped])
        return CloseUps(numbers[helped], history, robust.centred(history, inside, SAME_MOMENT), centres, rows)

    def _new_steps(self, known: Positions) -> Positions:
        """The steps of the adjusted values that are not beside a known one."""
        found = self._rows[robust.steps_in(self._adjusted)]
        segments = self._history.series.cut_at(known)
        holder = segments.holding(found)
        distance = np.minimum(found - segments.offsets[holder], segments.offsets[holder + 1] - found)
        return np.asarray(found[distance >= robust.RUNS_TO_CONFIRM])

    def _misplaced(self, known: Positions, added: Positions) -> Positions:
        """The known steps that fail in their close-ups once an added one lies beside them: they were that step."""
        both = np.union1d(known, added)
        is_added = np.isin(both, added)
        # One that lies just where the series shows a step alone has not moved, so it replaces nothing.
        has_moved = is_added & ~np.isin(both, self._own_steps)
        is_pair = (np.diff(both) <= SAME_MOMENT) & (np.diff(self._history.series.holding(both)) == 0)
        beside = np.union1d(both[:-1][is_pair & has_moved[1:]], both[1:][is_pair & has_moved[:-1]])
        close = self.close_ups(both, np.isin(both, beside) & ~is_added)
        return np.asarray(both[close.numbers[robust.strengths(close.history, close.steps)[close.centres] < 1]])

    def _measured_scores(self, new: Positions, known: Positions) -> tuple[Floats, Floats]:
        """How far the measured values moved with each new step, and how far it should move them: in standard errors."""
        both = np.union1d(known, new)
        measured = pairs_around(new, self._history, fit(self._history, both))
        adjusted = fit(self._adjusted, np.flatnonzero(np.isin(self._rows, both)))
        rises = adjusted.rises(adjusted.segments.holding(np.searchsorted(self._rows, new)))
        errors = measured.standard_errors()
        return (measured.new - measured.old) * np.sign(rises) / errors, np.abs(rises) / errors

    def _retried(self, known: Positions, new: Positions, is_wanted: Mask, is_borne_out: Mask) -> tuple[Positions, Mask]:
        """Where the wanted new steps lie that hold in their close-ups, and which of `new` had a close-up.

        A step that the measured values do not bear out needs a second set of peers to agree.
        """
        both = np.union1d(known, new)
        close = self.close_ups(both, np.isin(both, new[is_wanted]))
        holds = robust.strengths(close.history, close.steps)[close.centres] >= 1

        # A peer may have a step that went unseen. So where there are further peers, they must not deny it.
        again = self.close_ups(both, np.isin(np.arange(len(both)), close.numbers[holds]), second_choice=True)
        first_rises = close.rises()[np.searchsorted(close.numbers, again.numbers)]
        is_seconded = np.isin(close.numbers, again.numbers[again.rises() / first_rises >= _LEAST_SHARE])
        is_unopposed = ~np.isin(close.numbers, again.numbers)
        holds &= is_seconded | (is_unopposed & np.isin(both[close.numbers], new[is_borne_out]))
        return close.positions[holds], np.isin(new, both[close.numbers])


def _less_noise(history: History, rows: Positions, series: Stretches, noise: Floats) -> History:
    """The history that these rows form, with this noise taken from them."""
    return History.of(np.clip(history.values[rows] - noise, -_MARGIN, 1 + _MARGIN), history.rounding[rows], series)
