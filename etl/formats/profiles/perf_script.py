"""The text of `perf script`: a header line for each sample, then its call chain, leaf first, if it has one.

    bench 4120 [001] 2869.456934:     250000 cpu-clock:
                1cdd parse+0x9d (/work/bench)
                1255 main+0xf5 (/work/bench)

Without a call chain, the one frame ends the header's line.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from benchlake.etl.formats.decoding import log_text
from benchlake.etl.formats.profiles import limits
from benchlake.etl.formats.profiles.building import WrittenFunction, build_profile
from benchlake.etl.formats.profiles.errors import EmptyProfileError, damaged
from benchlake.etl.formats.profiles.stacks import listed_stacks
from benchlake.etl.formats.profiles.weights import base_unit
from benchlake.models.profiles.profile import Profile

NAME = "perf script"

# Which fields there are depends on perf's version and on `-F`. The command's name may have spaces and digits.
_HEADER = re.compile(
    r" *+\S.{0,63}? ++-?\d++(?:/-?\d++)?"  # the command, and its process and thread
    r"(?: ++\[-?\d++\])?"  # the CPU
    r"(?= ++(?:\d++\.\d++:|(?:\d++ ++)?[^\s\d:]\S{0,200}:(?!\S)))"  # a time or an event must follow
    r"(?: ++\d++\.\d++:)?"
    r"(?: ++(?P<period>\d{1,20}+)(?!\S))?"
    r"(?: ++(?P<event>[^\s:]\S{0,200}):(?!\S))?"
    r"(?: ++(?P<rest>.*))?"
)
_ADDRESS = re.compile(r"\s*+[0-9a-f]{1,16}+(?: |$)")
_INLINED = "inlined"
# In the order of preference, if several events were recorded.
_EVENTS_OF_TIME = ("cpu-clock", "task-clock", "cycles", "cpu-cycles", "instructions")
_CLOCKS = ("cpu-clock", "task-clock")
# The modifiers in `cycles:ppp`, and the unit and terms in `cpu_core/cycles/u` or `cpu-clock/freq=99/`
_EVENT_DETAILS = re.compile(r":[ukhpPGHISDWeb]+$|^(?:cpu|arm)[^/-]*/(?=[^/=]+/)|/[^/]*=[^/]*/\w*$|/\w*$")
# perf's warnings may come before the first sample.
_FIRST_LINES = 10


class PerfSample(NamedTuple):
    event: str
    period: int | None
    frames: tuple[str, ...]
    """Its lines, leaf first."""


@dataclass
class EventSamples:
    """All the samples of one event."""

    weights: Counter[tuple[str, ...]] = field(default_factory=Counter)
    count: int = 0
    has_periods: bool = False


def recognises(head: str) -> bool:
    """Whether a header with a frame is among the first lines."""
    lines = [line for line in head.split("\n") if line.strip() and not line.startswith("#")][:_FIRST_LINES]
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        if (header := _HEADER.fullmatch(line.rstrip())) and any(
            map(_is_whole_frame, (header["rest"] or "", following))
        ):
            return True
    return False


def read(content: bytes) -> Profile:
    limits.require_room_for_lines(content, limits.MAX_FRAMES)
    events = _samples_by_event(log_text(content))
    if not events:
        raise EmptyProfileError
    event = next((each for each in _EVENTS_OF_TIME if each in events), max(events, key=lambda each: events[each].count))
    samples = events[event]
    unit, factor = base_unit(("ns" if event in _CLOCKS else event) if samples.has_periods else "samples")
    lines = list(dict.fromkeys(line for frames in samples.weights for line in frames))
    limits.require_at_most(limits.MAX_RECORDS, len(lines), "addresses")
    functions: dict[WrittenFunction, int] = {}
    numbers = {line: functions.setdefault(each, len(functions)) for line, each in _functions_of(lines).items()}
    frames = [[numbers[line] for line in reversed(stack)] for stack in samples.weights]
    stacks = listed_stacks(frames, [weight * factor for weight in samples.weights.values()])
    return build_profile(list(functions), stacks, unit, samples.count, NAME)


def _is_whole_frame(line: str) -> bool:
    return bool(_ADDRESS.match(line)) and line.rstrip().endswith(")") and " (" in line


def _samples_by_event(text: str) -> dict[str, EventSamples]:
    events: dict[str, EventSamples] = defaultdict(EventSamples)
    for number, sample in enumerate(_samples(text), 1):
        limits.require_at_most(limits.MAX_RECORDS, number, "samples")
        if sample.frames:
            samples = events[sample.event]
            samples.weights[sample.frames] += sample.period or 1
            samples.count += 1
            samples.has_periods |= sample.period is not None
    return events


def _samples(text: str) -> Iterator[PerfSample]:
    """Comments, warnings and the source lines of `-F +srcline` are skipped."""
    header = None
    frames: list[str] = []
    for number, line in enumerate([*text.split("\n"), ""], 1):
        found = None if line.startswith(("\t", "#")) else _HEADER.fullmatch(line.rstrip())
        if found or not line or line.isspace():
            if header:
                yield _sample_of(header, frames)
            header = found
            frames = []
        elif line.startswith("\t") or _is_whole_frame(line):
            if not header:
                raise damaged(f"the call chain at line {number} has no header")
            frames.append(line)


def _sample_of(header: re.Match[str], frames: list[str]) -> PerfSample:
    if not frames and _ADDRESS.match(header["rest"] or ""):
        frames = [header["rest"]]
    event = _EVENT_DETAILS.sub("", header["event"] or "events")
    return PerfSample(event, int(header["period"]) if header["period"] else None, tuple(frames))


def _functions_of(lines: list[str]) -> dict[str, WrittenFunction]:
    """The function of each line of a call chain."""
    functions = {line: _symbol_and_binary(line) for line in lines}
    # perf prints `(inlined)` in place of the binary. It is that of the call at the same address that was not inlined.
    binaries = {line.split()[0]: binary for line, (_, binary) in functions.items() if binary not in (_INLINED, None)}
    for line, (symbol, binary) in functions.items():
        if binary == _INLINED:
            functions[line] = (symbol, binaries.get(line.split()[0]))
    return functions


def _symbol_and_binary(line: str) -> WrittenFunction:
    address = _ADDRESS.match(line)
    rest = line[address.end() if address else 0 :].strip()
    if not rest.endswith(")"):
        return rest, None
    is_deleted = rest.endswith(" (deleted))")
    symbol, bracket, binary = f" {rest}"[: -len(" (deleted))") if is_deleted else -1].rpartition(" (")
    return (symbol, binary) if bracket else (rest, None)
