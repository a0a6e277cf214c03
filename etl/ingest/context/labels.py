"""What the user says about results that their file may not."""

from datetime import datetime
from typing import NamedTuple

from benchlake.models.history.streams import side_branch
from benchlake.models.records import Result


class Labels(NamedTuple):
    """The values of `--version`, `--commit`, `--branch`, `--repository`, `--release` and `--time`."""

    version: str | None = None
    commit: str | None = None
    branch: str | None = None
    repository: str | None = None
    release: str | None = None
    time: datetime | None = None

    def supply(self, result: Result, *, is_history: bool = False) -> None:
        """Fill in what the result lacks. Readers take the time of a result that has none from the Origin."""
        result.dut_version = result.dut_version or self.version
        result.commit = result.commit or self.commit
        result.repository = result.repository or self.repository
        result.release = result.release or self.release
        if self.branch and overrides_branch(self.branch, result.branch):
            result.branch = self.branch
        # A file that says when it ran keeps that, and the option gives its place in the history.
        if self.time and not is_history and (result.start_time != self.time or result.commit_time):
            result.commit_time = self.time


NO_LABELS = Labels()


def overrides_branch(given: str, in_file: str | None) -> bool:
    """True if the file names no branch, or names a main branch although a side branch was given.

    A checkout may be called main whatever it holds, and a side branch must never join the main trend.
    """
    return not in_file or bool(side_branch(given) and not side_branch(in_file))
