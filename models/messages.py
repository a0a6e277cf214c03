"""Failure messages with what varies taken out, so that one fault reads the same in every test that it hit."""

import re

LONGEST_READ = 2000
LONGEST_PATTERN = 300
NO_MESSAGE = "(no message)"
_HEX = "[0-9a-f]"
# In order. Digits inside a name, as in ip4 and ip6, tell faults apart and stay.
_MASKS = [
    (re.compile(pattern, re.IGNORECASE), mask)
    for pattern, mask in (
        (r"\b\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?", "<time>"),
        (r"(?<![\w:])\d\d:\d\d:\d\d(?![\w:])", "<time>"),
        (rf"\b{_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}}\b", "<id>"),
        (rf"\b(?:{_HEX}{{4}}:)?{_HEX}{{2}}:{_HEX}{{2}}\.[0-7]\b", "<address>"),
        (r"(?<![\w.])\d{1,3}(?:\.\d{1,3}){3}(?:[:/]\d+)?\b", "<address>"),
        (rf"(?<![\w:])(?=[a-f:]{{0,39}}\d)(?:{_HEX}{{0,4}}:){{2,7}}{_HEX}{{1,4}}(?!\w)", "<address>"),
        (rf"\b(?:{_HEX}{{2}}:){{5}}{_HEX}{{2}}\b|\b0x{_HEX}+\b", "<address>"),
        (r"(?<=/tmp/)[\w.-]+", "<id>"),
        (rf"\b(?=[a-f]*\d)(?=\d*[a-f])(?!\d+e\d\d?\b){_HEX}{{7,}}\b", "<id>"),
        (r"(?:(?<![\w>])-)?(?<![^\W_])\d+(?:[.,]\d+)*(?:e[+-]?\d+)?", "<n>"),
        (r"<n>(?:, <n>)+", "<n>"),
    )
]


def mask_message(message: str | None) -> str:
    """One line, such as `No answer from <address> after <n>s`."""
    text = " ".join((message or "")[:LONGEST_READ].split())
    for pattern, mask in _MASKS:
        text = pattern.sub(mask, text)
    return text[:LONGEST_PATTERN] or NO_MESSAGE
