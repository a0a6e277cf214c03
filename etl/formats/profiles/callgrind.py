"""The text that valgrind's callgrind and cachegrind write: each function's own cost, and the cost of its calls."""

import re
from collections import defaultdict
from typing import NamedTuple

from benchlake.etl.formats.decoding import log_text
from benchlake.etl.formats.profiles import limits
from benchlake.etl.formats.profiles.building import WrittenFunction, build_profile
from benchlake.etl.formats.profiles.call_graph import stacks_of_graph
from benchlake.etl.formats.profiles.errors import damaged
from benchlake.etl.formats.profiles.weights import base_unit, samples_in_traced_time
from benchlake.models.profiles.names import file_of_compiled, without_call_context
from benchlake.models.profiles.profile import Profile

NAME = "callgrind"

_MARK = "# callgrind format"
_EVENTS = re.compile(r"^events:", re.MULTILINE)
_FUNCTION = re.compile(r"^fn=", re.MULTILINE)
_STATEMENT = re.compile(r"([a-z]+)[=:] *(.*)")
_COMPRESSED = re.compile(r"\((\d+)\) *(.*)")
_STARTS_OF_COST_LINE = frozenset("0123456789+-*")
# The keys that share one numbering of compressed names
_TABLE_OF_KEY = {
    **dict.fromkeys(("ob", "cob"), "binaries"),
    **dict.fromkeys(("fl", "fi", "fe", "cfi", "cfl", "jfi"), "files"),
    **dict.fromkeys(("fn", "cfn", "jfn"), "functions"),
}
_INSTRUCTIONS = "Ir"
# The events of valgrind and of Xdebug that are not their own unit
_UNITS = {_INSTRUCTIONS: ("instructions", 1.0), "Time_(10ns)": ("s", 1e-8), "Time": ("s", 1e-6)}


class GraphFunction(NamedTuple):
    """A node of the call graph. Its name still has callgrind's marks of recursion and callers."""

    name: str
    file: str
    binary: str


def recognises(head: str) -> bool:
    return head.startswith(_MARK) or bool(_EVENTS.search(head) and _FUNCTION.search(head))


def read(content: bytes) -> Profile:
    limits.require_room_for_lines(content, limits.MAX_FRAMES)
    graph = _read_graph(log_text(content))
    unit, factor = _UNITS.get(graph.event) or base_unit(graph.event)
    stacks = stacks_of_graph(graph.own_costs, graph.call_costs)
    stacks = stacks._replace(weights=stacks.weights * factor)
    samples = samples_in_traced_time(stacks.weights.sum()) if unit == "s" else None
    calls = [graph.calls.get(number) for number in graph.symbols.values()]
    return build_profile(list(map(_function_of, graph.symbols)), stacks, unit, samples, NAME, calls)


def _function_of(symbol: GraphFunction) -> WrittenFunction:
    return without_call_context(symbol.name), file_of_compiled(symbol.file, symbol.binary)


def _read_graph(text: str) -> "GraphReader":
    graph = GraphReader()
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line[:1] in _STARTS_OF_COST_LINE:
                graph.read_cost(line)
            elif statement := _STATEMENT.match(line):
                graph.read_statement(statement[1], statement[2].rstrip())
        except (ValueError, LookupError):
            raise damaged(f"line {number} is not as callgrind's format has it") from None
    if graph.expects_totals:
        raise damaged("it ends before its `totals:` line")
    return graph


class GraphReader:
    """Collects a call graph from lines in the order of the file. A bad line raises ValueError or LookupError."""

    def __init__(self) -> None:
        self.symbols: dict[GraphFunction, int] = {}
        self.own_costs: dict[int, float] = defaultdict(float)
        self.call_costs: dict[tuple[int, int], float] = defaultdict(float)
        self.calls: dict[int, float] = defaultdict(float)
        self.event = ""
        self.expects_totals = False
        self._event_column = 0
        self._position_columns = 1
        self._compressed: dict[tuple[str, str], str] = {}
        # The latest name given with each key
        self._names: dict[str, str] = defaultdict(str)
        self._function: int | None = None
        # The function whose call the next cost line is about
        self._callee: int | None = None

    def read_cost(self, line: str) -> None:
        """A line of positions and then costs. Costs that are left out are zero."""
        fields = line.split()
        column = self._position_columns + self._event_column
        cost = _number(fields[column]) if column < len(fields) else 0.0
        if self._function is None:
            raise ValueError(line)
        if self._callee is None:
            self.own_costs[self._function] += cost
        else:
            self.call_costs[self._function, self._callee] += cost
            self._callee = None

    def read_statement(self, key: str, value: str) -> None:
        """A line `key=value` or `key: value`."""
        if key in _TABLE_OF_KEY:
            self._read_name(key, self._expanded(_TABLE_OF_KEY[key], value))
        elif key == "calls":
            self._read_call(_number(value.split()[0]))
        elif key == "positions":
            self._position_columns = len(value.split())
        elif key == "events":
            events = value.split()
            self.event = self.event or (_INSTRUCTIONS if _INSTRUCTIONS in events else events[0])
            self._event_column = events.index(self.event)
        elif key in ("creator", "totals"):
            self.expects_totals = value.startswith("callgrind-")

    def _expanded(self, table: str, value: str) -> str:
        """`(7) main` defines a number for a name, and `(7)` uses it."""
        found = _COMPRESSED.match(value)
        if not found:
            return value
        if found[2]:
            self._compressed[table, found[1]] = found[2]
        return self._compressed[table, found[1]]

    def _read_name(self, key: str, name: str) -> None:
        names = self._names
        names["cfi" if key == "cfl" else key] = name
        if key == "fn":
            # Lines that were inlined from another file belong to the function, so they only matter to its calls.
            self._function = self._number_of(GraphFunction(name, names["fi"], names["ob"]))
        elif key in ("fl", "fe"):
            names["fi"] = name

    def _read_call(self, count: float) -> None:
        """The callee is in the current file and binary, unless this call names others."""
        names = self._names
        file = names.pop("cfi", None) or names["fi"]
        binary = names.pop("cob", None) or names["ob"]
        self._callee = self._number_of(GraphFunction(names["cfn"], file, binary))
        self.calls[self._callee] += count

    def _number_of(self, symbol: GraphFunction) -> int:
        limits.require_at_most(limits.MAX_FUNCTIONS, len(self.symbols), "functions")
        return self.symbols.setdefault(symbol, len(self.symbols))


def _number(text: str) -> float:
    """A cost or a count. Cachegrind may write `.` for zero."""
    number = 0 if text == "." else int(text, 16) if text.startswith("0x") else float(text)
    if not 0 <= number <= limits.MAX_WEIGHT:
        raise ValueError(text)
    return number
