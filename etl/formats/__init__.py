"""Result files in, records out. A file's content decides its format, whatever its name says."""

from collections.abc import Callable
from typing import Any, NamedTuple

from etl.formats import csit, go_bench, google_benchmark, hyperfine, iperf3, jmh, plain, plain_csv, pytest_benchmark
from etl.formats.decoding import MAX_FILE_BYTES, decode_json, decompress, opens_as_json
from models.errors import UnknownFormatError
from models.records import Origin, Record

__all__ = ["FORMATS", "MAX_FILE_BYTES", "TEXT_FORMATS", "Format", "read_records"]


class Format(NamedTuple):
    """One kind of file. Its functions take the JSON document, or the bytes of a text format."""

    name: str
    recognises: Callable[[Any], bool]
    read: Callable[[Any, Origin], list[Record]]


FORMATS = [
    Format("plain", plain.recognises, plain.read),
    Format("CSIT", csit.recognises, csit.read),
    Format("pytest-benchmark", pytest_benchmark.recognises, pytest_benchmark.read),
    Format("Google Benchmark", google_benchmark.recognises, google_benchmark.read),
    Format("JMH", jmh.recognises, jmh.read),
    Format("hyperfine", hyperfine.recognises, hyperfine.read),
    Format("iperf3", iperf3.recognises, iperf3.read),
]
TEXT_FORMATS = [
    Format("CSV with the columns test and value", plain_csv.recognises, plain_csv.read),
    Format("Go benchmarks", go_bench.recognises, go_bench.read),
]


def read_records(data: bytes, origin: Origin) -> list[Record]:
    """The records in a file. Whatever the bytes are, the only error is UnreadableFileError."""
    content = decompress(data)
    if not content:
        return []
    is_json = opens_as_json(content)
    document, formats = (decode_json(content), FORMATS) if is_json else (content, TEXT_FORMATS)
    for candidate in formats:
        if candidate.recognises(document):
            return candidate.read(document, origin)
    kind = "JSON" if is_json else "not valid JSON results, and text"
    raise UnknownFormatError(f"{kind} in none of the known formats ({', '.join(known.name for known in formats)})")
