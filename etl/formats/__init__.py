"""Result files in, records out. A file's content decides its format, whatever its name says."""

from collections.abc import Callable
from typing import Any, NamedTuple

from etl.formats import csit
from etl.formats.decoding import MAX_FILE_BYTES, decode_json, decompress
from models.errors import UnreadableFileError
from models.records import Origin, Record

__all__ = ["FORMATS", "MAX_FILE_BYTES", "Format", "read_records"]


class Format(NamedTuple):
    """One kind of JSON document."""

    name: str
    recognises: Callable[[Any], bool]
    read: Callable[[Any, Origin], list[Record]]


FORMATS = [
    Format("CSIT", csit.recognises, csit.read),
]


def read_records(data: bytes, origin: Origin) -> list[Record]:
    """The records in a file. Whatever the bytes are, the only error is UnreadableFileError."""
    content = decompress(data)
    if not content:
        return []
    document = decode_json(content)
    for candidate in FORMATS:
        if candidate.recognises(document):
            return candidate.read(document, origin)
    raise UnreadableFileError(f"JSON in none of the known formats ({', '.join(known.name for known in FORMATS)})")
