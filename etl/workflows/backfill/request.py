"""What the user asked of a backfill."""

from dataclasses import dataclass
from functools import cached_property

from benchlake.etl.git.command import GitError, git
from benchlake.etl.workflows.backfill.journal import BackfillSite
from benchlake.etl.workflows.measuring.repository import Repository
from benchlake.models.history.streams import MAIN_BRANCHES


@dataclass(frozen=True)
class BackfillRequest:
    repository: Repository
    line: list[str]
    """The range's main line, oldest first, with both ends."""
    site: BackfillSite
    branch: str | None
    command: str
    """The build and the benchmark, for people to read."""
    digest: str
    """Of all that says how they are run."""
    samples: int
    repeats: int
    profiler: str | None
    max_commits: int | None = None
    max_minutes: float | None = None
    retry_skipped: bool = False
    same_benchmark: bool = False

    @cached_property
    def positions(self) -> dict[str, int]:
        """The place of each commit in `line`."""
        return {commit: position for position, commit in enumerate(self.line)}


def branch_of(repository: Repository, name: str, commit: str) -> str | None:
    """The branch of a range that ends at `commit`, which the user called `name`.

    Of the branches that hold the commit, that is a main one, or else the one that was named, or else the only one.
    """
    listed = git(
        repository.root, "for-each-ref", "--contains", commit, "--format=%(refname)", "refs/heads", "refs/remotes"
    )
    holders = {_short_name(ref) for ref in listed.split()} - {"HEAD"}
    try:
        named = _short_name(git(repository.root, "rev-parse", "--verify", "--symbolic-full-name", name))
    except GitError:
        named = ""
    candidates = [*MAIN_BRANCHES, named, *(holders if len(holders) == 1 else ())]
    return next((branch for branch in candidates if branch in holders), None)


def _short_name(ref: str) -> str:
    """`topic` for `refs/heads/topic` and for `refs/remotes/origin/topic`."""
    return ref.split("/", 3)[-1] if ref.startswith("refs/remotes/") else ref.removeprefix("refs/heads/")
