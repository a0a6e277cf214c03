"""Reading commits into records."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path

from msgspec.structs import replace

from benchlake.etl.git.diffs import FileDiff, count_lines, list_files
from benchlake.etl.git.nodes import map_nodes, touches_vpp_header
from benchlake.etl.git.objects import ObjectStore, open_objects
from benchlake.etl.git.sources import SourceReader
from benchlake.models.code.commits import Commit, TouchedFile
from benchlake.models.code.edits import FileVersions, with_functions
from benchlake.models.code.paths import FileRole, role_of
from benchlake.models.csit.node_sources import NodeMap, may_be_node
from benchlake.models.redaction.redactor import redact

# A commit past these limits imports or reformats a whole project. They bound its record and its time.
MAX_FILES = 2000
MAX_COMMIT_BYTES = 32 * 2**20
MAX_TEXT_LENGTH = 300
# Each batch takes the same few git processes, and its lists of files are in memory at once.
_BATCH = 200
_LAST_SECOND = 253402300799  # of the year 9999, where Python's times end
_HASH = re.compile(r"[0-9a-fA-F]{4,64}")
_MAIL_DOMAIN = re.compile(r"(?<=\w)@(?:[\w-]+\.)+[^\W\d]{2,}")


def read_commits(folder: Path, hashes: Sequence[str], mentioning: Sequence[str] = ()) -> list[Commit]:
    """Return the records of these commits, in the same order and each once.

    A hash may be abbreviated. One that the repository lacks is left out. With `mentioning`, only the files that have
    one of these names are read as code, which is quicker and enough to rank against those names.
    """
    with open_objects(folder) as store:
        found = store.find(f"{name}^{{commit}}" for name in hashes if _HASH.fullmatch(name))
        commits = _read_headers(store, [each.id for each in found.values()])
        sources = SourceReader(store)
        batches = (commits[at : at + _BATCH] for at in range(0, len(commits), _BATCH))
        return [commit for batch in batches for commit in _with_files(store, sources, batch, mentioning)]


def _read_headers(store: ObjectStore, hashes: Sequence[str]) -> list[Commit]:
    if not hashes:
        return []
    output = store.run("log", "--no-walk=unsorted", "--stdin", "-z", "--format=%H%n%P%n%an%n%ct%n%s", lines=hashes)
    commits = []
    for entry in output.decode(errors="replace").split("\0")[:-1]:
        name, parents, author, seconds, subject = entry.split("\n", 4)
        time = datetime.fromtimestamp(min(int(seconds) if seconds.isdigit() else 0, _LAST_SECOND), UTC)
        # Some people give their address as their name.
        commits.append(Commit(name, tuple(parents.split()), _storable(subject), _storable(author.split("@")[0]), time))
    return commits


def _storable(text: str) -> str:
    """Return the text cut to length, without secrets or the domain of an e-mail address."""
    return _MAIL_DOMAIN.sub("", redact(text))[:MAX_TEXT_LENGTH].strip()


def _with_files(
    store: ObjectStore, sources: SourceReader, commits: Sequence[Commit], mentioning: Sequence[str]
) -> Iterator[Commit]:
    """Yield each commit with what it touched."""
    diffs = _read_diffs(store, sources, commits)
    readable = [_readable(sources, diffs.get(commit.hash, [])) for commit in commits]
    names = [name.encode(errors="replace") for name in mentioning]
    nodes = NodeMap()
    if diffs and (not names or any(map(may_be_node, mentioning))):
        # Which headers a node runs seldom changes within a batch, so that is read once, at the newest commit.
        newest = max((commit for commit in commits if commit.hash in diffs), key=lambda commit: commit.time)
        if touches_vpp_header(store, sources, newest.hash, chain.from_iterable(readable)):
            nodes = map_nodes(store, sources, newest.hash, names)
    node_files = nodes.paths()
    for at, (commit, files) in enumerate(zip(commits, readable, strict=True)):
        sources.load(_blobs(files), chain.from_iterable(map(_blobs, readable[at:])))
        wanted = [
            each for each in files if not names or each.file.path in node_files or sources.mentions(each.blobs, names)
        ]
        code = {file.path: nodes.applied_to(file) for file in _read_code(sources, wanted)}
        listed = diffs.get(commit.hash, [])
        is_all_read = len(listed) <= MAX_FILES and len(files) == sum(each.has_source for each in listed)
        touched = tuple(code.get(each.file.path, each.file) for each in listed[:MAX_FILES])
        yield replace(commit, files=touched, complete=commit.hash in diffs and is_all_read)


def _read_diffs(store: ObjectStore, sources: SourceReader, commits: Sequence[Commit]) -> dict[str, list[FileDiff]]:
    """Return the files of each commit that can be compared with its first parent. A shallow clone's last cannot."""
    needs = {commit.hash: [f"{name}^{{tree}}" for name in (commit.hash, *commit.parents[:1])] for commit in commits}
    trees = store.find(chain.from_iterable(needs.values()))
    known = [commit for commit in commits if all(tree in trees for tree in needs[commit.hash])]
    diffs = list_files(store, known)
    for files in diffs.values():
        if len(files) > MAX_FILES:  # so that the limit drops documents and tests first
            files.sort(key=lambda each: (role_of(each.file.path) is not FileRole.CODE, not each.has_source))
    blobs = {name: _blobs(files[:MAX_FILES]) for name, files in diffs.items()}
    sources.look_up(chain.from_iterable(blobs.values()))
    countable = {
        name
        for name, own in blobs.items()
        if len(diffs[name]) <= MAX_FILES and sources.has(own) and sources.size(own) <= MAX_COMMIT_BYTES
    }
    return diffs | count_lines(store, [commit for commit in known if commit.hash in countable])


def _readable(sources: SourceReader, files: Sequence[FileDiff]) -> list[FileDiff]:
    """Return a commit's source files, as far as the limits allow."""
    found = []
    room = MAX_COMMIT_BYTES
    for each in files[:MAX_FILES]:
        if each.has_source and sources.can_read(each.blobs) and sources.size(each.blobs) <= room:
            room -= sources.size(each.blobs)
            found.append(each)
    return found


def _blobs(files: Sequence[FileDiff]) -> list[str]:
    return [blob for each in files for blob in each.blobs]


def _read_code(sources: SourceReader, files: Sequence[FileDiff]) -> list[TouchedFile]:
    """Return the records of one commit's source files, with the nodes that they register themselves."""
    versions = [
        FileVersions(file, sources.outline(file.path, old), sources.outline(file.path, new))
        for file, old, new in files
        if sources.is_text(filter(None, (old, new)))
    ]
    nodes = NodeMap()
    for file, old, new in versions:
        nodes.add(file.path, {file.path: old if file.edit == "deleted" else new})
    return [nodes.applied_to(file) for file in with_functions(versions)]
