"""Machines that take turns on a job differ a little. That is no change, so it is taken out before steps are sought."""

import numpy as np
from numpy.typing import NDArray

from benchlake.models.arrays import Floats
from benchlake.models.detection.noise import log_last_digit
from benchlake.models.detection.stretches import Stretches

SWITCHES_TO_TAKE_TURNS = 3
"""A move to another machine, and even back, is a change. From this many switches on, they are siblings."""
_ROUNDS = 4


def without_host_effects(values: Floats, series: Stretches, hosts: NDArray[np.intp]) -> Floats:
    """Each positive series as if all its runs were on its average machine. `hosts` numbers each value's machines.

    A machine's effect is the median jump at the switches to and from it, which a step elsewhere does not disturb.
    """
    owner = series.spread(np.arange(len(series.sizes)))
    is_usable = series.spread(series.reduce(np.minimum, values) > 0) & (series.ranks > 0)
    switches = np.flatnonzero(is_usable & (hosts != np.roll(hosts, 1)))
    if not len(switches):
        return values
    width = int(hosts.max()) + 1
    cells, cell = np.unique(owner * width + hosts, return_inverse=True)
    own = np.concatenate((switches, switches - 1))
    other = np.concatenate((switches - 1, switches))
    # A weekly series has few switches, but the daily ones show that its machines take turns.
    busiest = np.zeros(width, np.intp)
    np.maximum.at(busiest, cells % width, np.bincount(cell[own], minlength=len(cells)))
    takes_turns = busiest >= SWITCHES_TO_TAKE_TURNS
    kept = np.flatnonzero(takes_turns[hosts[own]] & takes_turns[hosts[other]])
    kept = kept[np.argsort(cell[own[kept]], kind="stable")]
    own = own[kept]
    other = other[kept]
    measured, counts = np.unique(cell[own], return_counts=True)
    samples = Stretches.of(counts)
    jumps = np.log(values[own]) - np.log(values[other])

    effect = np.zeros(len(cells))
    for _ in range(_ROUNDS):
        # Both machines of a pair move towards each other, so each goes half of the way.
        effect[measured] += samples.median(np.clip(jumps - effect[cell[own]] + effect[cell[other]], -1.9, 1.9)) / 2
    scatter = samples.median(np.abs(np.clip(jumps - effect[cell[own]] + effect[cell[other]], -1.9, 1.9)))
    # An effect within its own error would only add noise, unless the machine's other series show that it is real.
    stands_out = np.abs(effect[measured]) > 2 * scatter / np.sqrt(counts)
    machine = cells[measured] % width
    stands_out |= (np.bincount(machine, stands_out) > 0.75 * np.bincount(machine))[machine]
    is_clear = np.zeros(len(series.sizes), bool)
    is_clear[(cells[measured] // width)[stands_out]] = True
    shift = effect[cell] - series.spread(series.mean(effect[cell]))
    # Machines one last digit apart may only round differently, and evening them out would hide the rounding.
    gap = (series.reduce(np.maximum, shift) - series.reduce(np.minimum, shift)) * series.mean(np.abs(values))
    is_clear &= gap > 1.5 * np.exp(log_last_digit(np.abs(values), series))
    return np.where(series.spread(is_clear), values * np.exp(-shift), values)
