"""Reading source files into outlines, within limits."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice

from benchlake.etl.git.objects import ObjectStore
from benchlake.models.code.outlines.languages import outline_of
from benchlake.models.code.outlines.outline import NO_CODE, FileOutline

# A larger source file is generated, or a whole library in one file.
MAX_FILE_BYTES = 2 * 2**20
# How much source is held at once. Outlines take about as much again.
_HELD_BYTES = 64 * 2**20


class SourceReader:
    """Loads blobs in bulk, and splits each only once: one commit's new version is usually another's old one."""

    def __init__(self, store: ObjectStore) -> None:
        self._store = store
        self._sizes: dict[str, int] = {}
        self._contents: dict[str, bytes] = {}
        self._outlines: dict[tuple[str, str], FileOutline] = {}

    def look_up(self, blobs: Iterable[str]) -> None:
        """Learn which of these blobs the clone has, and their sizes."""
        found = self._store.find(blob for blob in blobs if blob not in self._sizes)
        self._sizes |= {blob: each.size for blob, each in found.items()}

    def has(self, blobs: Iterable[str]) -> bool:
        """True if the clone has all these blobs, which were looked up."""
        return all(blob in self._sizes for blob in blobs)

    def size(self, blobs: Iterable[str]) -> int:
        return sum(self._sizes.get(blob, 0) for blob in blobs)

    def can_read(self, blobs: Sequence[str]) -> bool:
        return self.has(blobs) and all(self._sizes[blob] <= MAX_FILE_BYTES for blob in blobs)

    def load(self, blobs: Sequence[str], next_blobs: Iterable[str] = ()) -> None:
        """Hold `blobs`. If that takes a git process, it also reads as many of `next_blobs` as fit."""
        if all(blob in self._contents for blob in blobs):
            return
        wanted = dict.fromkeys(blobs)
        room = _HELD_BYTES - self.size(wanted)
        for blob in next_blobs:
            room -= 0 if blob in wanted else self._sizes[blob]
            if room < 0:
                break
            wanted[blob] = None
        if self.size(self._contents.keys() | wanted.keys()) > _HELD_BYTES:
            self._contents.clear()
            self._outlines.clear()
        self._contents |= self._store.read(blob for blob in wanted if blob not in self._contents)

    def mentions(self, blobs: Iterable[str], names: Sequence[bytes]) -> bool:
        """True if one of these loaded blobs has one of the names."""
        return any(name in self._contents[blob] for blob in blobs for name in names)

    def is_text(self, blobs: Iterable[str]) -> bool:
        """False if a loaded blob is binary, such as a video whose name ends with `.ts`."""
        return not self.mentions(blobs, [b"\0"])

    def outline(self, path: str, blob: str | None) -> FileOutline:
        """Return the outline of a loaded blob."""
        if blob is None:
            return NO_CODE
        if (path, blob) not in self._outlines:
            self._outlines[path, blob] = outline_of(path, self._contents[blob])
        return self._outlines[path, blob]

    def each(self, blobs: Mapping[str, str]) -> Iterator[tuple[str, str]]:
        """Yield the paths and blobs that can be read, each while it is loaded."""
        self.look_up(blobs.values())
        readable = {path: blob for path, blob in blobs.items() if self.can_read([blob])}
        for at, (path, blob) in enumerate(readable.items()):
            self.load([blob], islice(readable.values(), at, None))
            yield path, blob
