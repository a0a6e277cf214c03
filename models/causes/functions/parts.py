"""The part of a profile that a metric of one test measures."""

from collections.abc import Collection

import numpy as np

from benchlake.models.profiles.profile import Profile
from benchlake.models.units import is_rate

TIME = "time"
BYTES = "bytes"
_COSTS = {"s": TIME, "samples": TIME, "cycles": TIME, "B": BYTES}
_PROCESSOR_COUNTS = ("instructions", "cycles")


def cost_name(profile: Profile) -> str:
    """What a profile weighs, such as `time`, `instructions` or `bytes`. Only profiles of one cost can be compared."""
    return _COSTS.get(profile.unit, profile.unit)


def cost_measured(metric: str, unit: str, better: str) -> str | None:
    """What a metric is the cost of an operation in, or the inverse of: TIME, BYTES, or None for anything else."""
    amount = unit.partition("/")[0]
    if is_rate(unit):
        return TIME if better == "higher" else None
    if better != "lower":
        return None
    if amount == "s" or any(word in f"{metric} {unit}" for word in _PROCESSOR_COUNTS):
        return TIME
    return BYTES if amount == "B" else None


def can_explain(profile: Profile, measured: str) -> bool:
    """Whether the profile weighs what a metric measures. A profile of the processor says nothing about memory."""
    cost = cost_name(profile)
    return measured == (TIME if cost in _PROCESSOR_COUNTS else cost)


def part_of(profile: Profile, names: Collection[str], *, keeps_other_threads: bool) -> Profile:
    """The stacks that have a function with one of these names. With no names, the whole profile.

    `keeps_other_threads` adds those with another root, such as a pool of workers, which the test may have given work.
    """
    if not names:
        return profile
    flat = profile.flat_stacks()
    is_named = profile.functions["name"].is_in(list(names)).to_numpy()
    is_kept = np.bincount(flat.stack_of_each_frame(), is_named[flat.frames], len(flat.depths)) > 0
    if keeps_other_threads:
        roots = flat.frames[np.cumsum(flat.depths) - flat.depths]
        is_kept |= ~np.isin(roots, roots[is_kept])
    share = flat.weights[is_kept].sum() / profile.total
    samples = None if profile.samples is None else max(1, round(profile.samples * share))
    # Calls are counted for the whole profile, so they say nothing about a part.
    functions = profile.functions.with_columns(calls=None).cast(profile.functions.schema)
    part = flat._replace(weights=flat.weights * is_kept)
    return Profile.from_frames(functions, part, profile.unit, samples, profile.format)
