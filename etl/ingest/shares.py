"""What one file outside the key layout holds for one run."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import msgspec

from etl.ingest.load import DEFAULT_TESTBED
from etl.lake.layout import RunId
from etl.lake.manifest import Listed
from etl.lake.result_ids import Place
from models.records import Result

_unpack = msgspec.msgpack.Decoder(list[Result]).decode


class ShareFile(NamedTuple):
    url: str
    name: str
    """Its path below the source that was named."""
    modified: int
    content: str
    """A digest of its bytes."""
    location: str | None = None
    """None if a program made it."""
    opening: tuple[int, ...] = ()
    names_its_run: bool = False
    """Whether its path names the job and the build, so that a new file at that path is a new version of it."""


class Share(NamedTuple):
    run: RunId
    file: ShareFile
    revision: str
    """A digest of the content. A checkout or a copy changes a file's ETag, but not this."""
    packed: bytes = b""
    """The results as MessagePack, which passes between processes far sooner than they would."""
    rejected: str | None = None
    branch: str | None = None
    listed: Listed | None = None
    is_named_by_content: bool = False
    """Whether nothing but the content tells its run from others."""
    corrects: frozenset[str] = frozenset()
    """The ids of stored results that its own may replace."""
    retracts: frozenset[str] = frozenset()
    """The ids of stored results that the file now has in another run, or under another name."""

    def results(self) -> list[Result]:
        return _unpack(self.packed) if self.packed else []


def place_of(result: Result) -> Place:
    return result.testbed or DEFAULT_TESTBED, result.side, result.repeat


@contextmanager
def without_collector() -> Iterator[None]:
    """A history is very many small objects without cycles, which the collector would search again and again."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
