"""What a heading opens in Go, Java, Rust and JavaScript."""

import re

from benchlake.models.code.outlines.braces import Opening, Opens, flattened, without_generics

_GO_FUNCTION = re.compile(
    r"^(?:func\s*(?:\((?:\s*\w+\s+)?[\s*]*(?P<type>\w+)[^()]*\)\s*)?(?P<name>\w+)\s*[(\[]"
    r"|var\s+(?P<variable>\w+)\s*=\s*func\b)",
    re.MULTILINE,
)
_GO_DECLARATION = re.compile(r"^(?:func|var|type|const)\b", re.MULTILINE)
_GO_TYPE = re.compile(r"\b(?:struct|interface)\s*$")

_JAVA_TYPE = re.compile(r"(?<![.\w])(?:class|interface|enum|record|struct|namespace)\s+(?P<name>[\w.]+)")
_JAVA_METHOD = re.compile(r"(?<![@\w.])(?P<name>\w++)\s*+«")

_RUST_FUNCTION = re.compile(r"\b(?:fn|macro_rules!)\s+(?:r#)?(?P<name>\w+)")
_RUST_SCOPE = re.compile(r"\b(?:mod|trait)\s+(?P<name>\w+)")
_RUST_IMPL = re.compile(r"\bimpl\b(?:.*\bfor\b)?(?:[\s&]|'\w+|mut\b|dyn\b|\w+::)*+(?P<name>\w+)", re.DOTALL)

_NAME = r"(?<![\w$.#])(?P<name>[\w$.#]++)"
_PARAMETERS = r"\s*+« *+»\s*+(?::[^«=]*+)?"
_ASSIGNED = rf"{_NAME}[\"']?\s*+(?::[^=«\n,]*+)?[=:]\s*+(?:async\b\s*+)?"
_SCRIPT_FUNCTIONS = (
    re.compile(rf"\bfunction\b[\s*]*+{_NAME}{_PARAMETERS}$"),
    re.compile(rf"{_ASSIGNED}function\b[\s*]*+{_PARAMETERS}$"),
    re.compile(rf"{_ASSIGNED}(?:{_PARAMETERS}|[\w$]++\s*+)=>\s*+$"),
    re.compile(rf"{_NAME}\??{_PARAMETERS}$"),
)
_SCRIPT_KEYWORDS = frozenset({"if", "for", "while", "switch", "catch", "with", "function", "await", "async", "return"})
_SCRIPT_SCOPE = re.compile(r"\b(?:class|namespace)\s+(?!extends\b)(?P<name>[\w$]+)[\w\s$.,«»]*$")
_SCRIPT_TYPE_FOLLOWS = re.compile(r"»\s*:(?:[^«=]*[<|&,])?\s*$")
_SCRIPT_PARAMETER_FOLLOWS = re.compile(r"\((?:[^()]*[,:=<|&])?\s*$")


def go_heading(heading: str) -> Opening:
    start = max((found.start() for found in _GO_DECLARATION.finditer(heading)), default=0)
    found = _GO_FUNCTION.match(heading, start)
    if not found:
        return Opening(Opens.DATA)
    if _GO_TYPE.search(heading):
        return Opening(Opens.PART)
    return Opening(Opens.FUNCTION, ".".join(filter(None, found.groups())), start)


def java_heading(heading: str) -> Opening:
    """Also reads C#."""
    flat = without_generics(flattened(heading))
    if "(" in flat and "=" not in flat:
        return Opening(Opens.PART)  # an annotation's array
    if found := _JAVA_TYPE.search(flat):
        return Opening(Opens.SCOPE, found["name"])
    found = _JAVA_METHOD.search(flat)
    # A field's anonymous class, or a constant of an enum, may have methods.
    if not found or "=" in flat or found["name"].isupper():
        return Opening(Opens.SCOPE)
    return Opening(Opens.FUNCTION, found["name"], found.start())


def rust_heading(heading: str) -> Opening:
    if found := _RUST_FUNCTION.search(heading):
        return Opening(Opens.OUTER_FUNCTION, found["name"], found.start())
    found = _RUST_SCOPE.search(heading) or _RUST_IMPL.search(without_generics(heading).partition("where")[0])
    return Opening(Opens.SCOPE, found["name"] if found else "")


def javascript_heading(heading: str) -> Opening:
    """Also reads TypeScript. A function without a name belongs to the function around it."""
    flat = flattened(heading)
    if _SCRIPT_TYPE_FOLLOWS.search(flat):
        return Opening(Opens.PART)
    flat = without_generics(flat)
    if found := _SCRIPT_SCOPE.search(flat):
        return Opening(Opens.SCOPE, found["name"])
    for pattern in _SCRIPT_FUNCTIONS:
        if (found := pattern.search(flat)) and found["name"] not in _SCRIPT_KEYWORDS:
            name = re.sub(r"^(?:this|module\.exports|exports)\.|prototype\.|#", "", found["name"])
            return Opening(Opens.OUTER_FUNCTION, name, found.start())
    if _SCRIPT_PARAMETER_FOLLOWS.search(flat):
        return Opening(Opens.LITERAL)
    return Opening(Opens.SCOPE)
