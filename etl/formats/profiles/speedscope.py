"""speedscope's JSON, which py-spy, rbspy, pyinstrument and dotnet-trace write. Its threads are added up."""

import re
from collections import defaultdict
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from benchlake.etl.formats.profiles import limits
from benchlake.etl.formats.profiles.building import build_profile, require_weights
from benchlake.etl.formats.profiles.errors import EmptyProfileError, damaged
from benchlake.etl.formats.profiles.json_profiles import BoundedFloat, decode_profile
from benchlake.etl.formats.profiles.stacks import NO_PARENT, StackTree, listed_stacks
from benchlake.etl.formats.profiles.weights import base_unit, estimate_samples, samples_in_traced_time
from benchlake.etl.formats.shapes import Shape
from benchlake.models.profiles.profile import FlatStacks, Profile

NAME = "speedscope"

# Writers order the keys as they like, so the schema's address may be at the far end.
_SIGN = re.compile(
    r'"\$schema"\s*:\s*"[^"]{0,20}speedscope\.app'
    r'|"shared"\s*:\s*\{\s*"frames"\s*:\s*\['
    r'|"profiles"\s*:\s*\[\s*\{[^\[\]]{0,1000}"(?:type"\s*:\s*"(?:sampled|evented)|endValue)"'
)

FrameNumber = Annotated[int, Meta(ge=0, le=limits.MAX_FRAMES)]


class SharedFrame(Shape):
    name: str | None
    file: str | None = None


class FrameEvent(Shape):
    type: Literal["O", "C"]
    """Whether the frame opens or closes."""
    at: BoundedFloat
    frame: FrameNumber


class Sampled(Shape, tag="sampled"):
    samples: list[list[FrameNumber]]
    weights: list[BoundedFloat]
    unit: str = "none"


class Evented(Shape, tag="evented"):
    events: list[FrameEvent]
    unit: str = "none"


class Shared(Shape):
    frames: list[SharedFrame]


class SpeedscopeDocument(Shape):
    shared: Shared
    profiles: list[Sampled | Evented]


def recognises(head: str) -> bool:
    return head.lstrip().startswith("{") and _SIGN.search(head) is not None


def read(content: bytes) -> Profile:
    document = decode_profile(content, SpeedscopeDocument)
    limits.require_at_most(limits.MAX_THREADS, len(document.profiles), "threads")
    threads = [each for each in document.profiles if (each.events if isinstance(each, Evented) else each.samples)]
    if not threads:
        raise EmptyProfileError
    # A file may have a second view of the same run, such as its allocations.
    unit = _unit_of(threads[0])[0]
    threads = [thread for thread in threads if _unit_of(thread)[0] == unit]
    parts = []
    samples = 0
    frame_count = 0
    for thread in threads:
        stacks, count = _read_thread(thread)
        parts.append(stacks)
        samples += count
        frame_count += len(stacks.frames)
        limits.require_room_for_frames(frame_count)
    written = [(frame.name or "", frame.file) for frame in document.shared.frames]
    return build_profile(written, FlatStacks.joined(parts), unit, samples, NAME)


def _unit_of(thread: Sampled | Evented) -> tuple[str, float]:
    return base_unit("samples" if thread.unit == "none" else thread.unit)


def _read_thread(thread: Sampled | Evented) -> tuple[FlatStacks, int]:
    """Its stacks with weights in the base unit, and its number of samples."""
    unit, factor = _unit_of(thread)
    if isinstance(thread, Evented):
        stacks = _stacks_of_events(thread.events)
    elif len(thread.samples) == len(thread.weights):
        stacks = listed_stacks(thread.samples, thread.weights)
    else:
        raise damaged("it does not have one weight for each sample")
    require_weights(stacks)
    weights = stacks.weights * factor
    is_traced = isinstance(thread, Evented) and unit == "s"
    count = samples_in_traced_time(weights.sum()) if is_traced else estimate_samples(weights, unit)
    return stacks._replace(weights=weights), max(count, int(np.count_nonzero(weights)))


def _stacks_of_events(events: list[FrameEvent]) -> FlatStacks:
    """Each stack with the time for which it was the whole stack. Frames that stay open end with the last event."""
    limits.require_at_most(limits.MAX_RECORDS, len(events), "events")
    tree = StackTree()
    weights: dict[int, float] = defaultdict(float)
    node = NO_PARENT
    time = events[0].at
    for event in events:
        if event.at < time:
            raise damaged("its events are not in the order of their times")
        if node != NO_PARENT and event.at > time:
            weights[node] += event.at - time
        time = event.at
        if event.type == "O":
            node = tree.node(node, event.frame)
        elif node != NO_PARENT and tree.functions[node] == event.frame:
            node = tree.parents[node]
        else:
            raise damaged("an event closes a frame that is not the innermost open one")
    return tree.stacks(weights)
