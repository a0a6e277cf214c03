"""The parameters and the suite that a test's id spells out, by the conventions of the tool that made the id."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from benchlake.models.parameters import BETWEEN_PAIRS, BRACKETED_PAIRS, NAMESAKE_NUMBER

UNNAMED_CASE = "case"
"""The one parameter of a pytest id such as `test_pack[8-lz4]`, where nothing gives the names of its values."""

_BRACKETED_PAIRS = re.compile(rf"{BRACKETED_PAIRS}$", re.DOTALL)
_ADDRESS = re.compile(r"[^/]*://")

_GO_ID = re.compile(r"(?:(\S+?)\.)?(Benchmark(?![a-z])\w*(?:[/-]\S*)?)")
# Go adds nothing on one processor, and the minus of `offset=-8` is a sign.
_GO_PROCESSORS = re.compile(r"-(?<![=/-]-)(?!1$)([1-9][0-9]*)$")
_GOOGLE_ID = re.compile(r"BM_|[^ ]+/(?:real_time|threads:[0-9]+)$")
_GOOGLE_NAMED_ARGUMENT = re.compile(r"([^:]+):(?!:|//)(.+)")
# These parts of a name say how Google Benchmark measured, not what.
_GOOGLE_SETTING = re.compile(r"(?:process|manual|real)_time|(?:min_time|min_warmup_time|iterations|repeats):[0-9.]+")
_JMH_ID = re.compile(r"([\w.$]+)(\[.*\])?/(thrpt|avgt|sample|ss)(?:/threads:([0-9]+))?", re.DOTALL)
_IPERF3_NAME = re.compile(r".+/(tcp|udp|sctp)")
# Run after run has the same names.
_cached = lru_cache(maxsize=32_768)


class NameParts(NamedTuple):
    """What a name says about its test. Results share these dicts, so they must not be changed."""

    parameters: dict[str, str]
    suite: str | None = None


def split_bracketed_pairs(test_id: str) -> tuple[str, dict[str, str]]:
    """`parse[size=8,threads=2]` as its name and its parameters. Any other id is all name."""
    brackets = _BRACKETED_PAIRS.search(test_id)
    if brackets is None:
        return test_id, {}
    pairs = (pair.partition("=") for pair in BETWEEN_PAIRS.split(brackets[1]))
    return test_id[: brackets.start()], {name: value for name, _, value in pairs}


@_cached
def parse_pytest_id(node_id: str) -> NameParts:
    """The suite of `tests/test_io.py::TestZip::test_pack[8-lz4]` is `tests/test_io.py::TestZip`."""
    path, bracket, case = node_id.partition("[")
    parameters = {UNNAMED_CASE: case.removesuffix("]")} if bracket else {}
    return NameParts(parameters, path.rpartition("::")[0] or None)


@_cached
def parse_go_name(name: str, package: str | None) -> NameParts:
    """`BenchmarkPack/lz4/size=64-8` has arg1=lz4, size=64 and gomaxprocs=8, which is benchstat's name for it.

    On one processor Go adds no number. A name that itself ends in one, such as `gzip-9`, then looks as if it had.
    """
    parameters = {"gomaxprocs": "1"}
    if processors := _GO_PROCESSORS.search(name):
        parameters["gomaxprocs"] = processors[1]
        name = name[: processors.start()]
    return NameParts(slashed_parameters(name, parameters), package)


def slashed_parameters(name: str, known: Mapping[str, str]) -> dict[str, str]:
    """The `known` parameters, and the parts after the name's first slash: `pack/lz4/size=64` has arg1=lz4, size=64."""
    parameters = dict(known)
    for position, part in enumerate(_split_at_slashes(name)[1:], start=1):
        key, equals, value = part.partition("=")
        is_named = bool(key and equals) and "/" not in key and key not in parameters
        if is_named:
            parameters[key] = value
        else:
            parameters[_positional_name(position)] = part
    return parameters


@_cached
def parse_google_name(name: str) -> NameParts:
    """`BM_copy/64/align:8/threads:2` has arg1=64, align=8 and threads=2. The suite is a fixture or a namespace."""
    function, *arguments = _split_at_slashes(NAMESAKE_NUMBER.sub("", name))
    arguments = [part for part in arguments if not _GOOGLE_SETTING.fullmatch(part)]
    namespace, _, own_name = function.partition("<")[0].rpartition("::")
    suite = namespace or None
    # `Fixture/Method` has the form of `function/captured_label`. Only the customary prefix tells them apart.
    if arguments and arguments[0].isidentifier() and not own_name.lower().startswith("bm_"):
        suite = function
        del arguments[0]
    parameters: dict[str, str] = {}
    for position, part in enumerate(arguments, start=1):
        named = _GOOGLE_NAMED_ARGUMENT.fullmatch(part)
        if named and named[1] not in parameters:
            parameters[named[1]] = named[2]
        else:
            parameters[_positional_name(position)] = part
    # A name leaves out a single thread. It is a parameter all the same, to be a side of a comparison.
    return NameParts({"threads": "1"} | parameters, suite)


def jmh_parts(method: str, params: Mapping[str, str], mode: str, threads: str) -> NameParts:
    """The suite is the method's class. A `@Param` wins over JMH's own setting of the same name."""
    return NameParts({"mode": mode, "threads": threads, **params}, method.rpartition(".")[0] or None)


def iperf3_parts(protocol: str, options: Mapping[str, str]) -> NameParts:
    """An id leaves out the usual direction. It is a parameter all the same, to be a side of a comparison."""
    return NameParts({"protocol": protocol, "direction": "forward", **options})


@_cached
def guess_parts(test_id: str) -> NameParts:
    """The parts of an id whose tool is not known, as in a table or an export. Its shape decides which tool made it."""
    if jmh := _JMH_ID.fullmatch(test_id):
        method, brackets, mode, threads = jmh.groups("")
        return jmh_parts(method, split_bracketed_pairs(brackets)[1], mode, threads or "1")
    name, pairs = split_bracketed_pairs(test_id)
    if "streams" in pairs and (iperf3 := _IPERF3_NAME.fullmatch(name)):
        return iperf3_parts(iperf3[1], pairs)
    if ".py::" in name:
        parts = parse_pytest_id(name)
    elif go := _GO_ID.fullmatch(name):
        parts = parse_go_name(go[2], go[1])
    elif _GOOGLE_ID.match(name):
        parts = parse_google_name(name)
    else:
        parts = NameParts({})
    return NameParts(parts.parameters | pairs, parts.suite)


def _positional_name(position: int) -> str:
    return f"arg{position}"


def _split_at_slashes(name: str) -> list[str]:
    """An address is one part, with all that follows it: cut in pieces, its password could not be recognised."""
    address = _ADDRESS.search(name) if "://" in name else None
    if address is None:
        return name.split("/")
    return [*name[: address.start()].split("/")[:-1], name[address.start() :]]
