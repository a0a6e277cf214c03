"""Ranking a range of a repository's commits, without a lake."""

from pathlib import Path

from benchlake.etl.git.command import GitError, git, resolve_commit
from benchlake.etl.git.history import read_commits
from benchlake.models.code.ranking import Leads, RankedCommit, names_to_read, rank_commits
from benchlake.models.errors import UsageError

# Reading this many takes a minute or two. In a longer range, too many commits change any function to tell them apart.
MAX_RANGE_COMMITS = 10_000


def rank_range(folder: Path, good: str, bad: str, leads: Leads) -> list[RankedCommit]:
    """Rank every commit that `bad` has and `good` lacks, those of merged branches included. Raises UsageError."""
    try:
        git(folder, "rev-parse", "--git-dir")
    except GitError as error:
        raise UsageError(f"{error}; run this in a repository, or name one with --git") from None
    span = f"{resolve_commit(folder, good)}..{resolve_commit(folder, bad)}"
    hashes = git(folder, "rev-list", f"--max-count={MAX_RANGE_COMMITS + 1}", span, "--").split()
    if not hashes:
        raise UsageError(f"{bad} has no commit that {good} lacks; write the range as OLDER..NEWER")
    if len(hashes) > MAX_RANGE_COMMITS:
        raise UsageError(f"{good}..{bad} has more than {MAX_RANGE_COMMITS:,} commits; give a shorter range")
    return rank_commits(read_commits(folder, hashes, names_to_read(leads)), leads)
