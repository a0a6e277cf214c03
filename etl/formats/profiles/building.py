"""The last step of every reader: from stacks and names as the profiler wrote them to a Profile."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from benchlake.etl.formats.profiles import limits
from benchlake.etl.formats.profiles.errors import EmptyProfileError, damaged
from benchlake.etl.formats.profiles.stacks import ranges
from benchlake.etl.formats.profiles.weights import sample_count
from benchlake.models.arrays import Integers
from benchlake.models.errors import UnreadableFileError
from benchlake.models.profiles.names import MAX_WRITTEN_LENGTH, UNKNOWN, stable_function
from benchlake.models.profiles.profile import FUNCTIONS, FlatStacks, Function, Profile

WrittenFunction = tuple[str, str | None]
"""A name and a file as the profiler wrote them."""


def build_profile(
    written: Sequence[WrittenFunction],
    stacks: FlatStacks,
    unit: str,
    samples: int | None,
    format: str,
    calls: Sequence[float | None] | None = None,
) -> Profile:
    """The profile of these stacks, whose frames are places in `written` and in `calls`."""
    limits.require_at_most(limits.MAX_FUNCTIONS, len(written), "functions")
    require_within(stacks.frames, len(written), "function")
    require_weights(stacks)
    characters = sum(min(len(name) + len(file or ""), 2 * MAX_WRITTEN_LENGTH) for name, file in written)
    limits.require_at_most(limits.MAX_NAME_CHARACTERS, characters, "characters of names")
    stable = [stable_function(name, file) for name, file in written]
    stacks = _cut_to_depth(_without_odd_frames(stacks, stable))
    named = [function or Function(UNKNOWN) for function in stable]
    columns = {
        "name": [function.name for function in named],
        "file": [function.file for function in named],
        "calls": calls or [None] * len(named),
    }
    profile = Profile.from_frames(pl.DataFrame(columns, FUNCTIONS), stacks, unit, samples, format)
    if profile.stacks.is_empty():
        raise EmptyProfileError
    # Samples that had no function on their stack say nothing about the shares.
    kept = profile.total / float(stacks.weights.sum())
    return replace(profile, samples=samples and sample_count(samples * kept))


def require_weights(stacks: FlatStacks) -> None:
    """Refuse weights that are no costs."""
    if (stacks.weights < 0).any():
        raise UnreadableFileError(
            "it has negative weights, as a difference of two profiles has; give one run's profile"
        )
    if not (stacks.weights <= limits.MAX_WEIGHT).all():
        raise damaged(f"a weight is above {limits.MAX_WEIGHT:g}")


def require_within(places: Integers, count: int, what: str) -> None:
    """Refuse places that are outside a table of `count` rows."""
    if len(places) and not 0 <= places.min() <= places.max() < count:
        raise damaged(f"it refers to a {what} that it does not have")


def places_of(wanted: Integers, ids: Integers, what: str) -> Integers:
    """For each wanted id, its place among `ids`. One that is missing refuses the profile."""
    if np.array_equal(ids, np.arange(1, len(ids) + 1)):
        places = wanted - 1
    else:
        order = np.argsort(ids)
        nearest = order[np.searchsorted(ids, wanted, sorter=order).clip(max=len(ids) - 1)]
        places = np.where(ids[nearest] == wanted, nearest, -1)
    require_within(places, len(ids), what)
    return places


def _without_odd_frames(stacks: FlatStacks, functions: Sequence[Function | None]) -> FlatStacks:
    """The stacks without frames that are no functions, and without callers of which nothing is known.

    An unwinder that loses its way reports such callers, a different number each time.
    """
    if None in functions:
        stacks = stacks.only_frames(np.array([function is not None for function in functions])[stacks.frames])
    if Function(UNKNOWN) in functions:
        keep = np.array([function != Function(UNKNOWN) for function in functions])[stacks.frames]
        keep[stacks.leaves()] = True
        stacks = stacks.only_frames(keep)
    return stacks


def _cut_to_depth(stacks: FlatStacks) -> FlatStacks:
    """The stacks with at most MAX_DEPTH frames: the outermost half of those, and the innermost."""
    if stacks.depths.max(initial=0) <= limits.MAX_DEPTH:
        return stacks
    half = limits.MAX_DEPTH // 2
    levels = ranges(np.zeros_like(stacks.depths), stacks.depths)
    return stacks.only_frames((levels < half) | (levels >= np.repeat(stacks.depths, stacks.depths) - half))
