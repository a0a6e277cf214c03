"""Telling, by its line, which function a sample of V8's was taken in.

V8 gives the inlined functions of every frame but the innermost. So time in an inlined function counts for the function
that it was compiled into, with the line, and not the file, of the inlined code. See `SymbolizeTickSample` in V8's
src/profiler/symbolizer.cc.
"""

import bisect
import math
from collections import defaultdict, deque
from collections.abc import Iterable
from typing import NamedTuple

# So many of a function's nearest callees, direct or not, may have been inlined into it. That bounds the time.
_MOST_CALLEES = 50
# A profile says where a function starts, but not where it ends. Few are longer than so many lines.
_LONGEST_FUNCTION = 300


class FunctionStart(NamedTuple):
    """Where a function starts. Lines count from 1."""

    url: str
    line: int
    column: int


class InlinedCalls:
    """The functions of one profile: which calls which, and on which lines each was seen."""

    def __init__(
        self, calls: Iterable[tuple[FunctionStart, FunctionStart]], lines: dict[FunctionStart, set[int]]
    ) -> None:
        """`calls` are callers with their callees. `lines` has every function, with the lines of its samples."""
        self._callees: dict[FunctionStart, list[FunctionStart]] = defaultdict(list)
        for caller, callee in dict.fromkeys(calls):
            self._callees[caller].append(callee)
        self._last_lines = _last_lines(lines)
        self._paths: dict[FunctionStart, list[tuple[FunctionStart, ...]]] = {}

    def path_to(self, function: FunctionStart, line: int) -> tuple[FunctionStart, ...]:
        """The inlined calls from the function to the one that has the line. Empty if the line may be its own."""
        is_outside = not function.line <= line <= function.line + _LONGEST_FUNCTION

        def has_line(callee: FunctionStart) -> bool:
            is_foreign = is_outside or (callee.url == function.url and callee.line > function.line)
            return is_foreign and callee.line <= line <= self._last_lines[callee]

        if function not in self._paths:
            self._paths[function] = self._nearest_calls(function)
        paths = (path for path in self._paths[function] if has_line(path[-1]))
        return max(paths, key=lambda path: path[-1].line, default=())

    def _nearest_calls(self, function: FunctionStart) -> list[tuple[FunctionStart, ...]]:
        """The shortest path to each of the nearest callees."""
        paths: dict[FunctionStart, tuple[FunctionStart, ...]] = {function: ()}
        waiting = deque([function])
        while waiting and len(paths) <= _MOST_CALLEES:
            caller = waiting.popleft()
            for callee in self._callees[caller][:_MOST_CALLEES]:
                if callee not in paths:
                    paths[callee] = (*paths[caller], callee)
                    waiting.append(callee)
        return [path for path in paths.values() if path]


def _last_lines(lines: dict[FunctionStart, set[int]]) -> dict[FunctionStart, int]:
    """Each function's last line with a sample, before the next function of its file starts. Else its first line."""
    starts: dict[str, list[float]] = defaultdict(list)
    for function in sorted(lines):
        starts[function.url].append(function.line)
    last_lines = {}
    for function, sampled in lines.items():
        in_file = starts[function.url]
        place = bisect.bisect_right(in_file, function.line)
        end = in_file[place] if place < len(in_file) else math.inf
        last_lines[function] = max([function.line, *(line for line in sampled if line < end)])
    return last_lines
