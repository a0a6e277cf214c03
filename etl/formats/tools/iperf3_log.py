"""The tests in what iperf3 wrote: one document, several, the events of `--json-stream`, and text around them."""

import re
from collections.abc import Iterator
from typing import Any

from benchlake.etl.formats.fields import Document
from benchlake.etl.formats.json_logs import BrokenDocument, split_documents
from benchlake.models.errors import UnreadableFileError

_SIGN_OF_A_TEST = re.compile(r'"event":\s*+"(?:start|interval|error|end)",\s*+"data":|"intervals":\s*+\[')
_ERROR = re.compile(r"^(?:[^\n\"]{0,40} )?iperf3: ((?:parameter )?(?:error|interrupt) - .{1,1000})", re.MULTILINE)
_PARTS = ("start", "intervals", "end")
_EVENTS = ("start", "interval", "error", "end")
_SUMS = ("sum", "sum_sent", "sum_received")


def may_have_tests(text: str) -> bool:
    """A quick check, which saves parsing the logs of other tools."""
    return bool(_SIGN_OF_A_TEST.search(text) or ("iperf3: " in text and _ERROR.search(text)))


def is_test(document: object) -> bool:
    """Whether this is the document that `--json` writes."""
    return isinstance(document, dict) and all(name in document for name in _PARTS)


def tests_in(text: str) -> list[Document]:
    """Each test as the document of `--json`, with any error that iperf3 printed beside it."""
    tests: list[Document] = []
    streamed: Document | None = None
    early_error = None
    for piece in split_documents(text, _with_both_directions):
        if isinstance(piece, str):
            for error in _ERROR.findall(piece):
                if error.startswith("parameter"):
                    tests.append(_new_test(error=error))  # iperf3 stops before it writes a document
                elif tests:
                    tests[-1].setdefault("error", error)
                else:
                    early_error = early_error or error
        elif isinstance(piece, BrokenDocument):
            tests += _failure_for_broken(piece, is_first=not tests, is_streamed=streamed is not None)
        elif isinstance(piece, dict) and is_test(piece):
            # `--json-stream-full-output` repeats the test that it streamed, and only then gives its title.
            if tests and _is_same_test(piece, tests[-1]):
                tests[-1] |= piece
            else:
                tests.append(piece)
        elif isinstance(piece, dict) and piece.get("event") in _EVENTS and "data" in piece:
            if streamed is None or piece["event"] == "start":
                tests.append(streamed := _new_test())
            _add_event(streamed, piece["event"], piece["data"])
            streamed = None if piece["event"] == "end" else streamed
    if early_error:
        tests = tests or [_new_test()]
        tests[0].setdefault("error", early_error)
    return tests


def _is_same_test(one: Document, other: Document) -> bool:
    return bool(one["start"]) and all(one[part] == other[part] for part in ("start", "end"))


def _new_test(**fields: str) -> Document:
    return {"start": {}, "intervals": [], "end": {}, **fields}


def _add_event(test: Document, event: str, data: Any) -> None:
    if event == "interval":
        test["intervals"].append(data)
    else:
        test[event] = data


def _failure_for_broken(piece: BrokenDocument, *, is_first: bool, is_streamed: bool) -> Iterator[Document]:
    """A failed test for a broken document, unless it is an event of a test that will show as unfinished anyway."""
    if is_streamed or not re.search(r'"(?:start|event)":', piece.text):
        return
    if is_first:
        raise UnreadableFileError(piece.cause)
    yield _new_test(error=f"Its output is {piece.cause}")


def _with_both_directions(pairs: list[tuple[str, Any]]) -> Document:
    """A JSON object from its pairs, with a repeated sum under the name that later versions give it.

    Before 3.11, `--bidir` wrote each sum twice under one key, the forward direction first.
    """
    fields = dict(pairs)
    if len(fields) == len(pairs):
        return fields
    fields = {}
    for name, value in pairs:
        if name in _SUMS and name in fields:
            fields[f"{name}_bidir_reverse"] = value
        else:
            fields.setdefault(name, value)  # the first of several errors is the cause
    return fields
