"""Java Flight Recorder's JSON, from `jfr print --json`.

Only the stacks of execution samples are decoded. Other events hold the environment and the command line.
"""

import re
from collections import Counter

import msgspec

from benchlake.etl.formats.profiles import limits
from benchlake.etl.formats.profiles.building import WrittenFunction, build_profile
from benchlake.etl.formats.profiles.errors import EmptyProfileError
from benchlake.etl.formats.profiles.json_profiles import decode_part, decode_profile
from benchlake.etl.formats.profiles.stacks import listed_stacks
from benchlake.etl.formats.shapes import Shape
from benchlake.models.profiles.profile import Profile

NAME = "jfr"

_SIGN = re.compile(r'\s*\{\s*"recording"\s*:\s*\{\s*"events"\s*:\s*\[')
_EXECUTION_SAMPLE = "jdk.ExecutionSample"


class JavaClass(msgspec.Struct, frozen=True):
    name: str | None = None


class JavaMethod(msgspec.Struct, frozen=True):
    type: JavaClass | None = None
    name: str | None = None


class JavaFrame(Shape):
    method: JavaMethod | None


class StackTrace(Shape):
    frames: list[JavaFrame]
    """The leaf is first."""


class ExecutionSample(Shape, rename="camel"):
    stack_trace: StackTrace | None = None


class JfrEvent(Shape):
    type: str
    values: msgspec.Raw


class Recording(Shape):
    events: list[JfrEvent]


class JfrDocument(Shape):
    recording: Recording


def recognises(head: str) -> bool:
    return _SIGN.match(head) is not None


def read(content: bytes) -> Profile:
    events = decode_profile(content, JfrDocument).recording.events
    limits.require_at_most(limits.MAX_RECORDS, len(events), "events")
    methods: dict[JavaMethod | None, int] = {}
    counts: Counter[tuple[int, ...]] = Counter()
    for event in events:
        trace = decode_part(event.values, ExecutionSample).stack_trace if event.type == _EXECUTION_SAMPLE else None
        if trace and trace.frames:
            counts[tuple(methods.setdefault(frame.method, len(methods)) for frame in reversed(trace.frames))] += 1
    if not counts:
        raise EmptyProfileError(f"the recording has no samples ({_EXECUTION_SAMPLE}); record with `settings=profile`")
    limits.require_at_most(limits.MAX_FUNCTIONS, len(methods), "functions")
    stacks = listed_stacks(list(counts), list(counts.values()))
    return build_profile(list(map(_function_of, methods)), stacks, "samples", counts.total(), NAME)


def _function_of(method: JavaMethod | None) -> WrittenFunction:
    """JFR names no source file. It is taken to be that of the outermost class, in its package's folder."""
    if not method or not method.name:
        return "", None
    if not method.type or not method.type.name:
        return method.name, None
    outermost = re.split(r"(?<=[^/.])\$|[+/.]0x", method.type.name)[0]
    return f"{method.type.name.replace('/', '.')}.{method.name}", f"{outermost.replace('.', '/')}.java"
