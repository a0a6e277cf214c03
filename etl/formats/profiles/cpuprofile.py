"""V8's .cpuprofile, as `node --cpu-prof` and Chrome write it: a call tree, and samples of its nodes."""

import itertools
import re
from collections import Counter
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from benchlake.etl.formats.profiles import limits
from benchlake.etl.formats.profiles.building import WrittenFunction, build_profile
from benchlake.etl.formats.profiles.errors import EmptyProfileError, damaged
from benchlake.etl.formats.profiles.json_profiles import BoundedFloat, decode_profile
from benchlake.etl.formats.profiles.stacks import NO_PARENT, StackTree
from benchlake.etl.formats.profiles.v8_inlining import FunctionStart, InlinedCalls
from benchlake.etl.formats.profiles.weights import sample_count
from benchlake.etl.formats.shapes import Shape
from benchlake.models.profiles.names import ANONYMOUS, TOP_LEVEL, anonymous_in
from benchlake.models.profiles.profile import Profile

NAME = "cpuprofile"

_SIGN = re.compile(r'"nodes"\s*:\s*\[\s*\{[^{}]{0,10000}"callFrame"\s*:')
# Chrome's traces have pieces of such profiles among their events.
_TRACE = '"traceEvents"'
# Waiting for an event is no work. `(program)` and `(garbage collector)` are, and stay as functions without a caller.
_IDLE = "(idle)"
_SECONDS_PER_TICK = 1e-6


class CallFrame(Shape, rename="camel"):
    function_name: str = ""
    url: str = ""
    line_number: int = -1
    column_number: int = -1

    @property
    def start(self) -> FunctionStart:
        return FunctionStart(self.url, self.line_number + 1, self.column_number)


class LineTicks(Shape):
    line: int
    ticks: Annotated[int, Meta(ge=0, le=2**62)]


class Node(Shape, rename="camel"):
    id: int
    call_frame: CallFrame
    hit_count: Annotated[int, Meta(ge=0, le=2**62)] = 0
    children: tuple[int, ...] = ()
    position_ticks: tuple[LineTicks, ...] = ()


class V8Profile(Shape, rename="camel"):
    nodes: list[Node]
    start_time: BoundedFloat = 0
    end_time: BoundedFloat = 0
    samples: tuple[int, ...] = ()


def recognises(head: str) -> bool:
    return head.lstrip().startswith("{") and _TRACE not in head and _SIGN.search(head) is not None


def read(content: bytes) -> Profile:
    document = decode_profile(content, V8Profile)
    limits.require_at_most(limits.MAX_RECORDS, len(document.nodes), "nodes")
    nodes = {node.id: node for node in document.nodes}
    hits = Counter(document.samples) or Counter({node.id: node.hit_count for node in document.nodes})
    if not hits.total():
        raise EmptyProfileError
    if hits.keys() - nodes.keys():
        raise damaged("a sample is of a node that is not in its tree")
    _add_inlined_calls(nodes, hits)
    written, tree, places = _call_tree(nodes)
    if hits.keys() - places.keys():
        raise damaged("its nodes are not a tree")
    # Every sample weighs the same. A long gap between two means that the machine was busy, and not that function.
    interval = (document.end_time - document.start_time) * _SECONDS_PER_TICK / hits.total()
    unit, weight = ("s", interval) if interval > 0 else ("samples", 1.0)
    counts: Counter[int] = Counter()
    for node_id, count in hits.items():
        if count and nodes[node_id].call_frame.function_name != _IDLE:
            counts[places[node_id]] += count
    stacks = tree.stacks(counts)
    return build_profile(
        written, stacks._replace(weights=stacks.weights * weight), unit, sample_count(counts.total()), NAME
    )


def _add_inlined_calls(nodes: dict[int, Node], hits: Counter[int]) -> None:
    """Give the samples that were taken in inlined functions to new nodes for those."""
    in_scripts = {node.id: node.call_frame.start for node in nodes.values() if node.call_frame.url}
    frames = {start: nodes[node_id].call_frame for node_id, start in in_scripts.items()}
    lines: dict[FunctionStart, set[int]] = {start: set() for start in frames}
    calls = []
    for node_id, start in in_scripts.items():
        lines[start].update(each.line for each in nodes[node_id].position_ticks)
        calls += [(start, in_scripts[child]) for child in nodes[node_id].children if child in in_scripts]
    inlined = InlinedCalls(calls, lines)
    new_ids = itertools.count(max(nodes) + 1)
    for node_id, start in in_scripts.items():
        counts: Counter[tuple[FunctionStart, ...]] = Counter()
        for each in nodes[node_id].position_ticks:
            counts[inlined.path_to(start, each.line)] += each.ticks
        for path, count in counts.items():
            innermost = node_id
            for callee in path:
                child = Node(next(new_ids), frames[callee])
                nodes[innermost] = replace(nodes[innermost], children=(*nodes[innermost].children, child.id))
                nodes[child.id] = child
                innermost = child.id
            moved = min(count, hits[node_id])
            hits[node_id] -= moved
            hits[innermost] += moved
        limits.require_at_most(limits.MAX_RECORDS, len(nodes), "nodes")


def _call_tree(nodes: dict[int, Node]) -> tuple[list[WrittenFunction], StackTree, dict[int, int]]:
    """The functions, their tree, and for each node's id its place in that tree."""
    children = {child for node in nodes.values() for child in node.children}
    functions: dict[WrittenFunction, int] = {}
    tree = StackTree()
    places: dict[int, int] = {}
    # Each entry is a node's id, its parent's place, and the nearest caller that has a name and a script.
    waiting = [(node_id, NO_PARENT, CallFrame()) for node_id in nodes if node_id not in children]
    while waiting:
        node_id, parent, named_caller = waiting.pop()
        if node_id in places or node_id not in nodes:
            raise damaged("its nodes are not a tree")
        frame = nodes[node_id].call_frame
        function = functions.setdefault((_name_of(frame, named_caller), frame.url), len(functions))
        places[node_id] = tree.node(parent, function)
        if frame.function_name and frame.url:
            named_caller = frame
        waiting += [(child, places[node_id], named_caller) for child in nodes[node_id].children]
    return list(functions), tree, places


def _name_of(frame: CallFrame, named_caller: CallFrame) -> str:
    """A callback takes its name from its caller in the same script, which is usually the function that defines it."""
    if frame.function_name:
        return frame.function_name
    if frame.line_number == frame.column_number == 0:
        return TOP_LEVEL
    return anonymous_in(named_caller.function_name) if frame.url and frame.url == named_caller.url else ANONYMOUS
