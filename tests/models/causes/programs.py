"""Profiles of simulated programs. A program is the cost of each of its stacks, written as in folded stacks."""

import numpy as np

from benchlake.models.profiles.profile import Function, Profile

SERVER = {
    "main": 2,
    "main;parse": 12,
    "main;parse;scan": 15,
    "main;parse;scan;copy": 6,
    "main;render": 10,
    "main;render;escape": 9,
    "main;render;layout": 14,
    "main;render;layout;measure": 8,
    "main;store": 11,
    "main;store;copy": 7,
    "main;store;checksum": 6,
}
"""Its costs add up to 100."""


def profile_of(program, samples=4000, seed=0, unit="samples"):
    """Sampled with noise, for a fixed duration. With `samples=None`, the exact costs. A frame may be `name@file`."""
    costs = np.array(list(program.values()), float)
    weights = costs if samples is None else np.random.default_rng(seed).multinomial(samples, costs / costs.sum())
    stacks = [[Function(*frame.split("@")) for frame in stack.split(";")] for stack in program]
    return Profile.from_stacks(zip(stacks, weights.tolist(), strict=True), unit, samples, "folded")


def renamed(program, old, new):
    return {";".join(new if frame == old else frame for frame in stack.split(";")): program[stack] for stack in program}


def scaled(program, start, factor):
    """With every stack that starts so dearer by the factor."""
    return {stack: cost * factor if stack.startswith(start) else cost for stack, cost in program.items()}
