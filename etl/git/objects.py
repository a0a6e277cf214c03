"""Reading a repository's objects, whatever its settings are.

Git runs in an empty repository of our own that borrows the objects. So no attribute, diff driver, replacement or
setting of the user's applies, a partial clone fetches nothing, and nothing is written to the user's repository.
"""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from benchlake.etl.git.command import GitError, git, git_bytes


class GitObject(NamedTuple):
    id: str
    size: int


class ObjectStore:
    """The commits, trees and blobs of a repository, by their hashes. It has no branches or tags."""

    def __init__(self, scratch: Path, origin: Path) -> None:
        self._scratch = scratch
        self._origin = origin
        self._environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")} | {
            "GIT_DIR": str(scratch),
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_ATTR_NOSYSTEM": "1",
            "HOME": str(scratch),
            "XDG_CONFIG_HOME": str(scratch),
        }

    def run(self, *arguments: str, lines: Iterable[str] = ()) -> bytes:
        """Run git with `lines` as its input, and return its output."""
        stdin = "".join(f"{line}\n" for line in lines).encode()
        try:
            return git_bytes(self._scratch, arguments, self._environment, stdin)
        except GitError as error:
            cause = " ".join(str(error).replace(str(self._scratch), str(self._origin)).split())
            raise GitError(f"{cause}; check the repository with `git fsck`") from None

    def find(self, names: Iterable[str]) -> dict[str, GitObject]:
        """Return the objects that exist, by the names that were asked for."""
        wanted = list(dict.fromkeys(names))
        answers = self.run("cat-file", "--batch-check", "--buffer", lines=wanted).decode().splitlines()
        rows = zip(wanted, map(str.split, answers), strict=True)
        return {name: GitObject(row[0], int(row[2])) for name, row in rows if row[-1].isdigit()}

    def files(self, commit: str) -> dict[str, str]:
        """Return the blob of each file in a commit's tree, by its path."""
        entries = self.run("ls-tree", "-r", "-z", commit).decode(errors="replace").split("\0")[:-1]
        return {path: head.split()[2] for head, path in (entry.split("\t", 1) for entry in entries)}

    def read(self, ids: Iterable[str]) -> dict[str, bytes]:
        """Return the content of objects that exist."""
        wanted = list(dict.fromkeys(ids))
        output = self.run("cat-file", "--batch=%(objectsize)", "--buffer", lines=wanted) if wanted else b""
        contents = {}
        at = 0
        for name in wanted:
            start = output.index(b"\n", at) + 1
            end = start + int(output[at:start])
            contents[name] = output[start:end]
            at = end + 1
        return contents


@contextmanager
def open_objects(folder: Path) -> Iterator[ObjectStore]:
    """Open the repository at or around `folder`, which may be bare. Raises GitError if there is none."""
    hash_kind, _, objects = git(folder, "rev-parse", "--show-object-format", "--git-path", "objects").partition("\n")
    with tempfile.TemporaryDirectory(prefix="benchlake-git-") as name:
        scratch = Path(name)
        store = ObjectStore(scratch, folder)
        store.run("init", "--quiet", "--bare", "--template=", f"--object-format={hash_kind}")
        (scratch / "objects/info/alternates").write_bytes(os.fsencode((folder / objects).resolve()) + b"\n")
        yield store
