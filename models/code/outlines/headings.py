"""What a heading opens in Go, Java and Rust."""

import re

from benchlake.models.code.outlines.braces import PART, Opening, Opens, flattened, paragraph_start, without_generics

_GO_FUNCTION = re.compile(
    r"^(?:func\s*(?:\((?:\s*\w+\s+)?[\s*]*(?P<type>\w+)[^()]*\)\s*)?(?P<name>\w+)\s*[(\[]"
    r"|var\s+(?P<variable>\w+)\s*=\s*func\b)",
    re.MULTILINE,
)
_GO_DECLARATION = re.compile(r"^(?:func|var|type|const)\b", re.MULTILINE)
_GO_TYPE = re.compile(r"\b(?:struct|interface)\s*$")

_JAVA_TYPE = re.compile(r"(?<![.\w])(?:class|interface|enum|record|struct|namespace)\s+(?P<name>[\w.]+)")
_JAVA_ANNOTATION_OPEN = re.compile(r"@[\w.]++\s*+\(")
_JAVA_STATEMENT = re.compile(r"[=(]|->|\b(?:new|if|for|while|switch|catch|try)\b|\bsynchronized\s*«")
_JAVA_METHOD = re.compile(r"(?<![@\w.])(?P<name>\w++)\s*+«")

_RUST_FUNCTION = re.compile(r"\b(?:fn|macro_rules!)\s+(?:r#)?(?P<name>\w+)")
_RUST_SCOPE = re.compile(r"\b(?:mod|trait)\s+(?P<name>\w+)")
_RUST_IMPL = re.compile(r"\bimpl\b(?:.*\bfor\b)?(?>[\s&]|'\w+|mut\b|dyn\b|\w+::)*+(?P<name>\w+)", re.DOTALL)


def go_heading(heading: str) -> Opening:
    start = max((found.start() for found in _GO_DECLARATION.finditer(heading)), default=0)
    found = _GO_FUNCTION.match(heading, start)
    if not found:
        return Opening(Opens.DATA)
    if _GO_TYPE.search(heading):
        return PART
    return Opening(Opens.FUNCTION, ".".join(filter(None, found.groups())), start)


def java_heading(heading: str) -> Opening:
    """Also reads C#."""
    flat = without_generics(flattened(heading))
    if _JAVA_ANNOTATION_OPEN.search(flat):
        return PART
    if found := _JAVA_TYPE.search(flat):
        return Opening(Opens.SCOPE, found["name"])
    found = _JAVA_METHOD.search(flat)
    if not found or _JAVA_STATEMENT.search(flat):
        return Opening(Opens.SCOPE)  # which may be an initialiser's anonymous class
    # A name in capitals may be a constant of an enum, with methods of its own.
    opens = Opens.OUTER_FUNCTION if found["name"].isupper() else Opens.FUNCTION
    return Opening(opens, found["name"], paragraph_start(heading, found.start()))


def rust_heading(heading: str) -> Opening:
    if found := _RUST_FUNCTION.search(heading):
        return Opening(Opens.OUTER_FUNCTION, found["name"], paragraph_start(heading, found.start()))
    found = _RUST_SCOPE.search(heading) or _RUST_IMPL.search(without_generics(heading).partition("where")[0])
    return Opening(Opens.SCOPE, found["name"] if found else "")
