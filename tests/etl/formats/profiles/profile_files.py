"""Small profiles in each format, written from the same stacks, and a plain view of what is read."""

import json
from collections import Counter
from collections.abc import Callable
from itertools import pairwise

from benchlake.models.profiles.profile import Profile

Counts = dict[str, int]
"""Samples by stack, as in {"main;parse": 3}."""

COUNTS = {"main;parse;read": 5, "main;parse": 2, "main;print;read": 1, "main": 3}


def stacks_of(profile: Profile) -> dict[str, float]:
    names = profile.functions["name"].to_list()
    stacks = Counter()
    for stack, weight in profile.stacks.rows():
        stacks[";".join(names[row] for row in stack)] += weight
    return dict(stacks)


def column_of(profile: Profile, column: str) -> dict[str, object]:
    return dict(profile.functions.select("name", column).rows())


def names_in(counts: Counts) -> list[str]:
    return list(dict.fromkeys(name for stack in counts for name in stack.split(";")))


def varint(value: int) -> bytes:
    value %= 2**64
    return bytes([value]) if value < 128 else bytes([value % 128 + 128]) + varint(value // 128)


def message(*fields: tuple[int, int | bytes | list[int]]) -> bytes:
    """A protocol buffer. A list is packed."""
    parts = []
    for number, value in fields:
        if isinstance(value, int):
            parts.append(varint(number * 8) + varint(value))
        else:
            content = b"".join(map(varint, value)) if isinstance(value, list) else value
            parts.append(varint(number * 8 + 2) + varint(len(content)) + content)
    return b"".join(parts)


def pprof_of(
    samples, locations, types=("samples/count", "cpu/nanoseconds"), packed=True, default="", period=0
) -> bytes:
    """`samples` are (location ids, values). `locations` has each id's functions, innermost first, or none."""
    strings = {"": 0}

    def text(value: str) -> int:
        return strings.setdefault(value, len(strings))

    kinds = [message(*enumerate(map(text, each.split("/")), 1)) for each in types]
    functions = list(dict.fromkeys(name for names in locations.values() for name in names))
    fields = [(1, kind) for kind in kinds]
    for ids, values in samples:
        one_by_one = [*((1, each) for each in ids), *((2, each) for each in values)]
        fields.append((2, message((1, ids), (2, values)) if packed else message(*one_by_one)))
    fields.append((3, message((1, 1), (5, text("/opt/app/libcodec.so.2")))))
    for own_id, names in locations.items():
        lines = [(4, message((1, functions.index(name) + 1), (2, 12))) for name in names]
        fields.append((4, message((1, own_id), (2, 1), (3, 2**63 + own_id), *lines)))
    for own_id, name in enumerate(functions, 1):
        fields.append((5, message((1, own_id), (2, text(name)), (4, text("/home/ci/app/main.go")))))
    fields += [(11, kinds[-1]), (12, period), (14, text(default))]
    return message(*fields, *((6, each.encode()) for each in strings))


def as_pprof(counts: Counts) -> bytes:
    ids = {name: place for place, name in enumerate(names_in(counts), 1)}
    samples = [([ids[name] for name in stack.split(";")[::-1]], [n, n * 10**7]) for stack, n in counts.items()]
    return pprof_of(samples, {own_id: [name] for name, own_id in ids.items()})


def as_folded(counts: Counts) -> bytes:
    return "".join(f"{stack} {count}\n" for stack, count in counts.items()).encode()


def speedscope_of(names: list[str], *threads: dict) -> bytes:
    return json.dumps({"shared": {"frames": [{"name": name} for name in names]}, "profiles": threads}).encode()


def as_sampled_speedscope(counts: Counts) -> bytes:
    names = names_in(counts)
    samples = [list(map(names.index, stack.split(";"))) for stack in Counter(counts).elements()]
    thread = {"type": "sampled", "unit": "seconds", "samples": samples, "weights": [0.01] * len(samples)}
    return speedscope_of(names, thread)


def as_evented_speedscope(counts: Counts) -> bytes:
    names = names_in(counts)
    events = []
    time = 0
    for stack, count in counts.items():
        frames = list(map(names.index, stack.split(";")))
        events += [{"type": "O", "at": time, "frame": frame} for frame in frames]
        time += count
        events += [{"type": "C", "at": time, "frame": frame} for frame in reversed(frames)]
    return speedscope_of(names, {"type": "evented", "unit": "milliseconds", "events": events})


def v8_node(own_id: int, name: str, children=(), url="file:///home/ci/app/index.js", line=3, hits=0) -> dict:
    frame = {"functionName": name, "url": url, "lineNumber": line, "columnNumber": line}
    return {"id": own_id, "callFrame": frame, "hitCount": hits, "children": list(children)}


def as_cpuprofile(counts: Counts) -> bytes:
    nodes = [v8_node(0, "(root)", url="")]
    samples = []
    for stack, count in counts.items():
        parent = nodes[0]
        for name in stack.split(";"):
            parent["children"].append(len(nodes))
            parent = v8_node(len(nodes), name)
            nodes.append(parent)
        samples += [parent["id"]] * count
    return json.dumps({"nodes": nodes, "startTime": 0, "endTime": 1000 * len(samples), "samples": samples}).encode()


def as_perf_script(counts: Counts) -> bytes:
    lines = []
    for time, stack in enumerate(Counter(counts).elements()):
        lines.append(f"my app 2 4120/4121 [001] {time}.456934:     250000 cpu-clock:pppH: ")
        lines += [f"\t            1cdd {name}+0x{time:x} (/home/ci/app)" for name in stack.split(";")[::-1]]
        lines.append("")
    return "\n".join(lines).encode()


def as_callgrind(counts: Counts) -> bytes:
    """As with `--separate-callers`, so that each stack is a function of its own."""
    lines = ["# callgrind format", "creator: callgrind-3.19.0", "positions: line", "events: Ir", "fl=(1) app.c"]
    for stack, count in counts.items():
        names = stack.split(";")
        contexts = ["'".join(names[depth::-1]) for depth in range(len(names))]
        for caller, callee in pairwise(contexts):
            lines += [f"fn={caller}", "cfi=(1)", f"cfn={callee}", "calls=1 7", f"* {count}"]
        lines += [f"fn={contexts[-1]}", f"+2 {count}"]
    return "\n".join([*lines, f"totals: {sum(counts.values())}", ""]).encode()


def jfr_event(methods: list[tuple[str | None, str]], kind: str = "jdk.ExecutionSample") -> dict:
    frames = [{"method": {"type": {"name": owner}, "name": name}, "lineNumber": 7} for owner, name in methods]
    return {"type": kind, "values": {"stackTrace": {"truncated": False, "frames": frames}}}


def jfr_of(*events: dict) -> bytes:
    return json.dumps({"recording": {"events": events}}).encode()


def as_jfr(counts: Counts) -> bytes:
    stacks = Counter(counts).elements()
    return jfr_of(*(jfr_event([(None, name) for name in stack.split(";")[::-1]]) for stack in stacks))


WRITERS: dict[str, Callable[[Counts], bytes]] = {
    "pprof": as_pprof,
    "folded": as_folded,
    "speedscope": as_sampled_speedscope,
    "speedscope (evented)": as_evented_speedscope,
    "cpuprofile": as_cpuprofile,
    "perf script": as_perf_script,
    "callgrind": as_callgrind,
    "jfr": as_jfr,
}


def assert_sound(profile: Profile) -> None:
    """Check all that the model promises."""
    stacks = profile.stacks
    assert profile.functions.select("name", "file").is_unique().all()
    assert all(name and "\n" not in name for name in profile.functions["name"])
    assert len(set(map(tuple, stacks["stack"].to_list()))) == len(stacks) > 0
    assert stacks["stack"].list.len().min() > 0
    assert set(stacks["stack"].explode()) == set(range(len(profile.functions)))
    assert stacks["weight"].is_finite().all() and stacks["weight"].min() > 0
    assert profile.samples is None or 0 < profile.samples < 2**63
