"""Finding result files in a file, a folder or an S3 prefix, at any depth of the key layout."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from hashlib import blake2b
from pathlib import Path

from benchlake.etl.ingest.key_layout import (
    LINKED_SIDES,
    TREE_FOLDERS,
    as_text,
    is_in_csit_logs,
    is_result_file,
    locate,
    may_be_tool_file,
)
from benchlake.etl.ingest.load import RawFile
from benchlake.etl.storage import Access, Entry, open_storage
from benchlake.models.errors import StorageError


@dataclass
class Build:
    """The result files of one build's folder."""

    folder: str
    """A URL."""
    files: list[RawFile] = field(default_factory=list)

    @property
    def holds_only_itself(self) -> bool:
        """Files outside a `tests` tree may lie beside the folders of other builds."""
        return all("/" in position.key for _, position in self.files)

    def digest(self) -> str:
        listing = "\0".join(f"{entry.key}\0{entry.etag}" for entry, _ in self.files)
        return blake2b(listing.encode(errors="surrogateescape"), digest_size=8).hexdigest()


class Source:
    def __init__(self, url: str, access: Access) -> None:
        self.storage = open_storage(url, access)
        self.url = self.storage.url
        self.errors: list[str] = []
        """Folders that could not be listed."""
        self.found = 0
        """How many builds are to be listed, as far as is known yet."""
        self.loose: list[Entry] = []
        """Files outside the key layout that may hold results, once `builds` has run."""
        self.is_file = False
        self._access = access

    def builds(self, known: Collection[str], is_due: Callable[[str], bool]) -> Iterator[Build]:
        """Each build whose folder's URL is not known, or is due, as soon as it is listed."""
        try:
            yield from self._builds(known, is_due)
        except StorageError as error:
            self.errors.append(str(error))

    def _builds(self, known: Collection[str], is_due: Callable[[str], bool]) -> Iterator[Build]:
        parent, _, name = self.url.rpartition("/")
        if self._is_file(parent, name):
            self.storage = open_storage(parent or "/", self._access)
            entry = self.storage.stat(name)
            self.is_file = True
            entries = [entry] if entry else []
            if is_result_file(name) or is_in_csit_logs(self.url):
                yield from self._group(entries)
            else:
                self.loose = entries
            return
        level = [("", self.storage.children())]
        depth = 0
        if level[0][1] == ([], []) and (self.storage.is_remote or not Path(self.url).is_dir()):
            has_expired = self.storage.is_remote and any(f"{url}/".startswith(f"{self.url}/") for url in known)
            if not has_expired:
                raise StorageError(f"cannot list {self.url}: there is nothing at this path; check its spelling")
        while level:
            below = []
            whole = []
            for folder, (folders, entries) in level:
                if _is_listed_whole(folders, depth):
                    whole.append(folder)
                    continue
                flat = self._group(filter(_is_result, entries))
                has_files = self._note_loose(entries)
                # A numbered folder with only logs is a build too: noting it saves looking into it every night.
                is_bare = not (flat or has_files or folders) and entries and folder.rpartition("/")[2].isdigit()
                self.found += len(flat)
                yield from [self._bare(folder)] if is_bare else flat
                for child in folders:
                    url = self.storage.url_of(child)
                    if url not in known:
                        below.append(child)
                    elif is_due(url):
                        whole.append(child)
            self.found += len(whole)
            for builds in self.storage.overlap(self._walk, whole, width=8):
                yield from builds
            level = list(zip(below, self.storage.overlap(self._children, below), strict=True))
            depth = depth + 1

    def _is_file(self, parent: str, name: str) -> bool:
        if not self.storage.is_remote:
            return Path(self.url).is_file()
        return "." in name and parent != "s3:/" and open_storage(parent, self._access).stat(name) is not None

    def _children(self, folder: str) -> tuple[list[str], list[Entry]]:
        try:
            return self.storage.children(folder)
        except StorageError as error:
            self.errors.append(str(error))
            return [], []

    def _walk(self, folder: str) -> list[Build]:
        try:
            entries = self.storage.walk(folder)
        except StorageError as error:
            self.errors.append(str(error))
            return []
        # Whatever else lies in the folder of a build with results is its logs.
        builds = self._group(filter(_is_result, entries))
        return builds or ([] if self._note_loose(entries) else [self._bare(folder)])

    def _note_loose(self, entries: Iterable[Entry]) -> bool:
        named = (entry for entry in entries if may_be_tool_file(entry.key))
        found = [entry for entry in named if not is_in_csit_logs(self.storage.url_of(entry.key))]
        self.loose += found
        return bool(found)

    def _bare(self, folder: str) -> Build:
        return Build(as_text(self.storage.url_of(folder)))

    def _group(self, entries: Iterable[Entry]) -> list[Build]:
        files = defaultdict(list)
        for entry in entries:
            position = locate(self.storage.url_of(entry.key))
            files[position.folder].append(RawFile(entry, position))
        return [Build(folder, _without_links(own)) for folder, own in files.items()]


def _without_links(files: list[RawFile]) -> list[RawFile]:
    """A build's files, less those that it has a second time through a link."""
    return [file for file in files if file.position.side not in LINKED_SIDES] or files


def _is_result(entry: Entry) -> bool:
    return is_result_file(entry.key)


def _is_listed_whole(folders: list[str], depth: int) -> bool:
    """A build is. So is anything very deep, which also ends a cycle of links."""
    return depth >= 8 or any(child.rpartition("/")[2] in TREE_FOLDERS for child in folders)
