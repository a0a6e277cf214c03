"""The record of a commit. It holds all that ranking needs, so that no checkout is needed later."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal

import msgspec
import polars as pl

from benchlake.models.code.paths import FileRole, role_of

Edit = Literal["changed", "new", "deleted"]

# The most functions in a list of a file's, and the most names in any other list. They keep the record of generated
# code small. Code that people write seldom reaches them.
MAX_FUNCTIONS = 1000
MAX_NAMES = 40


class TouchedFunction(msgspec.Struct, frozen=True):
    """A function whose code a commit changed. Comments, blank lines and layout are not code."""

    name: str
    """With its classes and namespaces, joined by dots in every language: `Parser.parse`."""
    edit: Edit = "changed"
    added: int = 0
    """Lines of code."""
    removed: int = 0
    calls: tuple[str, ...] = ()
    """The names that it calls in more places than before."""
    callers: tuple[str, ...] = ()
    """The functions of the same file that use it."""
    indirect_callers: tuple[str, ...] = ()
    """The functions of the same file that use it through others, the nearest first, and its nodes' functions."""
    nodes: tuple[str, ...] = ()
    """The VPP graph nodes that run it."""


class TouchedFile(msgspec.Struct, frozen=True):
    """A file that differs from the commit's first parent."""

    path: str
    edit: Edit = "changed"
    added: int = 0
    """Lines, as git counts them."""
    removed: int = 0
    old_path: str | None = None
    """Set if the file was renamed."""
    code_lines: int | None = None
    """Lines of code added and removed. None if the file was not read as code."""
    functions: tuple[TouchedFunction, ...] = ()
    declarations: tuple[TouchedFunction, ...] = ()
    """The constants and variables outside any function that changed, if a function of the file uses them."""
    defines: tuple[str, ...] = ()
    """The file's other functions, which did not change."""
    nodes: tuple[str, ...] = ()
    """The VPP graph nodes that this file registers, or that the file whose header it is registers."""

    @property
    def changes_code(self) -> bool:
        """False for a document, a test, and a source file in which only comments or the layout changed."""
        return self.code_lines != 0 and role_of(self.path) is FileRole.CODE


class Commit(msgspec.Struct, frozen=True):
    hash: str
    parents: tuple[str, ...]
    subject: str
    author: str
    """A name, never an e-mail address."""
    time: datetime
    """When it was committed, in UTC."""
    files: tuple[TouchedFile, ...] = ()
    complete: bool = True
    """False if some of its code was not read: it is past a limit, or the clone lacks it."""

    @property
    def changes_code(self) -> bool:
        """False if it is known to touch only documents, tests and comments."""
        return not self.complete or any(file.changes_code for file in self.files)


_NAMES = pl.List(pl.String())
_EDITED = {"edit": pl.String(), "added": pl.Int32(), "removed": pl.Int32()}
_FUNCTION = pl.Struct(
    {"name": pl.String(), **_EDITED, "calls": _NAMES, "callers": _NAMES, "indirect_callers": _NAMES, "nodes": _NAMES}
)
_FILE = pl.Struct(
    {
        "path": pl.String(),
        **_EDITED,
        "old_path": pl.String(),
        "code_lines": pl.Int32(),
        "functions": pl.List(_FUNCTION),
        "declarations": pl.List(_FUNCTION),
        "defines": _NAMES,
        "nodes": _NAMES,
    }
)
COMMITS = pl.Schema(
    {
        "commit": pl.String(),
        "parents": _NAMES,
        "subject": pl.String(),
        "author": pl.String(),
        "time": pl.Datetime("us", "UTC"),
        "files": pl.List(_FILE),
        "complete": pl.Boolean(),
    }
)
"""A row for each `Commit`, whose `hash` is the column `commit`."""


def to_table(commits: Iterable[Commit]) -> pl.DataFrame:
    """Return the commits as COMMITS."""
    # Polars builds nested columns from JSON many times faster than from Python's objects.
    rows = pl.Series([msgspec.json.encode(commit).decode() for commit in commits], dtype=pl.String)
    fields = {"hash" if name == "commit" else name: kind for name, kind in COMMITS.items()}
    return rows.str.json_decode(pl.Struct(fields)).struct.unnest().rename({"hash": "commit"})


def from_table(table: pl.DataFrame) -> list[Commit]:
    """Return the commits of a table that has the columns of COMMITS. It may lack `files` and `complete`."""
    return msgspec.json.decode(table.rename({"commit": "hash"}).write_json(), type=list[Commit])
