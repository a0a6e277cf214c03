"""The functions of JavaScript and TypeScript, under the names that V8 infers for them."""

import re

from benchlake.models.code.outlines.braces import Opening, Opens, flattened, function_spans, without_generics
from benchlake.models.code.outlines.comments import JAVASCRIPT_TEXT, without_comments
from benchlake.models.code.outlines.outline import CodeSpan, FileOutline

_NAME = r"(?<![\w$.])(?P<name>[\w$.]++)"
_PARAMETERS = r"\s*+« *+»\s*+(?::[^=]*+)?"
_ASSIGNED = rf"{_NAME}[\"']?\s*+(?::[^=«\n,]*+)?[=:]\s*+(?:async\b\s*+)?"
# `function name() {`, `name = function () {`, `name = () => {`, and a method. They match flattened headings.
_FUNCTIONS = (
    re.compile(rf"\bfunction\b[\s*]*+{_NAME}{_PARAMETERS}$"),
    re.compile(rf"{_ASSIGNED}function\b[\s*]*+{_PARAMETERS}$"),
    re.compile(rf"{_ASSIGNED}(?:{_PARAMETERS}|[\w$]++\s*+)=>\s*+$"),
    re.compile(rf"{_NAME}\??{_PARAMETERS}$"),
)
_KEYWORDS = frozenset({"if", "for", "while", "switch", "catch", "with", "function", "await", "async", "return"})
_CLASS = re.compile(r"\b(?:class|namespace)\s+(?!extends\b)(?P<name>[\w$]+)[\w\s$.,«»]*$")
_TYPE_FOLLOWS = re.compile(r"(?:»|\b(?:const|let)\s++[\w$]++)\s*+:(?:[^«=]*[<|&,])?\s*+$|\b(?:extends|is) $")
# As in `const twice = (x) => 2 * x`. It goes on over the lines that are indented further or close a bracket.
_WITHOUT_BRACES = re.compile(
    r"^(?P<indent>[ \t]*+)(?:export )?(?:const|let|var) (?P<name>[\w$]++)(?::[^=\n]*+)? ?= ?(?:async ?)?(?:<[^=\n(]*+)?"
    r"(?:\([^()]{0,1000}+\)(?::[^=\n]*+)?|[\w$]++) ?=>(?!\s*+\{).*+(?>\n(?P=indent)[ \t)\]}].*+)*+",
    re.MULTILINE,
)


def outline_javascript(text: str) -> FileOutline:
    """Split JavaScript or TypeScript into its functions."""
    code = without_comments(text, JAVASCRIPT_TEXT)
    arrows = [CodeSpan(found.start(), found.end(), found["name"]) for found in _WITHOUT_BRACES.finditer(code)]
    return FileOutline.from_spans(code, [*function_spans(code, _read_heading), *arrows])


def _read_heading(heading: str) -> Opening:
    """A function without a name belongs to the function around it."""
    flat = flattened(heading)
    if _TYPE_FOLLOWS.search(flat):
        return Opening(Opens.SCOPE, is_part=True)  # a type, unless the colon is that of `test ? make() : {`
    is_part = "(" in flat
    flat = without_generics(flat)
    if found := _CLASS.search(flat):
        return Opening(Opens.SCOPE, found["name"])
    for pattern in _FUNCTIONS:
        if (found := pattern.search(flat)) and found["name"] not in _KEYWORDS:
            name = re.sub(r"^(?:this|module\.exports|exports)\.|prototype\.", "", found["name"])
            return Opening(Opens.OUTER_FUNCTION, name, heading.rfind("\n", 0, found.start()) + 1, is_part)
    return Opening(Opens.SCOPE, is_part=is_part)
