"""What a commit did to each function, from the versions of its files before and after.

Functions are compared whole, by name. So a function that only moved is unchanged, however a diff would align it.
"""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from benchlake.models.code.commits import MAX_FUNCTIONS, MAX_NAMES, Edit, TouchedFile, TouchedFunction
from benchlake.models.code.outlines.outline import Outline
from benchlake.models.code.uses import Uses

_CALL = re.compile(r"\b([^\W\d]\w*+)\s*+!?\(")
_NOT_CALLS = frozenset({"if", "elif", "for", "while", "switch", "return", "sizeof", "catch", "func", "function", "in"})
# A macro, a type, a variable with its value, or the name after a C typedef.
_DECLARED = re.compile(
    r"#\s*define\s+(\w+)|\b(?:struct|class|enum|union|type)\s+(\w+)[^;=(\n]*+(?:\{|$)|^\}\s*(\w+)\s*;"
    r"|(?<![.\w])(\w++)\s*+(?:\[[^\]\n]*+\]\s*+)*+(?::[^=\n]*+)?=(?!=)",
    re.MULTILINE,
)


class FileVersions(NamedTuple):
    """A source file before and after a commit."""

    file: TouchedFile
    old: Outline
    new: Outline


def with_functions(files: Sequence[FileVersions]) -> list[TouchedFile]:
    """Return the source files of one commit, each with what changed in its code."""
    left = {name: code for _, old, new in files for name, code in old.functions.items() if name not in new.functions}
    came = {name for _, old, new in files for name in new.functions if name not in old.functions}
    moved = {name: code for name, code in left.items() if name in came}
    return [_compare_file(versions, moved) for versions in files]


def _compare_file(versions: FileVersions, moved: dict[str, str]) -> TouchedFile:
    """`moved` has the earlier code of the functions that went from one file to another."""
    file, old, new = versions
    uses = Uses(new)
    pairs = {name: (old.functions.get(name, moved.get(name, "")), code) for name, code in new.functions.items()}
    pairs |= {name: (code, "") for name, code in old.functions.items() if name not in pairs and name not in moved}
    functions = [_compare_function(name, *pair, uses) for name, pair in pairs.items() if _differs(*pair)]
    added, removed = _changed_lines(old.rest, new.rest)
    touched = {function.name for function in functions}
    return replace(
        file,
        code_lines=added.total() + removed.total() + sum(each.added + each.removed for each in functions),
        functions=tuple(functions[:MAX_FUNCTIONS]),
        declarations=_declarations(old.rest, new.rest, uses) if old.rest and (added or removed) else (),
        defines=tuple(name for name in new.functions if name not in touched)[:MAX_FUNCTIONS],
    )


def _compare_function(name: str, old: str, new: str, uses: Uses) -> TouchedFunction:
    added, removed = _changed_lines(old, new)
    edit: Edit = "changed" if old and new else "new" if new else "deleted"
    more_calls = Counter(_CALL.findall(new)) - Counter(_CALL.findall(old))
    calls = [call for call in more_calls if call not in _NOT_CALLS and call != name.rpartition(".")[2]]
    function = TouchedFunction(name, edit, added.total(), removed.total(), tuple(calls[:MAX_NAMES]))
    return _with_callers(function, uses) if new else function


def _with_callers(function: TouchedFunction, uses: Uses) -> TouchedFunction:
    return replace(
        function,
        callers=tuple(uses.callers(function.name)[:MAX_NAMES]),
        indirect_callers=tuple(uses.indirect_callers(function.name)[:MAX_NAMES]),
    )


def _declarations(old_code: str, new_code: str, uses: Uses) -> tuple[TouchedFunction, ...]:
    """Return the declarations that changed and that a function uses."""
    old = _split_declarations(old_code)
    found = []
    for name, code in _split_declarations(new_code).items():
        if name in old and _differs(old[name], code) and uses.callers(name):
            added, removed = _changed_lines(old[name], code)
            found.append(_with_callers(TouchedFunction(name, "changed", added.total(), removed.total()), uses))
    return tuple(found[:MAX_NAMES])


def _split_declarations(code: str) -> dict[str, str]:
    """Return the text of each declaration by its name. One goes on while a bracket is open or a line is continued."""
    found: dict[str, str] = {}
    lines: list[str] = []
    depth = 0
    for line in code.split("\n"):
        lines.append(line)
        depth += sum(map(line.count, "([{")) - sum(map(line.count, ")]}"))
        # The members of a class or a namespace, and of Go's `const (`, are declarations of their own.
        if re.search(r"\b(?:class|namespace|extern|impl|mod)\b|^(?:const|var) \(", line):
            depth = 0
        if depth <= 0 and not line.endswith(("\\", "=")):
            text = "\n".join(lines)
            if named := _DECLARED.search(lines[0][:200]) or _DECLARED.search(lines[-1][:200]):
                found[named[named.lastindex or 0]] = text
            lines = []
            depth = 0
    return found


def _differs(old: str, new: str) -> bool:
    return old != new and "".join(old.split()) != "".join(new.split())


def _changed_lines(old: str, new: str) -> tuple[Counter[str], Counter[str]]:
    """Return the lines that were added and removed, without their white space."""
    if not _differs(old, new):
        return Counter(), Counter()
    before = _lines(old)
    after = _lines(new)
    added = Counter(after) - Counter(before)
    removed = Counter(before) - Counter(after)
    if not added and not removed:  # lines changed places, which counts as one line that moved
        added = removed = Counter([next(line for line, was in zip(after, before, strict=True) if line != was)])
    return added, removed


def _lines(code: str) -> list[str]:
    return list(filter(None, code.replace(" ", "").replace("\t", "").split("\n")))
