"""What a run was made from. It is kept in the footer of the run's results file."""

import base64
import zlib
from datetime import datetime, timedelta

import msgspec

from benchlake.etl.lake.schemas import FORMAT_VERSION
from benchlake.models.errors import NewerLakeError

FORMAT_KEY = "benchlake.format"
_MANIFEST_KEY = "benchlake.manifest"


class PlaceInFile(msgspec.Struct, array_like=True, frozen=True):
    """Where a run stood in its file. It orders runs whose times are equal."""

    written: int
    """When the file was written, in microseconds."""
    row: int
    """How many of the file's runs came before it."""
    rank: int
    """How many of those have the same time."""


class SourceFile(msgspec.Struct, omit_defaults=True):
    """One file that a run was made from, or that it rejected."""

    etag: str
    """The revision that was loaded. Any other value makes the next ingest load the file again."""
    modified: int
    """When it was written, in microseconds."""
    rejected: str | None = None
    """The cause, if the file could not be read."""
    span: tuple[datetime, float | None] | None = None
    """The start and duration, if the file describes the whole run."""
    location: str | None = None
    """A digest of the machine and the path that it was read from."""
    listed: PlaceInFile | None = None
    """The run's place in the file, if that is outside the key layout."""
    is_export: bool = False
    """Whether benchlake itself exported the file."""
    content: str | None = None
    """A digest of a rejected file's bytes."""
    opening: tuple[int, ...] = ()
    """A checksum of each of a rejected file's first words."""
    testbed: str | None = None
    """With `branch`, what options or CI said of a rejected file."""
    branch: str | None = None
    profiles: dict[str, tuple[str, ...]] = {}
    """In the key layout, the paths of the profiles that its results name, by slot. They may arrive after it."""


class Manifest(msgspec.Struct, omit_defaults=True):
    """The files of a run by their keys, and whether the run is withdrawn."""

    sources: dict[str, SourceFile] = {}
    withdrawn: str | None = None
    """The reason, if the run is withdrawn."""
    emptied: str | None = None
    """Why the run has no results, if a correction took them out or its only file was rejected and then loaded."""

    def span(self) -> tuple[datetime | None, float | None]:
        """The run's start and duration. A per-patch build has a span for each of its trees."""
        spans = [source.span for source in self.sources.values() if source.span]
        start = min((start for start, _ in spans), default=None)
        if start is None:
            return None, None
        ends = [(began - start) / timedelta(seconds=1) + took for began, took in spans if took is not None]
        return start, max(ends, default=None)

    def first_listed(self) -> tuple[str, PlaceInFile]:
        """The run's first file, and its place there. The key is empty if the run has no file."""
        files = [
            (key, source.listed or PlaceInFile(source.modified, 0, 0))
            for key, source in self.sources.items()
            if not source.rejected
        ]
        return min(files, key=lambda file: (file[1].written, file[0]), default=("", PlaceInFile(0, 0, 0)))

    def to_footer(self) -> dict[str, str]:
        """The key-value metadata of the results file: the format's version, and this as compressed JSON."""
        packed = base64.b64encode(zlib.compress(msgspec.json.encode(self, order="sorted")))
        return {FORMAT_KEY: str(FORMAT_VERSION), _MANIFEST_KEY: packed.decode()}

    @staticmethod
    def from_footer(footer: dict[str, str], url: str) -> "Manifest":
        """The reverse of `to_footer`. Raises ValueError if the footer is damaged."""
        try:
            require_known_format(int(footer[FORMAT_KEY]), url)
            return msgspec.json.decode(zlib.decompress(base64.b64decode(footer[_MANIFEST_KEY])), type=Manifest)
        except (KeyError, zlib.error, msgspec.DecodeError) as error:
            raise ValueError("its footer has no list of sources") from error


def require_known_format(version: int, url: str) -> None:
    """Raise NewerLakeError if the file at `url` has a format that this version cannot read."""
    if version > FORMAT_VERSION:
        raise NewerLakeError(
            f"{url} has format {version}, from a newer benchlake; this one reads format {FORMAT_VERSION}, so upgrade it"
        )
