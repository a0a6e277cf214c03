"""Result files in, records out. A file's content decides its format, whatever its name says."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from benchlake.etl.formats import (
    csit,
    expansion,
    go_bench,
    google_benchmark,
    hyperfine,
    iperf3,
    jmh,
    plain,
    plain_csv,
    pytest_benchmark,
)
from benchlake.etl.formats.cleaning import clean_results
from benchlake.etl.formats.decoding import (
    MAX_FILE_BYTES,
    InvalidJsonError,
    decode_json,
    decompress,
    log_text,
    opens_as_json,
)
from benchlake.etl.formats.json_logs import Broken, pieces
from benchlake.etl.workers.heavy import claim
from benchlake.models.errors import UnknownFormatError, UnreadableFileError
from benchlake.models.records import Origin, Record, Result

__all__ = ["FORMATS", "MAX_FILE_BYTES", "TEXT_FORMATS", "Format", "read_records"]

# As for a row of CSV that is one result.
_BYTES_PER_LINE = 2048


class Format(NamedTuple):
    """One kind of file. Its functions take the JSON document, or the bytes of a text format."""

    name: str
    recognises: Callable[[Any], bool]
    read: Callable[[Any, Origin], list[Record]]


_TOOLS = [
    Format("pytest-benchmark", pytest_benchmark.recognises, pytest_benchmark.read),
    Format("Google Benchmark", google_benchmark.recognises, google_benchmark.read),
    Format("JMH", jmh.recognises, jmh.read),
    Format("hyperfine", hyperfine.recognises, hyperfine.read),
]
"""Their documents are also found among other output."""
_SIGN_OF_A_TOOL = re.compile(r'"benchmarks":\s*+\[|"primaryMetric":|"results":\s*+\[\s*+\{\s*+"command":')
FORMATS = [Format("plain", plain.recognises, plain.read), Format("CSIT", csit.recognises, csit.read), *_TOOLS]
_LOGS = [
    Format("Go benchmarks", go_bench.recognises, go_bench.read),
    Format("iperf3", iperf3.recognises, iperf3.read),
]
"""Text that may open with JSON."""
TEXT_FORMATS = [Format("CSV with the columns test and value", plain_csv.recognises, plain_csv.read), *_LOGS]


@expansion.limited
def read_records(data: bytes, origin: Origin) -> list[Record]:
    """A file's records, with no secret in a name. Whatever the bytes are, the only error is UnreadableFileError."""
    records = _read(data, origin)
    clean_results([record for record in records if isinstance(record, Result)])
    return records


def _read(data: bytes, origin: Origin) -> list[Record]:
    content = decompress(data)
    if not content:
        return []
    if not opens_as_json(content):
        claim(_BYTES_PER_LINE * content.count(b"\n"))
        unknown = UnknownFormatError(f"not valid JSON results, and text in {_none_of(TEXT_FORMATS)}")
        return _read_text(content, origin, TEXT_FORMATS, unknown)
    try:
        records = _read_as(FORMATS, decode_json(content), origin)
    except InvalidJsonError as error:
        return _read_text(content, origin, _LOGS, error)
    if records is None:
        return _read_text(content, origin, _LOGS, UnknownFormatError(f"JSON in {_none_of(FORMATS + _LOGS)}"))
    return records


def _none_of(formats: Sequence[Format]) -> str:
    return f"none of the known formats ({', '.join(known.name for known in formats)})"


def _read_as(formats: Sequence[Format], document: Any, origin: Origin) -> list[Record] | None:
    """The records from the first format that recognises the document, or None."""
    for candidate in formats:
        if candidate.recognises(document):
            return candidate.read(document, origin)
    return None


def _read_text(content: bytes, origin: Origin, formats: Sequence[Format], otherwise: Exception) -> list[Record]:
    records = _read_as(formats, content, origin)
    if records is None:
        records = _read_tool_documents(log_text(content), origin)
    if records is None:
        raise otherwise
    return records


def _read_tool_documents(text: str, origin: Origin) -> list[Record] | None:
    """The results of every tool's document in a log, each once; None if it has no such document."""
    if not _SIGN_OF_A_TOOL.search(text):
        return None
    results: dict[tuple[str, str], Record] = {}
    for piece in pieces(text):
        document: object = piece
        if isinstance(piece, Broken) and _SIGN_OF_A_TOOL.search(piece.text):
            document = google_benchmark.finish(piece.text)
            if document is None:
                raise UnreadableFileError(piece.cause)
        for record in _read_as(_TOOLS, document, origin) or ():
            if isinstance(record, Result):
                results.setdefault((record.test_id, record.source), record)
    return list(results.values()) or None
