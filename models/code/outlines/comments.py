"""Taking out comments, and making strings safe to scan.

Each pattern finds a language's comments and string literals. Every alternative starts with a plain character, which
lets `re` skip quickly to the next candidate, and none can fail after a long scan, which keeps the time linear.
"""

import re

_SLASHES = r"//[^\n]*|/\*.*?(?:\*/|\Z)"
_DOUBLE_QUOTED = r'"(?>[^"\\\n]++|\\.)*+"?'
_CHARACTER = r"'(?:[^'\\\n]|\\.[^'\n]{0,8})'"
# An apostrophe that is not closed on its line is text, as in JSX.
_SINGLE_QUOTED = r"'(?<!\\')(?>[^'\\\n]++|\\.)*+'"
_CPP_RAW = r'"(?<=R")(?P<mark>\w{0,16})\(.*?(?:\)(?P=mark)"|\Z)'
_RUST_RAW = r'r(?<![^\Wb]r)(?P<mark>#{0,16})".*?(?:"(?P=mark)|\Z)'
_TEMPLATE = r"`(?>[^`\\$]++|\\.|\$\{(?>[^`{}]++|`[^`]{0,2000}+`|\{[^{}`]*+\})*+\}|\$)*+`?"
# A slash starts a regular expression where no value lies before it.
_BEFORE_VALUE = r"[(,=:\[!&|?;]"
_REGULAR_EXPRESSION = (
    rf"/(?:(?<={_BEFORE_VALUE}/)|(?<={_BEFORE_VALUE} /)|(?<=return /)|(?<==> /)|(?<=\s\s/))(?!>)"
    r"(?>[^/\\\[\n]|\\.|\[(?>[^\]\\\n]|\\.){0,200}+\]){1,500}+/"
)


def _long_string(quote: str) -> str:
    return rf"{quote * 3}(?>[^{quote}\\]++|\\.|{quote}(?!{quote * 2}))*+(?:{quote * 3})?"


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.DOTALL)


C_TEXT = _any_of(_SLASHES, _CPP_RAW, _DOUBLE_QUOTED, _CHARACTER)
GO_TEXT = _any_of(_SLASHES, r"`[^`]*`?", _DOUBLE_QUOTED, _CHARACTER)
JAVA_TEXT = _any_of(_SLASHES, _long_string('"'), _DOUBLE_QUOTED, _CHARACTER)
RUST_TEXT = _any_of(_SLASHES, _RUST_RAW, r'"(?>[^"\\]++|\\.)*+"?', _CHARACTER)
JAVASCRIPT_TEXT = _any_of(_SLASHES, _TEMPLATE, _DOUBLE_QUOTED, _SINGLE_QUOTED, _REGULAR_EXPRESSION)
PYTHON_TEXT = _any_of(r"#[^\n]*", _long_string('"'), _long_string("'"), _DOUBLE_QUOTED, _SINGLE_QUOTED)

# Each character that gives code its structure has a stand-in of its own, so that a changed string still differs.
_STAND_INS = str.maketrans("{}()[];=#\n \t", "".join(map(chr, range(0x10, 0x1C))))


def without_comments(text: str, pattern: re.Pattern[str]) -> str:
    """Return `text` without its comments, and with no bracket, space or line break inside a string."""
    return pattern.sub(_replacement, text)


def _replacement(found: re.Match[str]) -> str:
    text = found[0]
    return " " if text.startswith(("//", "/*", "#")) else text.translate(_STAND_INS)
