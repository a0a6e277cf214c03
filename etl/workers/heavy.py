"""Telling heavy work from ordinary work, so that only the ordinary kind is done side by side.

A file's size does not say what it expands to. So work begins under a small allowance, and says what it is about to
take. If that is more, it stops before it has written anything, and is begun again where it has the memory to itself.
"""

from collections.abc import Callable
from contextvars import ContextVar
from enum import Enum
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

LIGHT_BYTES = 96 * 2**20
"""What a worker may take for a task while others work too, by the estimates of `benchlake.etl.formats.expansion`."""

_allowance: ContextVar[int | None] = ContextVar("allowance", default=None)


class Heavy(Enum):
    """Stands for the result of a task that was stopped."""

    TASK = "task"


class _AllowanceError(Exception):
    pass


def attempt_lightly(task: Callable[[T], R], item: T, threads: int = 1) -> R | Heavy:
    """The task's result, unless it claims more than its part of the allowance, which so many threads share."""
    token = _allowance.set(LIGHT_BYTES // threads)
    try:
        return task(item)
    except _AllowanceError:
        return Heavy.TASK
    finally:
        _allowance.reset(token)


def claim(size: int) -> None:
    """Say that the task is about to hold so many bytes. That stops it, if it is an attempt and they are too many."""
    if (allowance := _allowance.get()) is not None and size > allowance:
        raise _AllowanceError
