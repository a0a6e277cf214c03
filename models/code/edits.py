"""What a commit did to each function, from the versions of its files before and after.

Functions are compared whole, by name. So a function that only moved is unchanged, however a diff would align it.
"""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from benchlake.models.code.commits import MAX_FUNCTIONS, MAX_NAMES, Edit, TouchedFile, TouchedFunction
from benchlake.models.code.outlines.outline import FileOutline, opened_brackets
from benchlake.models.code.uses import Uses, short_name

_CALL = re.compile(r"\b([^\W\d]\w*+)\s*+!?\(")
# Keywords, and the wrappers of Rust's results
_NOT_A_CALL = re.compile(r"if|elif|for|while|switch|match|return|sizeof|catch|func|function|in|and|or|not|Some|Ok|Err")
# A macro, or a constant or variable with its value, which may have a type before or after its name.
_DECLARED = re.compile(r"(?:#\s*define|^var)\s+(\w+)|(?<![.\w])(\w++)\s*+(?>\[[^\]]*+\]\s*+)*+(?::[^=]*+)?=(?!=)")
# The name is near the start of a declaration, which may be a large table on one line.
_DECLARED_WITHIN = 200
# The members of these are declarations of their own. The last two are Go's.
_OPENS_SCOPE = re.compile(r"\b(?:class|namespace|extern|impl|mod)\b|^const \(|^var \(")


class FileVersions(NamedTuple):
    """A source file before and after a commit."""

    file: TouchedFile
    old: FileOutline
    new: FileOutline


def with_functions(files: Sequence[FileVersions]) -> list[TouchedFile]:
    """Return the source files of one commit, each with what changed in its code."""
    left = {name: code for _, old, new in files for name, code in old.functions.items() if name not in new.functions}
    came = {name: code for _, old, new in files for name, code in new.functions.items() if name not in old.functions}
    earlier_names = _renamed(left, came) | {name: name for name in came if name in left}
    earlier_code = {name: left[earlier] for name, earlier in earlier_names.items()}
    survivors = set(earlier_names.values())
    return [_compare_file(versions, earlier_code, survivors) for versions in files]


def _renamed(left: dict[str, str], came: dict[str, str]) -> dict[str, str]:
    """Return the old name of each new function that differs from a deleted one only by its name."""

    def nameless(name: str, code: str) -> str:
        return "".join(code.replace(short_name(name), "").split())

    deleted = {nameless(name, code): name for name, code in left.items() if name not in came}
    pairs = {name: deleted.get(nameless(name, code)) for name, code in came.items() if deleted and name not in left}
    return {name: earlier for name, earlier in pairs.items() if earlier}


def _compare_file(versions: FileVersions, earlier_code: dict[str, str], survivors: set[str]) -> TouchedFile:
    """`earlier_code` is that of the functions that were moved or renamed, and `survivors` has their old names."""
    file, old, new = versions
    uses = Uses(new)
    pairs = {name: (old.functions.get(name, earlier_code.get(name, "")), code) for name, code in new.functions.items()}
    pairs |= {name: (code, "") for name, code in old.functions.items() if name not in pairs and name not in survivors}
    changed = [name for name, pair in pairs.items() if _differs(*pair)]
    functions = [_compare_function(name, *pairs[name], uses) for name in changed[:MAX_FUNCTIONS]]
    added, removed = _changed_lines(old.rest, new.rest)
    touched = {function.name for function in functions}
    return replace(
        file,
        code_lines=added.total() + removed.total() + sum(each.added + each.removed for each in functions),
        functions=tuple(functions),
        declarations=_declarations(old.rest, new.rest, uses) if old.rest and (added or removed) else (),
        defines=tuple(name for name in new.functions if name not in touched)[:MAX_FUNCTIONS],
    )


def _compare_function(name: str, old: str, new: str, uses: Uses) -> TouchedFunction:
    added, removed = _changed_lines(old, new)
    edit: Edit = "changed" if old and new else "new" if new else "deleted"
    more_calls = Counter(_CALL.findall(new)) - Counter(_CALL.findall(old))
    calls = [call for call in more_calls if not _NOT_A_CALL.fullmatch(call) and call != short_name(name)]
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
    found: dict[str, list[str]] = {}
    lines: list[str] = []
    depth = 0
    for line in filter(None, map(str.strip, code.split("\n"))):
        lines.append(line)
        depth += opened_brackets(line)
        if depth > 0 and _OPENS_SCOPE.search(line):
            depth = 0
        if depth <= 0 and not line.endswith(("\\", "=")):
            if named := _DECLARED.search(lines[0], 0, _DECLARED_WITHIN):
                found.setdefault(named[1] or named[2], []).extend(lines)
            lines = []
            depth = 0
    return {name: "\n".join(own) for name, own in found.items()}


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
