"""Running git."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from benchlake.models.errors import BenchlakeError, UsageError

# A git hook sets these, and they would aim our checkouts at the user's files.
_REDIRECTIONS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


class GitError(BenchlakeError):
    """A git command failed. The message has its error output."""


def git(folder: Path, *arguments: str | Path, input: str | None = None) -> str:
    """Run git in `folder`, without the user's hooks, and return its output. Raises GitError."""
    environment = {name: value for name, value in os.environ.items() if name not in _REDIRECTIONS}
    stdin = None if input is None else input.encode()
    return git_bytes(folder, arguments, environment, stdin).decode(errors="replace").strip()


def resolve_commit(folder: Path, name: str) -> str:
    """Return the full hash of the commit that a branch, tag or other name stands for. Raises UsageError."""
    try:
        return git(folder, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
    except GitError:
        raise UsageError(f"{folder} has no commit {name!r}; check the name, or fetch it") from None


def git_bytes(
    folder: Path, arguments: Sequence[str | Path], environment: Mapping[str, str], stdin: bytes | None = None
) -> bytes:
    """Run git as `git` does, but in the given environment, and return its output untouched."""
    command = ["git", "-C", folder, "-c", f"core.hooksPath={os.devnull}", "-c", "submodule.recurse=false", *arguments]
    try:
        done = subprocess.run(command, input=stdin, capture_output=True, env=environment)
    except FileNotFoundError:
        raise BenchlakeError("git is not installed; install it to read a repository") from None
    if done.returncode:
        raise GitError(f"git {arguments[0]} in {folder}: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout
