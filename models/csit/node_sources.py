"""Which code a VPP graph node runs, from VPP's source."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from benchlake.models.code.commits import MAX_NAMES, TouchedFile, TouchedFunction
from benchlake.models.code.outlines.outline import FileOutline
from benchlake.models.code.uses import MAX_CALL_DEPTH, names_in

REGISTRATION = "VLIB_REGISTER_NODE"
VPP_PREFIX = b"vlib_"
"""Code that deals with VPP's graph has names that start so, even in a plugin's own repository."""
VPP_HEADER = "src/vlib/node.h"
"""VPP's own repository has this file."""

_REGISTERED = re.compile(rf"{REGISTRATION}\s*\(\s*(?P<variable>\w+)[^()]*\)\s*=\s*\{{(?P<fields>[^;]*)")
_NAME_FIELD = re.compile(r'\.name\s*=\s*"([\w.:/-]{1,100})"')
_FUNCTION_FIELD = re.compile(r"\.function\s*=\s*&?(\w+)")
# VPP compiles a hot function once for each kind of processor, and adds the kind to its name.
_PROCESSOR = re.compile(
    r"_(?:hsw|trm|skx|icl|adl|spr|gnr|znver\d|avx2|avx512|scalar|x86_64_v\d|"
    r"octeontx2|thunderx2t99|qdf24xx|cortexa72|neoverse[nv]\d)$"
)
# What VLIB_NODE_FN, VNET_DEVICE_CLASS_TX_FN and CLIB_MARCH_FN add to a name.
_ADDED_BY_MACRO = re.compile(r"(?:_tx_fn|_fn|_ma)$")
# Without a processor, only these endings are surely a macro's. BV adds the sizes of a hash table's keys and values.
_SURELY_ADDED = re.compile(r"(?<=_node)_fn$|(?<=_class)_tx_fn$|_\d+_(?:8|16|32)$")
_NODE_NAME = re.compile(r"[a-zA-Z]\w*(?:-\w+)+")
# A node's function is often only a wrapper, which takes one level.
_NODE_CALL_DEPTH = MAX_CALL_DEPTH + 1
# The functions of VPP's nodes and of their headers are about this many.
_cached_names_in = lru_cache(2**13)(names_in)


class GraphNode(NamedTuple):
    name: str
    function: str
    """The function that VPP calls for each vector of packets."""


def registered_nodes(outline: FileOutline) -> list[GraphNode]:
    """Return the nodes that a file registers. Without a `.function`, VLIB_NODE_FN defines one under the variable."""
    nodes = []
    for found in _REGISTERED.finditer(outline.rest):
        if name := _NAME_FIELD.search(found["fields"]):
            function = _FUNCTION_FIELD.search(found["fields"])
            nodes.append(GraphNode(name[1], function[1] if function else found["variable"]))
    return nodes


def source_spellings(name: str) -> list[str]:
    """Return what a symbol or a node may be called in the source, the likeliest first. The first is `name` itself."""
    if _NODE_NAME.fullmatch(name):
        stem = name.replace("-", "_")
        return [name, f"{stem}_node", f"{stem}_inline", f"{stem}_node_fn", stem]
    plain = _PROCESSOR.sub("", name)
    added = _SURELY_ADDED if plain == name else _ADDED_BY_MACRO
    return list(dict.fromkeys([name, plain, added.sub("", plain)]))


def may_be_node(name: str) -> bool:
    """True if the name looks like a graph node's, or like its function's."""
    return bool(_NODE_NAME.fullmatch(name)) or name.endswith("_node")


class NodeMap:
    """The nodes that each file and function belongs to."""

    def __init__(self) -> None:
        self._of_file: dict[str, set[GraphNode]] = defaultdict(set)
        self._of_function: dict[tuple[str, str], set[GraphNode]] = defaultdict(set)

    def add(self, path: str, outlines: Mapping[str, FileOutline], includes: Sequence[str] = ()) -> None:
        """Add the nodes that `path` registers.

        `outlines` has that file first, and then the headers that it sees. It names `includes` itself.
        """
        nodes = registered_nodes(outlines[path])
        if not nodes:
            return
        homes = {name: home for home, outline in reversed(list(outlines.items())) for name in outline.functions}
        for node in nodes:
            for name in _called_from(node.function, homes, outlines):
                self._of_function[homes[name], name].add(node)
            for own in (path, *includes):
                self._of_file[own].add(node)

    def paths(self) -> set[str]:
        """Return the files that have something to do with a node."""
        return {*self._of_file, *(path for path, _ in self._of_function)}

    def applied_to(self, file: TouchedFile) -> TouchedFile:
        """Return the record with these nodes added to those that it has."""
        return replace(
            file,
            nodes=_joined(file.nodes, [node.name for node in self._of_file.get(file.path, ())]),
            functions=tuple(self._with_nodes(file.path, each, [each.name]) for each in file.functions),
            declarations=tuple(self._with_nodes(file.path, each, each.callers) for each in file.declarations),
        )

    def _with_nodes(self, path: str, function: TouchedFunction, names: Sequence[str]) -> TouchedFunction:
        nodes = {node for name in names for node in self._of_function.get((path, name), ())}
        entries = {node.function for node in nodes} - {function.name, *function.callers}
        return replace(
            function,
            nodes=_joined(function.nodes, [node.name for node in nodes]),
            indirect_callers=_joined(function.indirect_callers, list(entries)),
        )


def _called_from(entry: str, homes: Mapping[str, str], outlines: Mapping[str, FileOutline]) -> set[str]:
    """Return `entry` and the functions that it uses, of those in `homes`."""
    level = {entry} & homes.keys()
    found = set(level)
    for _ in range(_NODE_CALL_DEPTH):
        used = (_cached_names_in(outlines[homes[name]].functions[name]) for name in level)
        level = {name for names in used for name in names if name in homes} - found
        found |= level
    return found


def _joined(known: tuple[str, ...], more: Sequence[str]) -> tuple[str, ...]:
    """Return both lists' names. Code that very many nodes share does not explain why one got dearer, and gets none."""
    return known if len(more) > MAX_NAMES else tuple(dict.fromkeys([*known, *sorted(more)]))
