"""One profile file from those of several processes and executions."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from benchlake.etl.formats.profiles import read_profile_file
from benchlake.etl.testbed.agent.processes import TestError
from benchlake.etl.testbed.agent.profilers.pprof_writer import as_pprof
from benchlake.models.errors import UnreadableFileError
from benchlake.models.profiles.profile import Profile, merged


def read_recorded(files: Sequence[Path]) -> list[Profile]:
    """The profiles in these files, less those without samples. Raises TestError."""
    profiles = []
    for path in files:
        try:
            if path.stat().st_size:
                profiles.append(read_profile_file(path))
        except UnreadableFileError as error:
            if "no samples" not in str(error):
                raise TestError(str(error)) from error
    return profiles


def as_one_file(profiles: Sequence[Profile], folder: Path) -> bytes:
    """The sum of the profiles as pprof. Files in the folder's checkout are named from its top, as git names them."""
    profile = merged(profiles)
    functions = profile.functions.with_columns(pl.col("file").str.strip_prefix(f"{_top_of_checkout(folder)}/"))
    return as_pprof(replace(profile, functions=functions))


def _top_of_checkout(folder: Path) -> Path:
    """The top of the git checkout or work tree that holds the folder, or else the folder."""
    folder = folder.resolve()
    return next((each for each in (folder, *folder.parents) if os.path.lexists(each / ".git")), folder)
