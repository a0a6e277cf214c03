"""Reading commits into records."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path

from msgspec.structs import replace

from benchlake.etl.git.diffs import FileDiff, count_lines, list_files
from benchlake.etl.git.objects import GitObject, ObjectStore, open_objects
from benchlake.models.code.commits import Commit
from benchlake.models.code.edits import Versions, with_functions
from benchlake.models.code.outlines.languages import is_source, outline_of
from benchlake.models.code.outlines.outline import NO_CODE

MAX_FILES = 2000
MAX_FILE_BYTES = 2 * 2**20
MAX_COMMIT_BYTES = 32 * 2**20
_HASH = re.compile(r"[0-9a-fA-F]{4,64}")


def read_commits(folder: Path, hashes: Sequence[str]) -> list[Commit]:
    """Return the records of these commits, in the same order. A hash that the repository lacks is left out."""
    with open_objects(folder) as store:
        found = store.find(f"{name}^{{commit}}" for name in hashes if _HASH.fullmatch(name))
        contents = store.read(each.id for each in found.values())
        commits = [_parse(name, content.decode(errors="replace")) for name, content in contents.items()]
        return [each for at in range(0, len(commits), 100) for each in _with_files(store, commits[at : at + 100])]


def _parse(name: str, text: str) -> Commit:
    head, _, message = text.partition("\n\n")
    author = re.search(r"^author ([^<\n]*)", head, re.M)
    time = re.search(r"^committer .*> (\d+)", head, re.M)
    parents = tuple(re.findall(r"^parent (\w+)", head, re.M))
    when = datetime.fromtimestamp(int(time[1]) if time else 0, UTC)
    return Commit(
        name, parents, message.partition("\n")[0], author[1].partition("@")[0].strip() if author else "", when
    )


def _with_files(store: ObjectStore, commits: Sequence[Commit]) -> Iterator[Commit]:
    parents = store.find(parent for commit in commits for parent in commit.parents[:1])
    known = [commit for commit in commits if not commit.parents or commit.parents[0] in parents]
    diffs = list_files(store, known)
    sizes = store.find(blob for files in diffs.values() for file in files for blob in file.blobs)
    diffs |= count_lines(store, [each for each in known if all(_fits(file, sizes) for file in diffs[each.hash])])
    read = {
        name: [f for f in files[:MAX_FILES] if is_source(f.file.path) and _fits(f, sizes)]
        for name, files in diffs.items()
    }
    blobs = store.read(blob for files in read.values() for file in files for blob in file.blobs)
    outline = lru_cache(500)(lambda path, blob: outline_of(path, blobs[blob]) if blob else NO_CODE)
    for commit in commits:
        versions = [
            Versions(f.file, outline(f.file.path, f.old_blob), outline(f.file.path, f.new_blob))
            for f in read.get(commit.hash, [])
        ]
        done = {file.path: file for file in with_functions(versions)}
        files = tuple(done.get(f.file.path, f.file) for f in diffs.get(commit.hash, [])[:MAX_FILES])
        yield replace(commit, files=files, complete=commit.hash in diffs)


def _fits(file: FileDiff, sizes: dict[str, GitObject]) -> bool:
    return all(blob in sizes and sizes[blob].size <= MAX_FILE_BYTES for blob in file.blobs)
