"""Finding result files in a file, a folder or an S3 prefix, at any depth of the key layout."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from hashlib import blake2b
from pathlib import Path

from benchlake.etl.ingest.builds.loading import RawFile
from benchlake.etl.ingest.discovery.key_layout import (
    LINKED_SIDES,
    TREE_FOLDERS,
    as_text,
    is_hidden,
    is_in_csit_logs,
    is_result_file,
    locate,
    may_be_tool_file,
)
from benchlake.etl.ingest.discovery.tool_folders import is_asv_clutter, result_files
from benchlake.etl.storage import Access, Entry, open_storage
from benchlake.models.errors import StorageError

# Below this depth a folder is listed whole and not level by level, which also ends a cycle of links.
_MAX_LEVELS = 8
# How many builds are listed on S3 at once.
_LISTINGS_IN_FLIGHT = 8

_FolderContent = tuple[list[str], list[Entry]]
"""The folders and the files directly in a folder."""
ChooseFolders = Callable[[list[str]], list[str]]
"""A function from the keys of the known builds' folders that a source still has to those that are to be listed."""


@dataclass
class BuildFolder:
    """The result files of one build's folder."""

    folder: str
    """A URL."""
    files: list[RawFile] = field(default_factory=list)
    other_files: int = 0
    """How many logs and the like were listed with them."""

    @property
    def holds_only_itself(self) -> bool:
        """True if all its files are in a `tests` tree. Others may lie beside the folders of other builds."""
        return all("/" in position.key for _, position in self.files)

    def digest(self) -> str:
        """A digest that changes when a file is added, changed or removed."""
        listing = "\0".join(f"{entry.key}\0{entry.etag}" for entry, _ in self.files)
        return blake2b(listing.encode(errors="surrogateescape"), digest_size=8).hexdigest()


