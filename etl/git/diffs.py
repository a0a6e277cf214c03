"""The files that differ between commits and their first parents."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from benchlake.etl.git.objects import ObjectStore
from benchlake.models.code.commits import Commit, Edit, TouchedFile
from benchlake.models.code.outlines.languages import is_source

# Git compares every deleted file with every new one to find renames, so it needs a limit.
_MAX_RENAMES = 400
_EDITS: dict[str, Edit] = {"A": "new", "D": "deleted"}
_SUBMODULE = "160000"


class FileDiff(NamedTuple):
    file: TouchedFile
    old_blob: str | None
    """None if there was no such file, or it is a submodule."""
    new_blob: str | None

    @property
    def blobs(self) -> list[str]:
        return [blob for blob in (self.old_blob, self.new_blob) if blob]

    @property
    def has_source(self) -> bool:
        """True if the file is in a language whose functions are read."""
        return bool(self.blobs) and is_source(self.file.path)


def list_files(store: ObjectStore, commits: Sequence[Commit]) -> dict[str, list[FileDiff]]:
    """Return the files of each commit, without lines or renames. This reads no blob."""
    return _diff(store, commits, "--no-renames")


def count_lines(store: ObjectStore, commits: Sequence[Commit]) -> dict[str, list[FileDiff]]:
    """Return the files of each commit, with lines and renames. All their blobs must exist."""
    return _diff(store, commits, "--numstat", "--find-renames", f"-l{_MAX_RENAMES}")


def _diff(store: ObjectStore, commits: Sequence[Commit], *options: str) -> dict[str, list[FileDiff]]:
    pairs = [" ".join([commit.hash, *commit.parents[:1]]) for commit in commits]
    output = store.run("diff-tree", "--stdin", "--always", "--root", "-r", "--raw", "-z", *options, lines=pairs)
    fields = iter(output.decode(errors="replace").split("\0")[:-1])
    diffs: dict[str, list[FileDiff]] = {}
    files: list[FileDiff] = []
    counted = 0
    # Each commit's hash is followed by an entry for each file, and then by the counts in the same order.
    for field in fields:
        if field.startswith(":"):
            files.append(_read_entry(field, fields))
        elif "\t" in field:
            files[counted] = _with_counts(files[counted], field, fields)
            counted += 1
        else:
            files = diffs[field] = []
            counted = 0
    return diffs


def _read_entry(entry: str, fields: Iterator[str]) -> FileDiff:
    old_mode, new_mode, old_blob, new_blob, status = entry[1:].split()
    old_path = next(fields) if status.startswith("R") else None
    file = TouchedFile(next(fields), _EDITS.get(status, "changed"), old_path=old_path)
    return FileDiff(file, _blob(old_mode, old_blob), _blob(new_mode, new_blob))


def _blob(mode: str, name: str) -> str | None:
    return name if int(mode) and mode != _SUBMODULE else None


def _with_counts(diff: FileDiff, counts: str, fields: Iterator[str]) -> FileDiff:
    added, removed, path = counts.split("\t", 2)
    if not path:  # a rename, whose two paths follow
        next(fields)
        next(fields)
    if added == "-":  # a binary file
        return diff
    return diff._replace(file=replace(diff.file, added=int(added), removed=int(removed)))
