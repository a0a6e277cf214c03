"""Where a result's profile is, and reading it from there."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from benchlake.etl.ingest.discovery.key_layout import as_text
from benchlake.etl.storage import Access, Entry, Storage, open_storage
from benchlake.models.errors import UnreadableFileError

# The start of a path from the root, from a drive or from a home folder, or of an address.
_NOT_RELATIVE = re.compile(r"/|~/|[A-Za-z][A-Za-z0-9+.-]*:/")
# No file system has longer names.
_MAX_NAME_BYTES = 255


class ProfileFile(NamedTuple):
    """A file that may hold a profile."""

    storage: Storage
    path: str
    """As it was written."""
    named_in: str | None = None
    """The key of the result file that names it. None if the user did, and `path` is then its key."""

    @staticmethod
    def at(url: str, access: Access) -> "ProfileFile":
        """The file at a path or an S3 address that the user gave."""
        whole = open_storage(url, access)
        return ProfileFile(whole.parent(), whole.url.rpartition("/")[2])

    @property
    def key(self) -> str:
        if self.named_in is None:
            return self.path
        return posixpath.normpath(posixpath.join(posixpath.dirname(self.named_in), self._with_slashes))

    @property
    def url(self) -> str:
        """Where the file is. For a path that cannot be followed, that of the result file and the path as written."""
        if self.named_in is not None and self._fault_of_path():
            return f"{as_text(self.storage.url_of(self.named_in))} (its profile {self.path!r:.200})"
        return as_text(self.storage.url_of(self.key))

    def find(self) -> Entry:
        """The file's entry. Raises UnreadableFileError if there is none, or a result file may not name it."""
        if self.named_in is not None and (fault := self._fault_of_path() or self._fault_of_links(self.named_in)):
            raise UnreadableFileError(fault)
        if entry := self.storage.stat(self.key):
            return entry
        if self.named_in is None:
            raise UnreadableFileError("there is no such file; check the path of --profile, which takes no folder")
        raise UnreadableFileError(
            f"there is no such file; put it there, or correct `profile` in {as_text(self.named_in)}, "
            "or rename that key to `param.profile` if it is a parameter"
        )

    @property
    def _with_slashes(self) -> str:
        return self.path.replace("\\", "/")  # a program on Windows may have written it

    def _fault_of_path(self) -> str | None:
        """Why the path cannot be followed. A result file may be a stranger's, so it must not reach other files."""
        if not self.path.isprintable() or any(len(os.fsencode(name)) > _MAX_NAME_BYTES for name in self.key.split("/")):
            return "no file can have that name; give the profile's path"
        if _NOT_RELATIVE.match(self._with_slashes):
            return "the path must be relative to the result file; write it so, or pass it with --profile"
        if self.key.partition("/")[0] in (".", ".."):
            return "the path leaves the source; ingest a folder that holds both files, or pass it with --profile"
        return None

    def _fault_of_links(self, named_in: str) -> str | None:
        """Why the file may not be read, if a link leads out of the source and out of the result file's folder."""
        if self.storage.is_remote:
            return None
        target = Path(os.path.realpath(self.storage.url_of(self.key)))
        homes = (self.storage.url_of(""), self.storage.url_of(posixpath.dirname(named_in)))
        if any(target.is_relative_to(os.path.realpath(home or "/")) for home in homes):
            return None
        return "it is a link that leaves the source; copy the file there, or pass it with --profile"


class ResultFile(NamedTuple):
    """A file of results, from which the paths of their profiles start."""

    storage: Storage
    key: str

    def profile_files(self, paths: Iterable[str]) -> tuple[ProfileFile, ...]:
        return tuple(ProfileFile(self.storage, path, self.key) for path in paths)


class WantedProfile(NamedTuple):
    """The files that together are to be the profile of some stored results of one run."""

    files: tuple[ProfileFile, ...]
    result_ids: Sequence[str]
    is_named: bool
    """Whether the user named the result file, and not just a folder that it is in."""

    @property
    def is_given(self) -> bool:
        """Whether the files are those of `--profile`."""
        return self.files[0].named_in is None


def wanted_profiles(
    file: ResultFile | None, paths: Mapping[str, Sequence[str]], given: tuple[ProfileFile, ...], *, is_named: bool
) -> list[WantedProfile]:
    """The profiles of a file's results, from the paths that each names, by its id. One that names none gets `given`."""
    by_paths = defaultdict(list)
    for result_id, own in paths.items():
        by_paths[tuple(own)].append(result_id)
    return [
        WantedProfile(files, result_ids, is_named)
        for own, result_ids in by_paths.items()
        if (files := file.profile_files(own) if own and file else given)
    ]
