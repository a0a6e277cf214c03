"""Removing the small differences between machines that take turns on a job, which would otherwise pass for steps.

A *placement* is one series on one machine. A machine's *effect* there is a difference of logarithms.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchlake.models.arrays import Floats, Mask, Positions
from benchlake.models.detection.scaling import log_last_digit
from benchlake.models.detection.stretches import SORTABLE_LIMIT, Stretches

SWITCHES_TO_TAKE_TURNS = 3
"""A move to another machine, and even back, is a change. From this many switches on, they are siblings."""
_ROUNDS = 4
"""One round settles the effects of two machines. Those of three or more come closer with each."""
_CLEAR_EFFECT = 2
"""In standard errors, roughly. Removing a smaller effect would only add noise."""
_MOST_SERIES_SHARE = 0.75
"""If a machine has a clear effect in more than this share of its series, it is taken to have one in all."""
_LEAST_GAP_DIGITS = 1.5
"""In units of a series' last digit. Machines that are one unit apart may only round differently."""


class _Placements(NamedTuple):
    series: Positions
    machine: Positions
    """Both have an item for each placement."""
    of_value: Positions
    """For each value, its placement."""


class _Switches(NamedTuple):
    """The positions of neighbouring values from different machines. Each pair is listed from both of its sides."""

    here: Positions
    there: Positions


def without_host_effects(values: Floats, series: Stretches, hosts: NDArray[np.intp]) -> Floats:
    """Each positive series as if all its runs were on its average machine. `hosts` numbers each value's machines.

    A machine's effect is the median jump at the switches to and from it, which a step elsewhere does not disturb.
    """
    switches = _find_switches(values, series, hosts)
    if not len(switches.here):
        return values
    placements = _find_placements(series, hosts)
    effects, clear = _estimate_effects(values, placements, _between_siblings(switches, placements, hosts))

    effect_of_value = effects[placements.of_value]
    shifts = effect_of_value - series.spread(series.mean(effect_of_value))
    is_corrected = np.zeros(len(series.sizes), bool)
    is_corrected[placements.series[clear]] = True
    is_corrected &= _exceeds_rounding(shifts, values, series)
    return np.where(series.spread(is_corrected), values * np.exp(-shifts), values)


def _find_switches(values: Floats, series: Stretches, hosts: NDArray[np.intp]) -> _Switches:
    """The switches within positive series. No other has logarithms."""
    is_usable = series.spread(series.reduce(np.minimum, values) > 0) & (series.ranks > 0)
    arrivals = np.flatnonzero(is_usable & (hosts != np.roll(hosts, 1)))
    return _Switches(np.concatenate((arrivals, arrivals - 1)), np.concatenate((arrivals - 1, arrivals)))


def _find_placements(series: Stretches, hosts: NDArray[np.intp]) -> _Placements:
    machine_count = int(hosts.max()) + 1
    packed = series.spread(np.arange(len(series.sizes))) * machine_count + hosts
    distinct, of_value = np.unique(packed, return_inverse=True)
    return _Placements(distinct // machine_count, distinct % machine_count, of_value)


def _between_siblings(switches: _Switches, placements: _Placements, hosts: NDArray[np.intp]) -> _Switches:
    """The switches between machines that both take turns, sorted by the placement of `here`."""
    # A machine's busiest series decides: a weekly one has few switches, but the daily ones show that it takes turns.
    counts = np.bincount(placements.of_value[switches.here], minlength=len(placements.machine))
    most_switches = np.zeros(placements.machine.max() + 1, np.intp)
    np.maximum.at(most_switches, placements.machine, counts)
    takes_turns = most_switches >= SWITCHES_TO_TAKE_TURNS
    chosen = np.flatnonzero(takes_turns[hosts[switches.here]] & takes_turns[hosts[switches.there]])
    chosen = chosen[np.argsort(placements.of_value[switches.here[chosen]], kind="stable")]
    return _Switches(switches.here[chosen], switches.there[chosen])


def _estimate_effects(values: Floats, placements: _Placements, switches: _Switches) -> tuple[Floats, Positions]:
    """The effect of each placement, and the placements whose effect is clear."""
    here = placements.of_value[switches.here]
    there = placements.of_value[switches.there]
    measured, counts = np.unique(here, return_counts=True)
    by_placement = Stretches.of(counts)
    jumps = np.log(values[switches.here]) - np.log(values[switches.there])
    effects = np.zeros(len(placements.machine))

    def unexplained_jumps() -> Floats:
        return np.asarray(np.clip(jumps - effects[here] + effects[there], -SORTABLE_LIMIT, SORTABLE_LIMIT))

    for _ in range(_ROUNDS):
        # Both machines of a pair move towards each other, so each goes half of the way.
        effects[measured] += by_placement.median(unexplained_jumps()) / 2

    scatter = by_placement.median(np.abs(unexplained_jumps()))
    is_clear = np.abs(effects[measured]) > _CLEAR_EFFECT * scatter / np.sqrt(counts)
    machines = placements.machine[measured]
    is_clear |= (np.bincount(machines, is_clear) > _MOST_SERIES_SHARE * np.bincount(machines))[machines]
    return effects, measured[is_clear]


def _exceeds_rounding(shifts: Floats, values: Floats, series: Stretches) -> Mask:
    """Whether each series' machines differ by more than its rounding. Evening out less would hide that rounding."""
    sizes = np.abs(values)
    gap = (series.reduce(np.maximum, shifts) - series.reduce(np.minimum, shifts)) * series.mean(sizes)
    return np.asarray(gap > _LEAST_GAP_DIGITS * np.exp(log_last_digit(sizes, series)))
