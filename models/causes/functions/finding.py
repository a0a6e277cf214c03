"""A finding: the stacks whose cost changed, and the function that they are blamed on."""

from enum import StrEnum
from typing import NamedTuple

import numpy as np

from benchlake.models.arrays import Mask
from benchlake.models.causes.functions.stacks import Stacks


class Extent(StrEnum):
    """Which of a function's stacks count as its cost."""

    SELF = "self"
    LIBRARIES = "with libraries"
    CALLEES = "with callees"
    INLINED = "with the callers that it is inlined into"


class FunctionFinding(NamedTuple):
    function: int
    extent: Extent
    stacks: Mask
    """The stacks that changed. They may be only those of one of its callers."""
    errors: float
    """The move of their share, in standard errors, with its sign."""
    is_clear: bool = False
    is_background: bool = False
    """Whether it lies in the garbage collector, the loading of modules or the like."""


def stacks_of(stacks: Stacks, function: int, extent: Extent) -> Mask:
    """The stacks that count as a function's cost."""
    if extent == Extent.CALLEES:
        return stacks.holding(stacks.frames == function)
    return np.equal(stacks.own_leaves if extent == Extent.LIBRARIES else stacks.leaves, function)
