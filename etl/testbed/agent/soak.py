"""The soak test: PLRsearch's trials, each at a load chosen from those before it."""

import bisect
import math
from collections.abc import Iterator

from benchlake.etl.testbed.agent.traffic import Generator, Trial
from benchlake.models.errors import BenchlakeError, UsageError
from benchlake.models.plrsearch.estimator import Bounds, Estimator, Observation

OPENING_TRIALS = 4
"""The first trials get their loads by a fixed rule, as there is no estimate yet. Every test has at least these."""
_WANTED_TRIALS = 100  # it is the number of trials that informs, so a short test shortens them to get about this many
# A lossy load is listed this many times, and each raised trial takes fewer off, so it can serve more than one.
_COPIES_KEPT = 4
_COPIES_DRAINED = 3
# Relative margins for rounding errors: in an estimate at the end of its range, and in a sum of durations.
_LOAD_MARGIN = 1e-6
_DURATION_MARGIN = 1e-9


def soak_search(
    generator: Generator,
    min_load: float,
    max_load: float,
    duration: float = 1800.0,
    loss_ratio: float = 1e-7,
    first_trial: float = 5.1,
    trial_growth: float = 0.1,
) -> Bounds:
    """Bounds on the load that loses `loss_ratio` of its packets, from trials that add up to `duration` seconds."""
    if not (0 < min_load < max_load < math.inf and 0 < loss_ratio < 1):
        raise UsageError("a soak test needs 0 < min_load < max_load, and a loss ratio between 0 and 1")
    if not (0 < duration < math.inf and first_trial > 0 and trial_growth >= 0):
        raise UsageError("a soak test needs durations above 0 seconds")
    estimator = Estimator(min_load, max_load, loss_ratio)
    chooser = _LoadChooser(min_load, max_load, loss_ratio)
    load = (min_load + max_load) / 2
    observations = []
    for seconds in _schedule(duration, first_trial, trial_growth):
        trial = generator.trial(load, seconds)
        if trial.sent <= 0:
            raise BenchlakeError(f"the generator sent nothing at {load:g} pps; check it, or raise min_load")
        observations.append(Observation(trial.sent / trial.duration, trial.duration, max(0, trial.lost)))
        estimator.add(observations[-1])
        load = chooser.next_load(trial, estimator)
    # A generator that fell short of the load asked of it has shown nothing about that load.
    most_sent = max(observation.load for observation in observations)
    lower, upper = estimator.bounds()
    if upper <= min_load * (1 + _LOAD_MARGIN):
        raise BenchlakeError(
            f"more than {loss_ratio:g} of the packets are lost even at {min_load:g} pps; lower min_load"
        )
    # Packets are whole, so the shortest trial cannot tell apart loads that are closer than this.
    one_packet = 1 / observations[0].duration
    lower = max(lower - one_packet, min_load)
    upper = min(upper + one_packet, max_load)
    return Bounds(min(lower, most_sent), upper)


def _schedule(duration: float, first: float, growth: float) -> Iterator[float]:
    """The duration of each trial: `first`, growing by `growth`.

    A short test has equal and shorter trials instead, of whole seconds if it can.
    """
    seconds = min(first, max(1.0, duration // _WANTED_TRIALS), duration / OPENING_TRIALS)
    while duration >= seconds * (1 - _DURATION_MARGIN):
        yield seconds
        duration -= seconds
        seconds += growth if seconds >= first else 0


class _LoadChooser:
    """Chooses the load of each trial but the first, by the table in docs/soak.md."""

    def __init__(self, min_load: float, max_load: float, loss_ratio: float) -> None:
        self._min_load = min_load
        self._max_load = max_load
        self._loss_ratio = loss_ratio
        self._trials = 0
        self._lossless_streak = 0
        self._lossy_loads: list[float] = []

    def next_load(self, trial: Trial, estimator: Estimator) -> float:
        """Record `trial`, which the estimator has already seen, and return the load to try next."""
        self._trials += 1
        self._lossless_streak = 0 if trial.lost > 0 else self._lossless_streak + 1
        if trial.lost >= trial.sent * self._loss_ratio:
            for _ in range(_COPIES_KEPT):
                bisect.insort(self._lossy_loads, trial.load)
        if self._trials == 1:
            return self._max_load
        if self._trials < OPENING_TRIALS:
            load = trial.receive_rate / (1 - self._loss_ratio)
        elif self._trials % 2 and estimator.wandering_chance() > 0.5:
            load = estimator.saturating_load()  # at its critical load, such a device loses in one trial of thousands
        else:
            load = self._raised(estimator.bounds().middle)
        return min(max(load, self._min_load), self._max_load)

    def _raised(self, estimate: float) -> float:
        """The estimate, moved towards the least load that lost: halfway again for each trial in a row without loss.

        Such trials say little about where loss begins.
        """
        if not self._lossless_streak or not self._lossy_loads:
            return estimate
        lossy = self._lossy_loads[0]
        del self._lossy_loads[:_COPIES_DRAINED]
        return max(estimate, lossy + (estimate - lossy) * 0.5**self._lossless_streak)
