"""Failure messages with what varies taken out, so that one fault reads the same in every test that it hit."""

import re

LONGEST_READ = 2000
"""Characters of a message that are looked at. It bounds the time that patterns take on a whole log."""
LONGEST_PATTERN = 300
"""Characters of a masked message. Messages that differ only beyond them count as one fault."""
NO_MESSAGE = "(no message)"
_HEX = "[0-9a-f]"
# In order. Digits inside a name, as in ip4 and ip6, tell faults apart and stay.
_MASKS = [
    (re.compile(pattern, re.IGNORECASE), mask)
    for pattern, mask in (
        (r"\b\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?", "<time>"),
        (r"(?<![\w:])\d\d:\d\d:\d\d(?![\w:])", "<time>"),
        (rf"\b{_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}}\b", "<id>"),
        # PCI, IPv4 and IPv6 addresses; then MAC addresses and pointers.
        (rf"\b(?:{_HEX}{{4}}:)?{_HEX}{{2}}:{_HEX}{{2}}\.[0-7]\b", "<address>"),
        (r"(?<![\w.])\d{1,3}(?:\.\d{1,3}){3}(?:[:/]\d+)?\b", "<address>"),
        (rf"(?<![\w:])(?=[a-f:]{{0,39}}\d)(?:{_HEX}{{0,4}}:){{2,7}}{_HEX}{{1,4}}(?!\w)", "<address>"),
        (rf"\b(?:{_HEX}{{2}}:){{5}}{_HEX}{{2}}\b|\b0x{_HEX}+\b", "<address>"),
        (r"(?<=/tmp/)[\w.-]+", "<id>"),
        # A hash has both digits and letters, and is not a number such as 1234567e8.
        (rf"\b(?=[a-f]*\d)(?=\d*[a-f])(?!\d+e\d\d?\b){_HEX}{{7,}}\b", "<id>"),
        (r"(?:(?<![\w>])-)?(?<![^\W_])\d+(?:[.,]\d+)*(?:e[+-]?\d+)?", "<n>"),
        (r"<n>(?:, <n>)+", "<n>"),  # a list of any length
    )
]


def mask_message(message: str | None) -> str:
    """The message on one line with its varying parts masked: `No answer from <address> after <n>s`."""
    text = " ".join((message or "")[:LONGEST_READ].split())
    for pattern, mask in _MASKS:
        text = pattern.sub(mask, text)
    return text[:LONGEST_PATTERN] or NO_MESSAGE
