"""The folders that asv and Criterion keep: which of their files hold results, and which are read as one."""

import re
from collections import defaultdict
from collections.abc import Sequence

from benchlake.etl.formats import MAX_FILE_BYTES, criterion_folder
from benchlake.etl.formats.shapes import as_json
from benchlake.etl.ingest.discovery.file_identity import digest
from benchlake.etl.ingest.discovery.key_layout import as_text
from benchlake.etl.ingest.discovery.neighbours import read_document
from benchlake.etl.storage import Entry, Storage, Stored
from benchlake.models.errors import UnreadableFileError

CRITERION_ENDING = "**/new"
"""Ends the key of the entry that stands for a whole folder of Criterion's."""

_ASV_SETTINGS = ("asv.conf.json", "asv.conf.jsonc")
# Beside its results, asv keeps whole Python installations, and a web site that repeats the results.
_ASV_OTHER_FOLDERS = ("env", "html")
_NEWEST_ESTIMATES = re.compile(r"(?:(.*)/)?new/estimates\.json", re.DOTALL)
_CRITERION_ROOT = re.compile(r"(?:.*/)?criterion/", re.DOTALL)


def is_asv_clutter(folder_url: str) -> bool:
    """True for the folders of `.asv` that need not even be listed."""
    return folder_url.endswith(tuple(f"/.asv/{name}" for name in _ASV_OTHER_FOLDERS))


def result_files(storage: Storage, entries: Sequence[Entry]) -> list[Entry]:
    """The entries, less those tools' other files, and with one entry for each folder of Criterion's."""
    return _with_criterion_folders(_without_asv_clutter(storage, entries))


def _without_asv_clutter(storage: Storage, entries: Sequence[Entry]) -> list[Entry]:
    homes = set()
    descriptions = set()
    for entry in entries:
        folder, _, name = storage.url_of(entry.key).rpartition("/")
        if name in _ASV_SETTINGS:
            homes.add(folder)
        elif name == "machine.json":
            descriptions.add(f"{folder.rpartition('/')[0]}/benchmarks.json")
            descriptions.add(f"{folder}/{name}")
    clutter = tuple(
        f"{home}/{name}" for home in homes for name in (*_ASV_SETTINGS, *(f"{each}/" for each in _ASV_OTHER_FOLDERS))
    )

    def is_kept(url: str) -> bool:
        is_in_clutter = url.startswith(clutter) or any(f"/.asv/{name}/" in url for name in _ASV_OTHER_FOLDERS)
        return not is_in_clutter and url not in descriptions

    return [entry for entry in entries if is_kept(storage.url_of(entry.key))]


def _with_criterion_folders(entries: Sequence[Entry]) -> list[Entry]:
    by_root = defaultdict(list)
    benchmarks = set()
    for benchmark, entry in _newest_estimates(entries):
        by_root[_root_of(entry.key)].append(entry)
        benchmarks.add(benchmark)
    # A benchmark's folder also has `base`, `change`, `report` and any saved baselines, one level down.
    others = [
        entry for entry in entries if "/".join(entry.key.split("/")[:-2]) not in benchmarks or "/" not in entry.key
    ]
    return others + [_folder_entry(root, own) for root, own in by_root.items()]


def _newest_estimates(entries: Sequence[Entry]) -> list[tuple[str, Entry]]:
    """The folder of each of Criterion's benchmarks, and its file `new/estimates.json`."""
    keys = {entry.key for entry in entries}
    return [
        (found[1] or "", entry)
        for entry in entries
        if (found := _NEWEST_ESTIMATES.fullmatch(entry.key)) and _beside(entry, "benchmark") in keys
    ]


def _root_of(key: str) -> str:
    """The start of a key, through its last folder named `criterion`. Without one, it is the source's root."""
    found = _CRITERION_ROOT.match(key)
    return found[0] if found else ""


def _beside(estimates: Entry, name: str) -> str:
    return f"{estimates.key.removesuffix('estimates.json')}{name}.json"


def _folder_entry(root: str, estimates: Sequence[Entry]) -> Entry:
    etag = digest(*sorted(entry.etag.encode() for entry in estimates))
    size = sum(entry.size for entry in estimates)
    return Entry(root + CRITERION_ENDING, etag, size, max(entry.modified for entry in estimates))


def read_result_file(storage: Storage, key: str) -> Stored:
    """A file's content, cut off just past the limit. For a folder of Criterion's, it is one document of its files."""
    if not key.endswith(CRITERION_ENDING):
        return storage.read(key, MAX_FILE_BYTES + 1)
    root = key.removesuffix(CRITERION_ENDING)
    listed = {entry.key: entry for entry in storage.walk(root.rstrip("/"))}
    estimates = [entry for _, entry in _newest_estimates(sorted(listed.values())) if _root_of(entry.key) == root]
    benchmarks = []
    size = 0
    for benchmark in storage.overlap(lambda entry: _joined_files(storage, entry, listed), estimates):
        benchmarks.append(benchmark)
        size += len(benchmark)
        if size > MAX_FILE_BYTES:
            break
    data = b'{"%s":[%s]}' % (criterion_folder.KEY.encode(), b",".join(benchmarks))
    return Stored(data, digest(data))


def _joined_files(storage: Storage, estimates: Entry, listed: dict[str, Entry]) -> bytes:
    """One benchmark's files as a JSON object. A damaged one is replaced by its name and cause."""
    members = []
    for name in criterion_folder.FILES:
        if (key := _beside(estimates, name)) in listed:
            try:
                members.append(b'"%s":%s' % (name.encode(), as_json(read_document(storage, key))))
            except UnreadableFileError as error:
                return as_json({criterion_folder.UNREADABLE: as_text(str(error))})
    return b"{%s}" % b",".join(members)
