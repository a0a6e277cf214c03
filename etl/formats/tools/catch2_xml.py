"""Catch2's `--reporter xml`, of versions 2 and 3."""

import math
import re
from collections.abc import Iterator
from itertools import pairwise
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser

from benchlake.etl.formats import expansion
from benchlake.etl.formats.decoding import MAX_NESTING, TOO_DEEP, log_text
from benchlake.etl.formats.tools.catch2_cases import CatchBenchmark, CatchCase, broken_off, results_of
from benchlake.etl.formats.tools.logs import BROKE_OFF, count_log, one_line, plain_text
from benchlake.models.errors import UnreadableFileError
from benchlake.models.records import Origin, Record

_ROOT = re.compile(r"(?<![^\s>])<(?:Catch2TestRun|Catch)[\s>]")
_PROBLEMS = ("FatalErrorCondition", "Exception", "Failure")
# The memory that an element or an attribute takes once it is parsed.
_BYTES_PER_NODE = 200


def recognises(content: bytes) -> bool:
    text = log_text(content)
    return "<BenchmarkResults" in text and _ROOT.search(text) is not None


def read(content: bytes, origin: Origin) -> list[Record]:
    """The benchmarks of each program's document. Other output may stand around the documents."""
    text = plain_text(content)
    count_log(text)
    expansion.count(_BYTES_PER_NODE * (text.count("<") + text.count("=")))
    # Parsing starts at the root element, so no entity can be defined, and none is ever expanded or fetched.
    starts = [root.start() for root in _ROOT.finditer(text)]
    cases = []
    for start, end in pairwise([*starts, len(text)]):
        try:
            cases += _read_document(text[start:end])
        except ParseError as error:
            line = text.count("\n", 0, start) + error.position[0]
            cause = str(error).rpartition(": line")[0]
            raise UnreadableFileError(f"truncated or damaged XML on line {line}: {cause}") from None
    return results_of(cases, origin)


def _read_document(text: str) -> list[CatchCase]:
    """The test cases of a text that begins with the root element."""
    document, end_tag, _ = text.partition("</Catch2TestRun>" if text.startswith("<Catch2") else "</Catch>")
    builder = TreeBuilder()
    parser = XMLParser(target=builder)
    parser.feed(document + end_tag)
    # A program that dies leaves its elements open, but stops between two tags.
    if end_tag or not document.rstrip().endswith(">") or document.count("<") < 2:
        parser.close()
    root = builder.close()
    cases = [_read_case(case) for case in [*root.findall("TestCase"), *root.findall("Group/TestCase")]]
    if not end_tag and root.find(".//FatalErrorCondition") is None:
        cases.append(broken_off(root.get("name")))
    return cases


def _read_case(element: Element) -> CatchCase:
    case = CatchCase(element.get("name", ""), list(_benchmarks_in(element, "", depth=0)))
    if element.find("OverallResult[@success='false']") is not None:
        case.failure = _problem_in(element) or "failed"
    return case


def _benchmarks_in(parent: Element, sections: str, depth: int) -> Iterator[CatchBenchmark]:
    if depth > MAX_NESTING:
        raise UnreadableFileError(TOO_DEEP)
    for child in parent:
        if child.tag == "Section":
            expansion.count(len(sections))
            yield from _benchmarks_in(child, f"{sections}{child.get('name', '')}/", depth + 1)
        elif child.tag == "BenchmarkResults":
            mean = _figure(child.find("mean"))
            failure = (_problem_in(child) or BROKE_OFF) if mean is None else None
            stdev = _figure(child.find("standardDeviation"))
            yield CatchBenchmark(child.get("name", ""), sections, mean, stdev, failure)


def _figure(element: Element | None) -> float | None:
    """The element's value: None if there is no element, and NaN if it is not a number."""
    if element is None:
        return None
    try:
        return float(element.get("value", ""))
    except ValueError:
        return math.nan


def _problem_in(parent: Element) -> str | None:
    """The first thing that went wrong within the element."""
    for element in parent.iter():
        if element.tag == "failed":
            return one_line(element.get("message", "")) or "failed"
        if element.tag in _PROBLEMS:
            return one_line(element.text or "")
        if element.tag == "Expression" and element.get("success") == "false":
            return one_line(f"{element.get('type', '')}( {element.findtext('Original', '')} )")
    return None
