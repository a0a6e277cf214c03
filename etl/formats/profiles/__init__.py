"""Profiles in, one model out. A file's content decides its format, whatever its name says."""

import zlib
from pathlib import Path

from benchlake.etl.formats.decoding import decompress, log_text
from benchlake.etl.formats.profiles import folded
from benchlake.etl.formats.profiles.errors import EmptyProfileError
from benchlake.etl.formats.profiles.known_formats import FORMATS, REFUSED, Head, ProfileFormat
from benchlake.etl.formats.profiles.limits import MAX_PROFILE_BYTES
from benchlake.models.errors import UnknownFormatError, UnreadableFileError
from benchlake.models.profiles.profile import Profile

__all__ = ["HEAD_BYTES", "MAX_PROFILE_BYTES", "EmptyProfileError", "is_profile", "read_profile", "read_profile_file"]

HEAD_BYTES = 64_000
"""So much of a file's start decides whether it is a profile."""

_GZIP_WINDOW = 31


def read_profile(data: bytes) -> Profile:
    """The profile in a plain or gzipped file. Whatever the bytes are, the only error is UnreadableFileError."""
    try:
        content = decompress(data)
    except UnreadableFileError as error:
        raise UnreadableFileError(f"{error}; copy it again, or record for less time") from None
    head = _head_of(content)
    if known := _format_of(head):
        return known.read(content)
    for start, refusal in REFUSED:
        if start.match(content):
            raise UnreadableFileError(refusal)
    if folded.resembles(head.text):
        return folded.read(content)
    if not content.strip():
        raise UnknownFormatError("the profile is empty; check that the profiler ran, and for long enough")
    names = ", ".join(each.name for each in FORMATS)
    raise UnknownFormatError(f"not a profile in a known format; record one of: {names}")


def read_profile_file(path: Path) -> Profile:
    """The profile in a file. An error names the file."""
    try:
        with path.open("rb") as file:
            return read_profile(file.read(MAX_PROFILE_BYTES + 1))
    except OSError as error:
        raise UnreadableFileError(f"{path}: {error.strerror}; give the path of a profile") from None
    except UnreadableFileError as error:
        raise type(error)(f"{path}: {error}") from None


def is_profile(data: bytes) -> bool:
    """Whether a file is a profile in a format that is read. Its first HEAD_BYTES are enough."""
    try:
        start = zlib.decompressobj(_GZIP_WINDOW).decompress(data[:HEAD_BYTES], HEAD_BYTES)
    except zlib.error:
        start = data
    return _format_of(_head_of(start)) is not None


def _head_of(content: bytes) -> Head:
    data = content[:HEAD_BYTES]
    return Head(data, log_text(data) + ("\n" if len(data) < HEAD_BYTES else ""))


def _format_of(head: Head) -> ProfileFormat | None:
    return next((each for each in FORMATS if each.recognises(head)), None)
