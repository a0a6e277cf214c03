"""VPP's `show runtime`: a table for each thread, with a row for each graph node."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

RECEIVING_STATES = ("polling", "interrupt wa", "interrupt wait", "wa", "disabled")
"""The states of input nodes, whose vectors are the packets received.

VPP cuts a state to 12 characters. For `wa`, see `node_name`. A disabled node has vectors if it was stopped after
its work.
"""
NOT_RECEIVING_NODES = (
    *("crypto-dispatch", "crypto-deq", "dpdk-crypto-input", "nsim-wheel", "snort-deq"),
    *("appsl-rx-mqs-input", "intel-dsa"),
)
"""Input nodes whose vectors are not packets received.

The first row hands back packets that left the graph for a while. The second counts messages or finished jobs.
"""

_STATES = "active|polling|disabled|done|unknown|interrupt wa(?:it)?|(?:time|event|any) wait"
_NUMBER = r"(?:\d{1,30}+(?:\.\d*+)?|\.\d++)(?:e[-+]?\d\d?)?"
_THREAD = re.compile(r"Thread (\d+) (\S+)(?: \(lcore (\d+)\))?")
_ROW = re.compile(rf"(\S.{{0,120}}?)((?: {_NUMBER}){{5}})")
# A name of 30 characters touches a state of 12. The cut can take a process's closing quote.
_NAME_AND_STATE = re.compile(rf'(.+?) ?(?:"([^"]+)"?|({_STATES}))')
_HEADER = re.compile(r"Name State .*Vectors/Call")


class RuntimeRow(NamedTuple):
    """One graph node's row, with the labels of its thread."""

    labels: dict[str, str]
    counters: dict[str, float]


def read_nodes(lines: Iterable[str]) -> Iterator[RuntimeRow]:
    """The rows of `show runtime` and `show runtime time`. `show runtime max` has other columns, and gives none."""
    thread = {"thread_id": "0", "thread_name": "vpp_main"}
    columns: tuple[str, ...] = ()
    for line in (" ".join(line.split()) for line in lines):
        if heading := _THREAD.match(line):
            core = {"thread_lcore": heading[3]} if heading[3] else {}
            thread = {"thread_id": heading[1], **core, "thread_name": heading[2]}
        elif _HEADER.search(line):
            columns = ("calls", "vectors", "suspends", "nanoseconds" if "Time" in line else "clocks", "vectors_calls")
        elif "Avg Vectors/Call" in line:
            columns = ()
        elif columns and (row := _ROW.fullmatch(line)):
            name, state = _name_and_state(row[1])
            counters = dict(zip(columns, map(float, row[2].split()), strict=True))
            yield RuntimeRow({"node_name": name, "state": state, **thread}, counters)


def _name_and_state(text: str) -> tuple[str, str]:
    """Split the text before a row's numbers. A state that is not known starts at the first space."""
    if known := _NAME_AND_STATE.fullmatch(text):
        return known[1], (known[2] or known[3]).strip()
    name, _, state = text.partition(" ")
    return name, state


def receives(name: str | None, state: str | None) -> bool:
    """Whether a node's vectors are packets that entered VPP."""
    return state in RECEIVING_STATES and name not in NOT_RECEIVING_NODES


def node_name(name: str | None, state: str | None) -> str | None:
    """A node's own name, from the labels that CSIT stored.

    CSIT splits a row at its first space, so a name that touches `interrupt wa` takes the first of those words.
    """
    return name.removesuffix("interrupt") if name and state == "wa" else name
