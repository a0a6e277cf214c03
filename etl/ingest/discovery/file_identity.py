"""Telling a run's files apart. Different tools and machines often write files of one name, such as `out.json`."""

import re
import socket
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from hashlib import blake2b
from itertools import count, islice

from benchlake.etl.formats.decoding import decompress
from benchlake.etl.lake.manifest import SourceFile
from benchlake.models.errors import UnreadableFileError

_NUMBERED = re.compile(r" \([0-9]+\)$")
_WORD = re.compile(rb"[A-Za-z_]{3,}")
# A tool opens its file with the same keys or headings each time, and two tools share few of them. So this many distinct
# words, from this many bytes, tell which tool wrote a file.
OPENING_WORDS = 12
OPENING_BYTES = 4096
# A repaired file has most of the opening words of the broken one, but the repair may have changed some.
MIN_SHARED_OPENING = 2 / 3


def digest(*parts: bytes) -> str:
    """A digest of the parts, joined, as 24 hexadecimal digits."""
    return blake2b(b"".join(parts), digest_size=12).hexdigest()


def location_of(url: str) -> str:
    """A digest of a file's URL, and for a path also of this machine's name: elsewhere it is another file."""
    machine = "" if url.startswith("s3://") else socket.gethostname()
    return digest(f"{machine}\0{url}".encode())[:16]


def file_name_of(key: str) -> str:
    """The name of the file behind a key of a run's sources: `out.json` for `out.json (2)`."""
    return _NUMBERED.sub("", key)


def keys_named(sources: Mapping[str, SourceFile], name: str) -> list[str]:
    """The keys of all of a run's files that have this name."""
    return [key for key in sources if key == name or file_name_of(key) == name]


def free_key(sources: Mapping[str, SourceFile], name: str) -> str:
    """A key that the run does not use yet: `out.json`, or else `out.json (2)` and so on."""
    return next(key for key in _candidates(name) if key not in sources)


def _candidates(name: str) -> Iterator[str]:
    yield name
    for number in count(2):
        yield f"{name} ({number})"


def opening_checksums(data: bytes) -> tuple[int, ...]:
    """Checksums of a file's first distinct words. The words themselves may be secrets, so they are not kept."""
    with suppress(UnreadableFileError):
        data = decompress(data)
    words = dict.fromkeys(_WORD.findall(data[:OPENING_BYTES].replace(b"\0", b"")))
    return tuple(zlib.crc32(word) & 0xFFFF for word in islice(words, OPENING_WORDS))


def is_repair(rejected: tuple[int, ...], opening: tuple[int, ...]) -> bool:
    """True if a file that opens with `opening` comes from the same tool as the one that was rejected."""
    return bool(rejected) and len(set(rejected) & set(opening)) >= MIN_SHARED_OPENING * len(rejected)
