"""What the user, or a CI service, says about results that their file may not."""

from datetime import datetime
from typing import NamedTuple

from models.job_names import MAIN_BRANCHES
from models.records import Result


class Labels(NamedTuple):
    version: str | None = None
    commit: str | None = None
    branch: str | None = None
    repository: str | None = None
    release: str | None = None
    time: datetime | None = None

    def supply(self, result: Result) -> None:
        """Fill in what the result lacks. Readers take the time from the Origin."""
        result.dut_version = result.dut_version or self.version
        result.commit = result.commit or self.commit
        result.repository = result.repository or self.repository
        result.release = result.release or self.release
        # A checkout may be called main whatever it holds, and a branch must never join the main trend.
        if self.branch and (not result.branch or (result.branch in MAIN_BRANCHES and self.branch not in MAIN_BRANCHES)):
            result.branch = self.branch


NO_LABELS = Labels()
