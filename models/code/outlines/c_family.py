"""The functions of C and C++, with the macros that real code defines them by."""

import re
from typing import NamedTuple

from benchlake.models.code.outlines.braces import (
    MAX_NESTING,
    PART,
    Opening,
    Opens,
    flattened,
    function_spans,
    paragraph_start,
    without_generics,
)
from benchlake.models.code.outlines.comments import C_TEXT, without_comments
from benchlake.models.code.outlines.outline import CodeSpan, FileOutline

_DIRECTIVE = re.compile(r"\n[ \t]*#[ \t]*(?P<word>\w*)(?P<rest>(?>[^\n\\]++|\\\n?)*+)")
_MACRO_WITH_PARAMETERS = re.compile(r"\s+(\w+)\(")
_OPERATOR = re.compile(r"\boperator\b\s*(?:«»|[^«]{1,40}?)\s*(?=«)")
_CALL = re.compile(r"(?<![\w~])(?P<name>(?>\w++\s*+::\s*+)*+~?\w++)\s*+«(?P<inside> *+)»(?P<again>\s*+«)?")
_INITIALISERS = re.compile(r"»[\w\s]*+:(?!:)")
_SCOPE = re.compile(r"\b(?:namespace|class|struct|union|extern)\b(?P<names>[\w\s:«»\"\[\]+]*?)(?:(?<!:):(?!:)[^«]*)?$")
_ACCESS = re.compile(r".*\b(?:public|private|protected|signals|slots)\s*:(?!:)", re.DOTALL)
# Words that take parentheses in a heading without being the function's name.
_NOT_A_NAME = re.compile(
    r"__attribute\w*|__declspec|__(?:acquires|releases|must_hold|printf|aligned|section|launch_bounds__)|"
    r"alignas|decltype|noexcept|throw|requires|typeof|sizeof|if|for|while|switch|catch|void|int|char"
)
_PLAIN_ARGUMENTS = re.compile(r"[\s*]*(\w+)\s*(?:,\s*(\w+)\s*$|[,(]|$)")
# Before C89, the types of the parameters lay between the parentheses and the body.
_OLD_PARAMETERS = re.compile(r"\)(?>\s*+\w[\w \t*,\[\]]{2,200}+;){1,30}+(?=\s*+\{)")


class _Branch(NamedTuple):
    """A branch of an `#if` that is still open. The first one that is not `#if 0` is taken."""

    first_part: int
    is_taken: bool
    follows_taken: bool = False


def outline_c(text: str) -> FileOutline:
    """Split C or C++ into its functions. A macro with parameters counts as a function."""
    code = "\n" + without_comments(text, C_TEXT)
    plain, macros = _without_directives(code)
    spans = function_spans(_OLD_PARAMETERS.sub(lambda found: found[0].replace(";", ","), plain), _read_heading)
    # A heading starts after the last declaration, and so would take in the directives that lie between.
    spans = [span._replace(start=_first_code(plain, span)) for span in spans]
    return FileOutline.from_spans(code, [*spans, *_outside(macros, spans)])


def _first_code(code: str, span: CodeSpan) -> int:
    return span.end - len(code[span.start : span.end].lstrip())


def _outside(macros: list[CodeSpan], functions: list[CodeSpan]) -> list[CodeSpan]:
    """Return the macros that are not local to a function."""
    kept = []
    ended = 0
    macro_set = set(macros)
    for span in sorted([*macros, *functions]):
        if span in macro_set and span.start >= ended:
            kept.append(span)
        ended = max(ended, span.end)
    return kept


def _without_directives(code: str) -> tuple[str, list[CodeSpan]]:
    """Return the code with its directives blanked, and the macros that have parameters."""
    parts: list[str] = []
    macros = []
    branches: list[_Branch] = []
    done = 0
    for directive in _DIRECTIVE.finditer(code):
        parts += [code[done : directive.start()], "\n".ljust(len(directive[0]))]
        done = directive.end()
        word = directive["word"]
        if word.startswith("if"):
            branches.append(_Branch(len(parts), is_taken=directive["rest"].strip() != "0"))
        elif word.startswith(("el", "endif")) and branches:
            ended = branches.pop()
            if not ended.is_taken and len(branches) < MAX_NESTING:
                parts[ended.first_part :] = [_balanced("".join(parts[ended.first_part :]))]
            if word != "endif":
                was_taken = ended.is_taken or ended.follows_taken
                branches.append(_Branch(len(parts), is_taken=not was_taken, follows_taken=was_taken))
        elif word == "define" and (macro := _MACRO_WITH_PARAMETERS.match(directive["rest"])) and macro[1] != "_":
            macros.append(CodeSpan(directive.start() + 1, directive.end(), macro[1]))
    return "".join([*parts, code[done:]]), macros


def _balanced(branch: str) -> str:
    """Blank a branch's braces unless they pair up. Otherwise `#if` and `#else` might both open the same block."""
    return branch if branch.count("{") == branch.count("}") else branch.replace("{", " ").replace("}", " ")


def _read_heading(heading: str) -> Opening:
    flat = flattened(heading)
    if "(" in flat:
        return PART
    if access := _ACCESS.match(flat):
        flat = flat[access.end() :].rjust(len(flat))
    if operator := _OPERATOR.search(flat):
        flat = flat[: operator.start()] + "operator".ljust(len(operator[0])) + flat[operator.end() :]
    flat = without_generics(flat)
    if initialisers := _INITIALISERS.search(flat):
        if not flat.rstrip().endswith(("»", "}", ".")) and not _SCOPE.search(flat):
            return PART  # as in `Point() : x{0} {`
        flat = flat[: initialisers.start() + 1]
    if "=" in flat:
        return Opening(Opens.DATA)
    if (scope := _SCOPE.search(flat)) and not _has_parameters(scope["names"]):
        return Opening(Opens.SCOPE, _scope_name(scope["names"]))
    return _function(heading, flat)


def _has_parameters(names: str) -> bool:
    """True for `struct point make(int x)`, and False for `struct ALIGNED(8) point`."""
    return any(_is_plain_name(call["name"]) or call["again"] for call in _CALL.finditer(names))


def _is_plain_name(name: str) -> bool:
    return not name.isupper() and not _NOT_A_NAME.fullmatch(name)


def _scope_name(names: str) -> str:
    words = [word for word in re.findall(r'(?<!["\w])\w[\w:]*+(?!\s*«)', names) if word != "final"]
    return words[-1].replace("::", ".") if words else ""


def _function(heading: str, flat: str) -> Opening:
    """Find the function's name among the words that take parentheses. Words in capitals are macros."""
    calls = [call for call in _CALL.finditer(flat) if call["again"] or not _NOT_A_NAME.fullmatch(call["name"])]
    if not calls:
        return Opening(Opens.DATA)
    call = next((call for call in reversed(calls) if call["again"] or not call["name"].isupper()), calls[-1])
    name = re.sub(r"\s*::\s*", ".", call["name"])
    arguments = _PLAIN_ARGUMENTS.match(heading[call.start("inside") : call.end("inside")])
    # As in `VLIB_NODE_FN (lookup_node) (vlib_main_t *vm) {`, `int (isdigit)(int c) {` and `TEST(Parser, Reads) {`.
    if arguments and arguments[1] != "void" and (call["again"] or name.isupper()):
        name = ".".join(filter(None, arguments.groups()))
    return Opening(Opens.FUNCTION, name, paragraph_start(heading, call.start()))
