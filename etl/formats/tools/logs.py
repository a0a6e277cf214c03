"""What a tool printed, as it reaches a file from a terminal or a CI job."""

import re

from benchlake.etl.formats import expansion
from benchlake.etl.formats.decoding import log_text
from benchlake.etl.formats.delimited import MAX_ROWS
from benchlake.models.errors import UnreadableFileError

NUMBER = r"[0-9][0-9,]*+(?:\.[0-9]++)?(?:[eE][-+]?[0-9]++)?"
"""A figure that `read_number` reads, such as `18,794.12`."""
BROKE_OFF = "The output breaks off"
"""The message of a test that was running when its log ended."""

_TERMINAL_CODE = re.compile(r"\x1b(?:\[[0-9;?]*+[A-Za-z]|\(B)|\x0f")
# GitHub Actions begins each line of a job's log with one.
_TIME_STAMP = re.compile(r"^\ufeff?[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9:]{8}\.[0-9]++Z ?", re.MULTILINE)
# Memory, for the limit on what a file expands to.
_COPIES_OF_LOG = 4
_BYTES_PER_LINE = 128
_LONGEST_MESSAGE = 500


def plain_text(content: bytes) -> str:
    """The log without colours, cursor movements and the time stamps of a CI service."""
    text = log_text(content)
    if "\x1b" in text:
        text = _TERMINAL_CODE.sub("", text)
    return _TIME_STAMP.sub("", text) if _TIME_STAMP.match(text) else text


def log_has(content: bytes, words: tuple[str, ...], sign: re.Pattern[str]) -> bool:
    """Whether the log has the sign of a tool. Each match contains one of the `words`, which are quicker to look for."""
    text = log_text(content)
    return any(word in text for word in words) and sign.search(plain_text(content)) is not None


def count_log(text: str) -> None:
    """Refuse a log that would take too much memory once it is split into lines."""
    lines = text.count("\n")
    if lines > MAX_ROWS:
        raise UnreadableFileError(f"more than the limit of {MAX_ROWS:,} lines; split the file")
    expansion.count(_COPIES_OF_LOG * len(text) + _BYTES_PER_LINE * lines)


def log_lines(content: bytes) -> list[str]:
    """The lines of `plain_text`. The last is empty unless the log ends within a line."""
    text = plain_text(content)
    count_log(text)
    return text.split("\n")


def text_source(text: str) -> str:
    """The lines to store with one result. They count towards the limit on what the file expands to."""
    expansion.count_source(text.encode())
    return text


def read_number(text: str) -> float:
    """The value of a match of NUMBER."""
    return float(text.replace(",", ""))


def one_line(message: str) -> str:
    """The start of a failure's message, on one line."""
    return " ".join(message[:_LONGEST_MESSAGE].split())
