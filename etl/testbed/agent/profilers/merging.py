"""One profile file from those of several processes and executions."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from benchlake.etl.formats.profiles import EmptyProfileError, read_profile_file
from benchlake.etl.testbed.agent.processes import TestError
from benchlake.etl.testbed.agent.profilers.pprof_writer import as_pprof
from benchlake.models.errors import UnreadableFileError
from benchlake.models.profiles.profile import Profile, merged


def read_recorded(files: Sequence[Path]) -> list[Profile]:
    """The profiles in these files, less those of processes that gave no sample. Raises TestError."""
    profiles = []
    for path in files:
        try:
            with suppress(EmptyProfileError):
                profiles += [read_profile_file(path)] if path.stat().st_size else []
        except UnreadableFileError as error:
            cause = str(error).removeprefix(f"{path}: ")  # the file is gone by the time that the user reads this
            raise TestError(f"its profile cannot be read: {cause}") from error
    return profiles


def as_one_file(profiles: Sequence[Profile]) -> bytes:
    """The sum of the profiles, as pprof. Raises TestError if there are none."""
    if not profiles:
        raise TestError("the profiler took no samples; let it record for longer")
    return as_pprof(merged(profiles))
