"""Run fragments: what one standalone file holds for one run."""

import gc
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Literal, NamedTuple

import msgspec

from benchlake.etl.ingest.builds.loading import DEFAULT_TESTBED
from benchlake.etl.ingest.profiles.files import ResultFile
from benchlake.etl.lake.layout import RunId
from benchlake.etl.lake.manifest import PlaceInFile
from benchlake.etl.lake.result_ids import Place
from benchlake.models.records import Result
from benchlake.models.times import from_microseconds

LABELS = ("branch", "release", "dut_version", "commit", "commit_time")
"""What options and CI may say of the code that a result measured."""

_unpack = msgspec.msgpack.Decoder(list[Result]).decode


class FragmentFile(NamedTuple):
    """The file that a fragment comes from."""

    url: str
    name: str
    """Its path below the source that was named."""
    modified: int
    """When it was written, in microseconds."""
    content: str
    """A digest of its bytes."""
    location: str | None = None
    """A digest of its machine and path. None if a program passed its content without a file."""
    opening: tuple[int, ...] = ()
    """Checksums of its first words, which tell what tool wrote it."""
    names_its_run: bool = False
    """Whether its path names the job and the build, so that a new file at that path is a new version of it."""
    is_named: bool = True
    """Whether the user named the file, and not just a folder that it is in."""
    testbed: str | None = None
    """As given with the file."""
    is_export: bool = False
    """Whether benchlake itself exported it."""
    stored_at: ResultFile | None = None
    """Where the paths of its results' profiles start from. None if a program passed its content."""

    @property
    def only_fills_gaps(self) -> bool:
        """True for an export that was found in a folder.

        That is a copy of results, perhaps old, so it only adds runs.
        """
        return self.is_export and not self.is_named

    def is_dated(self, start_time: datetime) -> bool:
        """Whether a result of this file has a time of its own. One without gets the time when the file was written."""
        return start_time != from_microseconds(self.modified)


class RunFragment(NamedTuple):
    """The results that one file has for one run. Without results, it carries a rejection or a retraction."""

    run: RunId
    file: FragmentFile
    revision: str
    """A digest of the content. A checkout or a copy changes a file's ETag, but not this."""
    packed: bytes = b""
    """The results as MessagePack, which passes between processes far sooner than they would."""
    rejected: str | None = None
    """The cause, if the file could not be read."""
    branch: str | None = None
    listed: PlaceInFile | None = None
    named_by: Literal["options", "file", "content"] = "options"
    """What gave the run its name. With `content`, the file has neither a build nor a time."""
    supplied: frozenset[str] = frozenset()
    """The fields of its results that options or CI filled in."""
    tests: str = ""
    """For a run that is named by its content, a digest of its tests."""
    has_siblings: bool = False
    """Whether other such files of this ingest have the same tests, as in a folder of earlier runs."""
    corrects: frozenset[str] = frozenset()
    """The ids of stored results that its own may replace."""
    retracts: frozenset[str] = frozenset()
    """The ids of stored results that the file now has in another run, or under another name."""
    first_build: str | None = None
    """If the file is an archive, the name of the first run of the fragment's commit."""
    has_profiles: bool = False
    """Whether its results name profiles, or the user does."""
    is_only_for_profiles: bool = False
    """Whether its results are not to be stored, and only the stored ones are to get their profiles."""

    def results(self) -> list[Result]:
        """Unpack the results. Each call gives new objects."""
        return _unpack(self.packed) if self.packed else []


def for_profiles_only(fragments: Iterable[RunFragment]) -> list[RunFragment]:
    """Those with profiles of some fragments whose results need no storing. A profile may come after its result."""
    return [fragment._replace(is_only_for_profiles=True) for fragment in fragments if fragment.has_profiles]


def place_of(result: Result) -> Place:
    return result.testbed or DEFAULT_TESTBED, result.side, result.repeat


def most_repeated_test(results: Iterable[Result]) -> tuple[str, Place, int]:
    """The test and the place that most of these results have, and how many do. A run can keep only one of them."""
    (test_id, place), count = Counter((each.test_id, place_of(each)) for each in results).most_common(1)[0]
    return test_id, place, count


@contextmanager
def without_collector() -> Iterator[None]:
    """Pause the garbage collector.

    A history is very many small objects without cycles, which the collector would search again and again.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
