"""Telling heavy work from ordinary work, so that only the ordinary kind is done side by side.

A file's size does not say how much memory it expands to. So a task first runs under a small allowance, and calls
`claim_memory` before it takes memory. If it claims more than the allowance, it stops before it writes anything,
and the executor starts it again where it has the memory to itself.
"""

from collections.abc import Callable
from contextvars import ContextVar
from enum import Enum
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

TASK_ALLOWANCE_BYTES = 96 * 2**20
"""What a worker may take for a task while others work too, by the estimates of `benchlake.etl.formats.expansion`."""

_allowance: ContextVar[int | None] = ContextVar("allowance", default=None)


class TooHeavy(Enum):
    """Stands for the result of a task that was stopped."""

    TASK = "task"


class _AllowanceError(Exception):
    """Stops a task that has claimed too much."""


def try_within_allowance(task: Callable[[T], R], item: T, threads: int = 1) -> R | TooHeavy:
    """Run a task under an allowance of memory, and return its result, or `TooHeavy.TASK` if it claimed more.

    `threads` is how many tasks share this worker's allowance.
    """
    token = _allowance.set(TASK_ALLOWANCE_BYTES // threads)
    try:
        return task(item)
    except _AllowanceError:
        return TooHeavy.TASK
    finally:
        _allowance.reset(token)


def claim_memory(size: int) -> None:
    """Declare that the running task is about to hold `size` bytes.

    That stops the task if it runs under a smaller allowance, and otherwise does nothing.
    """
    if (allowance := _allowance.get()) is not None and size > allowance:
        raise _AllowanceError