class Source:
    """A file, folder or S3 prefix that the user named, and what has been found in it so far."""

    def __init__(self, url: str, access: Access) -> None:
        self.storage = open_storage(url, access)
        self.url = self.storage.url
        self.errors: list[str] = []
        """Folders that could not be listed."""
        self.found = 0
        """How many builds are to be listed, as far as is known yet."""
        self.standalone_files: list[Entry] = []
        """Files outside the key layout that may hold results, once `builds` has run."""
        self.is_file = False
        """Whether the source is a single file, once `builds` has run."""
        self.has_results = False
        """Whether a file in it has had results, new or not, or was rejected. Loading sets it."""
        self.folders_with_files: set[str] = set()
        """The keys of the folders without builds in which any file was seen."""
        self._access = access

    def builds(self, known: Collection[str] = (), choose: ChooseFolders = list) -> Iterator[BuildFolder]:
        """Yield each build as soon as it is listed. Those whose folder's URL is `known` come last, if they are chosen.

        A folder that cannot be listed is noted in `errors`.
        """
        try:
            yield from self._builds(known, choose)
        except StorageError as error:
            self.errors.append(str(error))
        if not self.is_file:
            self.standalone_files = result_files(self.storage, self.standalone_files)

    def _builds(self, known: Collection[str], choose: ChooseFolders) -> Iterator[BuildFolder]:
        parent, _, name = self.url.rpartition("/")
        if self._is_file(parent, name):
            yield from self._builds_of_file(parent, name)
            return
        top = self.storage.children()
        if top == ([], []):
            self._require_existing(known)
        # Going down a level at a time finds the builds' folders without listing the files of those that are not due.
        level = [("", top)]
        depth = 0
        known_folders = []
        while level:
            to_descend = []
            to_list_whole = []
            for folder, (children, entries) in level:
                if _should_list_whole(children, depth):
                    to_list_whole.append(folder)
                    continue
                yield from self._builds_directly_in(folder, entries, has_children=bool(children))
                for child in children:
                    url = self.storage.url_of(child)
                    if url in known:
                        known_folders.append(child)
                    elif not is_asv_clutter(url):
                        to_descend.append(child)
            yield from self._list_whole(to_list_whole)
            level = list(zip(to_descend, self.storage.overlap(self._children, to_descend), strict=True))
            depth += 1
        yield from self._list_whole(choose(known_folders))

    def _list_whole(self, folders: list[str]) -> Iterator[BuildFolder]:
        self.found += len(folders)
        for builds in self.storage.overlap(self._builds_below, folders, _LISTINGS_IN_FLIGHT):
            yield from builds

    def _builds_of_file(self, parent: str, name: str) -> list[BuildFolder]:
        """The build of a source that is one file, unless that is a standalone file."""
        self.storage = open_storage(parent or "/", self._access)
        self.is_file = True
        entry = self.storage.stat(name)
        entries = [entry] if entry else []
        if is_result_file(name) or is_in_csit_logs(self.url):
            return self._group(entries)
        self.standalone_files = entries
        return []

    def _require_existing(self, known: Collection[str]) -> None:
        """Raise StorageError for a source that lists as empty, unless it is a real folder or its files have expired."""
        if self.storage.is_remote:
            exists = any(f"{url}/".startswith(f"{self.url}/") for url in known)
        else:
            exists = Path(self.url).is_dir()
        if not exists:
            raise StorageError(f"cannot list {self.url}: there is nothing at this path; check its spelling")

    def _builds_directly_in(self, folder: str, entries: list[Entry], *, has_children: bool) -> list[BuildFolder]:
        builds = self._group(filter(_is_result, entries))
        has_standalone_files = self._note_standalone_files(entries)
        self.found += len(builds)
        has_only_logs = entries and not (builds or has_standalone_files or has_children)
        # A numbered folder with only logs is a build too: noting it saves looking into it every night.
        if has_only_logs and folder.rpartition("/")[2].isdigit():
            return [self._build_without_results(folder, entries)]
        return builds

    def _is_file(self, parent: str, name: str) -> bool:
        if not self.storage.is_remote:
            return Path(self.url).is_file()
        return "." in name and parent != "s3:/" and open_storage(parent, self._access).stat(name) is not None

    def _children(self, folder: str) -> _FolderContent:
        try:
            return self.storage.children(folder)
        except StorageError as error:
            self.errors.append(str(error))
            return [], []

    def _builds_below(self, folder: str) -> list[BuildFolder]:
        try:
            entries = self.storage.walk(folder)
        except StorageError as error:
            self.errors.append(str(error))
            return []
        # Whatever else lies in the folder of a build with results is its logs.
        builds = self._group(filter(_is_result, entries))
        if builds:
            builds[0].other_files = len(entries) - sum(len(build.files) for build in builds)
            return builds
        return [] if self._note_standalone_files(entries) else [self._build_without_results(folder, entries)]

    def _note_standalone_files(self, entries: list[Entry]) -> bool:
        """Keep the entries that may be a tool's output, and return whether there were any."""
        self.folders_with_files |= {entry.key.rpartition("/")[0] for entry in entries if not is_hidden(entry.key)}
        named = (entry for entry in entries if may_be_tool_file(entry.key))
        found = [entry for entry in named if not is_in_csit_logs(self.storage.url_of(entry.key))]
        self.standalone_files += found
        return bool(found)

    def _build_without_results(self, folder: str, entries: list[Entry]) -> BuildFolder:
        return BuildFolder(as_text(self.storage.url_of(folder)), other_files=len(entries))

    def _group(self, entries: Iterable[Entry]) -> list[BuildFolder]:
        """Group result files by their build's folder."""
        files = defaultdict(list)
        for entry in entries:
            position = locate(self.storage.url_of(entry.key))
            files[position.folder].append(RawFile(entry, position))
        return [BuildFolder(folder, _without_links(own)) for folder, own in files.items()]


def _without_links(files: list[RawFile]) -> list[RawFile]:
    """A build's files, less those that it has a second time through a link."""
    return [file for file in files if file.position.side not in LINKED_SIDES] or files


def _is_result(entry: Entry) -> bool:
    return is_result_file(entry.key)


def _should_list_whole(folders: list[str], depth: int) -> bool:
    """True if a folder with these children is a build's, or lies very deep."""
    return depth >= _MAX_LEVELS or any(child.rpartition("/")[2] in TREE_FOLDERS for child in folders)
