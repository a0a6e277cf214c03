"""The lines that Benchmark.js prints for `String(event.target)`."""

import re

from benchlake.etl.formats.building import measure, new_result
from benchlake.etl.formats.shapes import read_time
from benchlake.etl.formats.tools.logs import NUMBER, log_has, log_lines, read_number, text_source
from benchlake.etl.formats.tools.namesakes import distinct_ids
from benchlake.models.errors import UnreadableFileError
from benchlake.models.records import Origin, Record

# The plus-minus sign comes in many encodings, so any few characters may stand for it.
_FIGURES = re.compile(rf" x ({NUMBER}) ops/sec \S{{1,20}}% \([0-9]++ runs? sampled\) *+$", re.MULTILINE)
_CUT_FIGURES = re.compile(r" x [0-9][0-9,.]*+(?: o.{0,40})?$")


def recognises(content: bytes) -> bool:
    return log_has(content, (" sampled)",), _FIGURES)


def read(content: bytes, origin: Origin) -> list[Record]:
    time = read_time(None, origin.time)
    lines = log_lines(content)
    if _CUT_FIGURES.search(lines[-1]) and not _FIGURES.search(lines[-1]):
        raise UnreadableFileError(f"truncated: it ends within the result on line {len(lines)}")
    found = [figures for line in lines if (figures := _FIGURES.search(line))]
    ids = distinct_ids([figures.string[: figures.start()].strip() for figures in found])
    results: list[Record] = []
    for test_id, figures in zip(ids, found, strict=True):
        result = new_result(test_id, time, text_source(test_id + figures[0]))
        measure(result, "throughput", "ops/s", "higher", read_number(figures[1]))
        results.append(result)
    return results
