"""Result files in, records out. A file's content decides its format, whatever its name says."""

import os
import re
from collections.abc import Sequence
from typing import Any

from benchlake.etl.formats import expansion
from benchlake.etl.formats.action_benchmark import json_in_script
from benchlake.etl.formats.cleaning import clean_results
from benchlake.etl.formats.decoding import (
    MAX_FILE_BYTES,
    InvalidJsonError,
    decode_json,
    decompress,
    log_text,
    opens_as_json,
)
from benchlake.etl.formats.json_logs import BrokenDocument, split_documents
from benchlake.etl.formats.known_formats import FORMATS, Format
from benchlake.etl.formats.near_misses import refuse_near_miss
from benchlake.etl.formats.tools import google_benchmark
from benchlake.etl.workers.memory_claims import claim_memory
from benchlake.models.errors import UnknownFormatError, UnreadableFileError
from benchlake.models.records import Origin, Record, Result
from benchlake.models.redaction.redactor import redactor_for

__all__ = ["MAX_FILE_BYTES", "ProfileAsResultsError", "read_records"]

# The memory that a line of text may come to take, as a row of CSV does that is one result.
_BYTES_PER_LINE = 2048

_JSON_FORMATS = [each for each in FORMATS if each.syntax == "json"]
_TEXT_FORMATS = [each for each in FORMATS if each.syntax != "json"]
_LOG_FORMATS = [each for each in FORMATS if each.syntax == "log"]
_EMBEDDED_FORMATS = [each for each in FORMATS if each.sign]
_SIGN_OF_A_TOOL = re.compile("|".join(dict.fromkeys(each.sign for each in FORMATS if each.sign)))


class ProfileAsResultsError(UnknownFormatError):
    """A profile was given where results were expected."""


@expansion.limited
def read_records(data: bytes, origin: Origin) -> list[Record]:
    """A file's records, with no secret in a name. Whatever the bytes are, the only error is UnreadableFileError."""
    try:
        records = _read(data, origin)
    except UnreadableFileError:
        _refuse_profile(data)
        raise
    known = origin.redactor or redactor_for(os.environ)
    clean_results([record for record in records if isinstance(record, Result)], known)
    return records


def _refuse_profile(data: bytes) -> None:
    """Raise ProfileAsResultsError if the file is a profile."""
    # Imported here, as the readers of profiles import this package.
    from benchlake.etl.formats.profiles import is_profile

    if is_profile(data):
        cure = "attach it to a file of results: benchlake ingest RESULTS --profile PROFILE"
        raise ProfileAsResultsError(f"it is a profile, which holds no results; {cure}") from None


def _read(data: bytes, origin: Origin) -> list[Record]:
    content = json_in_script(decompress(data))
    if not content:
        return []
    if not opens_as_json(content):
        claim_memory(_BYTES_PER_LINE * content.count(b"\n"))
        unknown = UnknownFormatError(f"not valid JSON results, and text in {_none_of(_TEXT_FORMATS)}")
        return _read_text(content, origin, _TEXT_FORMATS, unknown)
    try:
        records = _read_as(_JSON_FORMATS, decode_json(content), origin)
    except InvalidJsonError as error:
        return _read_text(content, origin, _LOG_FORMATS, error)
    if records is None:
        unknown = UnknownFormatError(f"JSON in {_none_of(_JSON_FORMATS + _LOG_FORMATS)}")
        return _read_text(content, origin, _LOG_FORMATS, unknown)
    return records


def _none_of(formats: Sequence[Format]) -> str:
    return f"none of the known formats ({', '.join(dict.fromkeys(known.name for known in formats))})"


def _read_as(formats: Sequence[Format], document: Any, origin: Origin) -> list[Record] | None:
    """The records from the first format that recognises the document, or None."""
    for candidate in formats:
        if candidate.recognises(document):
            return candidate.read(document, origin)
    return None


def _read_text(content: bytes, origin: Origin, formats: Sequence[Format], otherwise: Exception) -> list[Record]:
    """The records of a text in one of these formats, or of the JSON documents within it. Raises `otherwise` if none."""
    records = _read_as(formats, content, origin)
    if records is None:
        records = _read_tool_documents(log_text(content), origin)
    if records is None:
        refuse_near_miss(content)
        raise otherwise
    return records


def _read_tool_documents(text: str, origin: Origin) -> list[Record] | None:
    """The results of every tool's document in a log, each once; None if it has no such document."""
    if not _SIGN_OF_A_TOOL.search(text):
        return None
    results: dict[tuple[str, str], Record] = {}
    for piece in split_documents(text):
        document: object = piece
        if isinstance(piece, BrokenDocument) and _SIGN_OF_A_TOOL.search(piece.text):
            document = google_benchmark.close_truncated(piece.text)
            if document is None:
                raise UnreadableFileError(piece.cause)
        for record in _read_as(_EMBEDDED_FORMATS, document, origin) or ():
            if isinstance(record, Result):
                results.setdefault((record.test_id, record.source), record)
    return list(results.values()) or None
