"""Bytes to JSON and back, within limits that bound the time and memory that one file can take."""

import io
import json
import re
from contextlib import suppress
from typing import Any

import msgspec
from isal import igzip, isal_zlib

from benchlake.etl.workers.memory_claims import TASK_ALLOWANCE_BYTES, claim_memory
from benchlake.models.errors import UnreadableFileError

MAX_FILE_BYTES = 128 * 2**20
"""pytest-benchmark writes every round, which makes several megabytes for each quick function."""
# A CSIT result without its telemetry, which is stored apart, has a few kilobytes.
MAX_SOURCE_BYTES = 16 * 2**20
# Far deeper than any tool's output, and shallow enough for code that walks a document by recursion.
MAX_NESTING = 64
MAX_VALUES = 4_000_000
"""Size alone does not bound memory: the three bytes `{},` become 72."""
MAX_DECODED_BYTES = 768 * 2**20
"""The memory that decoding may take. The limits above would allow more, together."""
# An estimate of the memory that one parsed value takes, with its place in a list or an object.
_BYTES_PER_VALUE = 160
# The bytes, the decoded text and the document's own strings.
_COPIES = 3
# With one character such as an emoji, Python keeps a whole text at four bytes a character.
_COPIES_IF_WIDE = 12
_WIDE_CHARACTER = re.compile(rb"[\xf0-\xf4]|\\u[dD][89abAB]")

# This much is inflated first. A file that has more calls `claim_memory` before the rest is inflated.
_FIRST_BYTES = TASK_ALLOWANCE_BYTES // _COPIES_IF_WIDE + 1
_GZIP_MAGIC = b"\x1f\x8b"
# Blanks, byte order marks and UTF-16's zero bytes, then `{`, or a `[` that no word follows.
_JSON_START = re.compile(rb"[\s\0\xef\xbb\xbf\xfe\xff]*+(?:\{|\[(?![\0\[]*+[A-Za-z]))")
_TOO_LARGE = f"larger than the limit of {MAX_FILE_BYTES // 2**20} MiB"
TOO_DEEP = f"nested deeper than the limit of {MAX_NESTING} levels"
_CONTAINERS = frozenset({dict, list})
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class InvalidJsonError(UnreadableFileError):
    """The content is not one JSON document. It may still be a log that has documents in it."""


def decompress(data: bytes) -> bytes:
    """The content of a plain or gzipped file. Inflating stops at the limit."""
    if len(data) > MAX_FILE_BYTES:
        raise UnreadableFileError(_TOO_LARGE)
    claim_memory(_COPIES_IF_WIDE * len(data))
    if not data.startswith(_GZIP_MAGIC):
        return data
    try:
        content = _inflate(data, _FIRST_BYTES)
        claim_memory(_COPIES_IF_WIDE * len(content))
        if len(content) == _FIRST_BYTES:
            content = _inflate(data, MAX_FILE_BYTES + 1)
    except EOFError:
        raise UnreadableFileError("truncated gzip: the file ends too early") from None
    except (OSError, isal_zlib.error) as error:  # type: ignore[misc]  # Its stub declares an instance.
        raise UnreadableFileError(f"damaged gzip: {error}") from None
    if len(content) > MAX_FILE_BYTES:
        raise UnreadableFileError(f"{_TOO_LARGE} when decompressed")
    return content


def _inflate(data: bytes, most: int) -> bytes:
    """Up to `most` bytes of the gzipped content."""
    # Nearly every file is one whole member, which this inflates in a third of the stream reader's time.
    member = isal_zlib.decompressobj(wbits=31)
    content = member.decompress(data, most)
    if len(content) < most and (member.unused_data or not member.eof):
        with igzip.open(io.BytesIO(data)) as stream:  # type: ignore[no-untyped-call]
            content = stream.read(most)
    return content


def opens_as_json(content: bytes) -> bool:
    """Whether an object or a list begins, in any of JSON's encodings. A title such as `[draft]` does not."""
    return _JSON_START.match(content) is not None


def decode_json(content: bytes) -> Any:
    """The document in UTF-8, UTF-16 or UTF-32, with or without a byte order mark."""
    check_values(content)
    try:
        document = _parse(content)
    except RecursionError:
        raise UnreadableFileError(TOO_DEEP) from None
    except ValueError as error:
        raise InvalidJsonError(f"not valid JSON: {error}") from None
    check_nesting(document)
    return document


def _parse(content: bytes) -> Any:
    # msgspec is several times as fast, but takes only strict JSON in UTF-8: no NaN, byte order mark or lone surrogate.
    with suppress(msgspec.DecodeError, UnicodeError):
        return msgspec.json.decode(content)
    return json.loads(content)


def log_text(content: bytes) -> str:
    """What a program printed, in any of JSON's encodings, with `\\n` for every line ending. Bad bytes are replaced."""
    _check_decoded_size(content, values=0)
    return content.decode(json.detect_encoding(content), "replace").replace("\r\n", "\n").replace("\r", "\n")


def check_values(content: bytes | str) -> None:
    """Refuse JSON that would take too much memory once parsed."""
    if len(content) > min(MAX_VALUES, TASK_ALLOWANCE_BYTES // _BYTES_PER_VALUE):
        # Each value follows one of these marks, so their count is an upper bound that needs no parsing.
        marks = map(content.count, ",[{") if isinstance(content, str) else map(content.count, b",[{")
        if (values := sum(marks)) > MAX_VALUES:
            raise UnreadableFileError(f"more than the limit of {MAX_VALUES:,} values")
        claim_memory(_BYTES_PER_VALUE * values)
        if isinstance(content, bytes):
            _check_decoded_size(content, values)


def _check_decoded_size(content: bytes, values: int) -> None:
    """Refuse content whose text and `values` parsed values together would pass MAX_DECODED_BYTES."""
    available = MAX_DECODED_BYTES - _BYTES_PER_VALUE * values
    is_too_large_if_wide = _COPIES_IF_WIDE * len(content) > available
    if _COPIES * len(content) > available or (is_too_large_if_wide and _WIDE_CHARACTER.search(content)):
        raise UnreadableFileError(f"it decodes to more than the limit of {MAX_DECODED_BYTES >> 20} MiB; split the file")


def check_nesting(document: Any) -> None:
    """Refuse a document that is nested deeper than MAX_NESTING."""
    level = [document] if type(document) in _CONTAINERS else []
    for _ in range(MAX_NESTING):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) in _CONTAINERS
        ]
        if not level:
            return
    raise UnreadableFileError(TOO_DEEP)


def encode_source(document: Any) -> str:
    """The document as compact ASCII JSON, to store as a result's source."""
    source = _encode(document)
    if len(source) > MAX_SOURCE_BYTES:
        raise UnreadableFileError(f"larger than the limit of {MAX_SOURCE_BYTES // 2**20} MiB when written as ASCII")
    return source
