"""A git repository's history, and work trees beside the user's own."""

import shutil
from pathlib import Path

from benchlake.etl.git.command import GitError, git, resolve_commit
from benchlake.models.errors import UsageError


class Repository:
    """The user's checkout. `subfolder` is the path from its root to the folder that was named."""

    def __init__(self, folder: Path) -> None:
        try:
            self.root = Path(git(folder, "rev-parse", "--show-toplevel"))
        except GitError as error:
            raise UsageError(f"{error}; run this in a checkout, or name one with --repo") from None
        self.subfolder = git(folder, "rev-parse", "--show-prefix")

    def resolve(self, name: str) -> str:
        """The full hash of the commit that a branch, tag or other name stands for."""
        return resolve_commit(self.root, name)

    def line(self, good: str, bad: str) -> list[str]:
        """The commits from `good` to `bad`, by first parents wherever those lead to `good`."""
        if good == bad:
            raise UsageError(f"both ends of the range are {good[:12]}; write it as OLDER..NEWER")
        parents = self._parents_in(good, bad, "--ancestry-path")
        if bad not in parents:
            raise UsageError(f"{good[:12]} is not an ancestor of {bad[:12]}; write the range as OLDER..NEWER")
        line = [bad]
        while line[-1] != good:
            line.append(next(parent for parent in parents[line[-1]] if parent in parents or parent == good))
        return line[::-1]

    def arrivals(self, line: list[str]) -> dict[str, int]:
        """For each commit between the ends of `line`, the position of the first on the line that contains it."""
        parents = self._parents_in(line[0], line[-1])
        positions = {}
        for position, commit in enumerate(line):
            waiting = [commit]
            while waiting:
                if (each := waiting.pop()) in parents:
                    positions[each] = position
                    waiting += parents.pop(each)
        return positions

    def between(self, good: str, bad: str) -> list[str]:
        """Every commit that `bad` has and `good` lacks, those of merged branches included, oldest first."""
        return git(self.root, "rev-list", "--topo-order", "--reverse", f"{good}..{bad}").split()

    def merge_base(self, first: str, second: str) -> str | None:
        """The commit at which the two parted, or None if their histories are unrelated or cut short."""
        try:
            return git(self.root, "merge-base", first, second)
        except GitError:
            return None

    def have_same_files(self, first: str, second: str) -> bool:
        return len(set(git(self.root, "rev-parse", f"{first}^{{tree}}", f"{second}^{{tree}}").split())) == 1

    def merged_branches(self, before: str, merge: str) -> list[tuple[str, str]]:
        """For each branch that a commit brought in, where it parted from `before`, and its tip."""
        branches = []
        for tip in git(self.root, "rev-parse", f"{merge}^@").split():
            if (base := self.merge_base(before, tip)) and base != tip:
                branches.append((base, tip))
        return branches

    def describe(self, commit: str) -> str:
        """The commit's short hash, subject and author, on one line."""
        return git(self.root, "log", "-1", "--no-show-signature", "--abbrev=12", "--format=%h %s (%an)", commit)

    def add_tree(self, tree: Path, commit: str, *, empty: bool = False) -> None:
        """Check out `commit` in a fresh work tree, so that nothing built from another commit is measured."""
        # A killed run may have left a tree here, and git's record of it. The second --force overrides a lock on that.
        shutil.rmtree(tree, ignore_errors=True)
        checkout = "--no-checkout" if empty else "--checkout"
        git(self.root, "worktree", "add", "--force", "--force", "--detach", checkout, tree, commit)

    def remove_tree(self, tree: Path) -> None:
        git(self.root, "worktree", "remove", "--force", "--force", tree)

    def _parents_in(self, good: str, bad: str, *options: str) -> dict[str, list[str]]:
        """The parents of each commit that `git rev-list` lists for this range."""
        listed = git(self.root, "rev-list", "--parents", *options, f"{good}..{bad}").splitlines()
        return {commit: own for commit, *own in map(str.split, listed)}
