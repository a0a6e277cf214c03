"""The time and memory that one execution of a command takes."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from etl.agent.processes import Command, CommandError, Scope

__all__ = ["CommandError", "Timing", "time_command"]


class Timing(NamedTuple):
    """Times are in seconds, and include those of the children that the command waited for."""

    seconds: float
    user: float
    system: float
    peak_memory: int
    """The resident bytes of its largest process."""


def time_command(
    command: Command, cwd: Path | None, timeout: float, variables: Mapping[str, str] | None = None
) -> Timing:
    """Raises CommandError if the command fails or hangs. Either way, none of its processes is left."""
    with Scope(cwd, variables) as scope:
        seconds, usage, _ = scope.run(command, timeout)
    return Timing(seconds, usage.ru_utime, usage.ru_stime, usage.ru_maxrss * 1024)
