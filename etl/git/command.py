"""Running git."""

import os
import subprocess
from pathlib import Path

from benchlake.models.errors import BenchlakeError

# A git hook sets these, and they would aim our checkouts at the user's files.
_REDIRECTIONS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


class GitError(BenchlakeError):
    """A git command failed. The message has its error output."""


def git(folder: Path, *arguments: str | Path) -> str:
    """Run git in `folder`, without the user's hooks, and return its output. Raises GitError."""
    command = ["git", "-C", folder, "-c", f"core.hooksPath={os.devnull}", "-c", "submodule.recurse=false", *arguments]
    environment = {name: value for name, value in os.environ.items() if name not in _REDIRECTIONS}
    try:
        done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", env=environment)
    except FileNotFoundError:
        raise BenchlakeError("git is not installed; install it to read a repository") from None
    if done.returncode:
        raise GitError(f"git {arguments[0]} in {folder}: {done.stderr.strip()}")
    return done.stdout.strip()
