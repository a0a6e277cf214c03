"""What ties a commit's code to a suspect, and how much each tie weighs.

A weight says how much likelier such a commit is to be the culprit than others. The proportions were fitted to the
commits that `Fixes:` tags blame (see benchmarks/suites/culprits.py), and rounded. Those questions have no callers and
no nodes, whose weights are set by analogy.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from benchlake.models.code.commits import Commit, TouchedFile, TouchedFunction
from benchlake.models.code.paths import FileRole, role_of
from benchlake.models.code.symbols import Symbol, find_definitions
from benchlake.models.code.words import words_of

# For a function with one added line. The weight grows with the lines.
_SUSPECT = 200.0
_CALLEE = 50.0
_CALLER = 50.0
_INDIRECT_CALLEE = 15.0
_NAMESAKE = 10.0
# Ten times the lines are four times as likely to hold the cause.
_GROWTH = 0.6
# Taking code out seldom brings a fault.
_REMOVED_LINE = 0.2
# A change that calls something new is twice as often the culprit.
_WITH_NEW_CALLS = 2.0

# For a new call: in a function that the profile shows calling the suspect, in any other, and perhaps of a namesake.
_CALL_FROM_CALLER = 400.0
_CALL = 40.0
_DOUBTFUL_CALL = 10.0
# For other code in the suspect's file. It grows slowly, to stay below one line of the suspect itself.
_SAME_FILE = 10.0
_SAME_FILE_GROWTH = 0.25
_NODE_HEADER = 3.0
# For a change of only comments or layout in the suspect's file.
_COMMENTS = 0.1
# What is left of any weight in a test or a document.
_OUTSIDE_THE_PROGRAM = 0.02
# An inline function often serves a node's few variants, such as for IPv4 and IPv6. With more it is a common helper.
_FEW_NODES = 4
# The nearest callers tell the most, and each takes a search of the range.
_MAX_CALLERS = 5


class Clue(NamedTuple):
    weight: float
    text: str
    """What the commit does, such as "changes 3 lines of parse"."""
    is_strong: bool = False
    """True if the changed code is the suspect, runs inside it or calls it."""


class ClueFinder:
    """Finds the clues in the commits of one range."""

    def __init__(self, commits: Sequence[Commit], suspect: Symbol, callers: Sequence[Symbol]) -> None:
        files = [file for commit in commits for file in commit.files]
        self._suspect = suspect
        self._found = find_definitions(suspect, files)
        self._has_callers = bool(callers)
        nearest = list(enumerate(callers[:_MAX_CALLERS], 1))
        self._callers = {place: rank for rank, each in reversed(nearest) for place in find_definitions(each, files).own}
        # A benchmark's own helper may be the suspect.
        self._is_in_program = not self._found.own or any(role_of(path) is FileRole.CODE for path, _ in self._found.own)
        self._calling = {commit.hash for commit in commits if self._adds_call(commit)}

    def clues(self, commit: Commit) -> list[Clue]:
        """Return the commit's clues, the heaviest first."""
        found = []
        for file in commit.files:
            role = role_of(file.path)
            counts = role is FileRole.CODE or (not self._is_in_program and file.path in self._found.paths)
            for clue in self._in_file(commit, file):
                found.append(clue if counts else Clue(clue.weight * _OUTSIDE_THE_PROGRAM, f"{clue.text}, in {role}"))
        return sorted(found, key=lambda clue: -clue.weight)

    def _in_file(self, commit: Commit, file: TouchedFile) -> list[Clue]:
        clues = [clue for function in file.functions for clue in self._in_function(commit, file.path, function)]
        clues += [clue for each in file.declarations for clue in self._inside_suspect(file.path, each, "uses")]
        return clues if any(clue.is_strong for clue in clues) else [*clues, *self._near_suspect(file)]

    def _in_function(self, commit: Commit, path: str, function: TouchedFunction) -> Iterator[Clue]:
        place = (path, function.name)
        if place in self._found.own:
            yield self._in_suspect(commit, function)
            return
        if place in self._found.namesakes:
            yield Clue(_NAMESAKE, f"{_edit_text(function)}, in {path}, which may be another function of that name")
        yield from self._inside_suspect(path, function, "calls")
        rank = self._callers.get(place)
        if self._calls_suspect(function):
            yield self._new_call(path, function, is_known_caller=rank is not None)
        elif rank:
            text = f"{_edit_text(function)}, which calls {self._suspect.name}"
            yield Clue(_CALLER * _size(function) / rank, text, is_strong=True)

    def _in_suspect(self, commit: Commit, function: TouchedFunction) -> Clue:
        text = _edit_text(function)
        if function.edit == "new" and self._calling and commit.hash not in self._calling and not function.callers:
            return Clue(_CALL, f"{text}, but no call of it", is_strong=True)
        if function.calls and function.edit == "changed":
            text += f", with a new call of {function.calls[0]}"
            return Clue(_SUSPECT * _size(function) * _WITH_NEW_CALLS, text, is_strong=True)
        return Clue(_SUSPECT * _size(function), text, is_strong=True)

    def _inside_suspect(self, path: str, part: TouchedFunction, verb: str) -> Iterator[Clue]:
        """Yield a clue if the suspect runs or uses this part. A profile shows an inlined function as its caller."""
        name = self._suspect.name
        if name in part.nodes or self._is_node_function_of(path, part):
            weight = _SUSPECT if len(part.nodes) <= _FEW_NODES else _CALLEE
            runner = f"the node {name}" if name in part.nodes else name
            yield Clue(weight * _size(part), f"{_edit_text(part)}, which {runner} runs", is_strong=True)
        elif any((path, caller) in self._found.own for caller in part.callers):
            yield Clue(_CALLEE * _size(part), f"{_edit_text(part)}, which {name} {verb}", is_strong=True)
        elif any((path, caller) in self._found.own for caller in part.indirect_callers):
            text = f"{_edit_text(part)}, which {name} reaches through other functions"
            yield Clue(_INDIRECT_CALLEE * _size(part), text, is_strong=True)

    def _is_node_function_of(self, path: str, part: TouchedFunction) -> bool:
        """True if the suspect is the function of a node in another file, into which the part is inlined."""
        is_elsewhere = bool(part.nodes) and path not in self._found.paths
        return is_elsewhere and any(name in part.indirect_callers for name in self._suspect.spellings)

    def _new_call(self, path: str, caller: TouchedFunction, *, is_known_caller: bool) -> Clue:
        text = f"adds a call of {self._suspect.name} to {caller.name}"
        if is_known_caller:
            return Clue(_CALL_FROM_CALLER, text, is_strong=True)
        # Many functions are called `get`. And where the profile names the callers, this is not one of them.
        is_distinct = len(words_of(self._suspect.name)) > 1 or path in self._found.paths
        return (
            Clue(_CALL, text, is_strong=True) if is_distinct and not self._has_callers else Clue(_DOUBTFUL_CALL, text)
        )

    def _near_suspect(self, file: TouchedFile) -> Iterator[Clue]:
        name = self._suspect.name
        if name in file.nodes:
            is_header = file.path.endswith(".h")
            weight = _NODE_HEADER if is_header and len(file.nodes) > _FEW_NODES else _SAME_FILE
            place = f"{file.path}, " + (f"a header of the node {name}" if is_header else f"which registers {name}")
        elif file.path in self._found.paths:
            weight = _SAME_FILE
            place = f"{file.path}, the file of {name}"
        else:
            return
        if file.code_lines == 0:
            yield Clue(_COMMENTS, f"changes no code in {place}")
        else:
            lines = file.code_lines or max(file.added + file.removed, 1)
            yield Clue(weight * lines**_SAME_FILE_GROWTH, f"changes {place}")

    def _adds_call(self, commit: Commit) -> bool:
        files = (file for file in commit.files if role_of(file.path) is FileRole.CODE)
        return any(self._calls_suspect(function) for file in files for function in file.functions)

    def _calls_suspect(self, function: TouchedFunction) -> bool:
        return any(name in function.calls for name in self._suspect.spellings)


def _size(function: TouchedFunction) -> float:
    return float(max(function.added + _REMOVED_LINE * function.removed, 0.5) ** _GROWTH)


def _edit_text(function: TouchedFunction) -> str:
    if function.edit != "changed":
        return f"{'adds' if function.edit == 'new' else 'deletes'} {function.name}"
    lines = max(function.added, function.removed)
    return f"changes {lines} {'line' if lines == 1 else 'lines'} of {function.name}"
