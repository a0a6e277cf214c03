"""Finds things in a call tree: the frame that an address names, and the functions that a search matches."""

import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from benchlake.models.arrays import Floats, Mask, Positions
from benchlake.models.profiles.call_tree import ROOT_DEPTH, CallTree, Frames, Side
from benchlake.models.profiles.flame_costs import Cost, costs_of

# The hash tells frames apart, so an address needs only as much of a name as a reader does.
_NAME_IN_ADDRESS = 60
_ZOOM = re.compile(
    r"""
    (?P<name>.*?)
    (?: ~in:(?P<file>.+)
      | (?:~(?P<path>[0-9a-f]{8}))? (?:~(?P<start>[0-9]{1,9})-(?P<stop>[0-9]{1,9}))?
    )
    """,
    re.DOTALL | re.VERBOSE,
)


class Zoom(NamedTuple):
    """What a graph is zoomed to.

    In an address, a function is `escape` or `escape~in:html.go`, one frame of it `escape~1c291ca3`, and a group of
    that frame's children `escape~1c291ca3~40-95`.
    """

    name: str
    """A function's name, or with a `path` its beginning. It is empty for the root."""
    path: int | None = None
    """The hash of the path to one of the function's frames. Without it, the frame that matters most is meant."""
    group: range | None = None
    """Some of the frame's children, counted from the widest."""
    file: str | None = None
    """In place of a `path`, tells functions of one name apart."""

    @staticmethod
    def parse(text: str) -> "Zoom":
        found = _ZOOM.fullmatch(text)
        assert found  # Any text is a name.
        path = int(found["path"], 16) if found["path"] else None
        group = range(int(found["start"]), int(found["stop"])) if found["start"] else None
        return Zoom(found["name"], path, group, found["file"])

    def __str__(self) -> str:
        path = "" if self.path is None else f"~{self.path:08x}"
        group = "" if self.group is None else f"~{self.group.start}-{self.group.stop}"
        file = f"~in:{self.file}" if self.file else ""
        return self.name + path + group + file

    def to_group(self, start: int, stop: int) -> "Zoom":
        """The zoom to some of the frames that are drawn directly below this one."""
        offset = self.group.start if self.group else 0
        return self._replace(group=range(offset + start, offset + stop))


def zoom_of(tree: CallTree, frame: Frames, group: range | None = None) -> Zoom | None:
    """What zooms to a frame, or to a group of its children. None for the whole graph."""
    if frame.depth == ROOT_DEPTH:
        return None if group is None else Zoom("", None, group)
    return Zoom(tree.names[tree.functions(frame)[0]][:_NAME_IN_ADDRESS], tree.path_hash(frame), group)


def find_frame(tree: CallTree, zoom: Zoom) -> Frames | None:
    """The frame that a zoom names, or if these runs lack its path, the function's main frame. None without either."""
    if not zoom.name:
        return tree.root
    if zoom.path is None:
        functions = named(tree, zoom.name, zoom.file)
    else:
        functions = np.array([name[:_NAME_IN_ADDRESS] == zoom.name for name in tree.names])
        for frame in _frames_of_calls(tree, *tree.calls_of(functions)):
            if tree.path_hash(frame) == zoom.path:
                return frame
    return next(iter(places_of(tree, functions)), None)


def places_of(tree: CallTree, is_wanted: Mask) -> list[Frames]:
    """The frames of some functions, less those below another of them. The greatest change, or cost, comes first."""
    stacks, depths = tree.calls_of(is_wanted)
    is_outermost = np.diff(stacks, prepend=-1) > 0
    frames = _frames_of_calls(tree, stacks[is_outermost], depths[is_outermost])
    if not frames:
        return []
    firsts = np.concatenate([frame.firsts for frame in frames])
    ends = np.concatenate([frame.ends for frame in frames])
    order = np.argsort(-np.abs(_rise(tree, Frames(0, firsts, ends))), kind="stable")
    return [frames[index] for index in order]


def _frames_of_calls(tree: CallTree, stacks: Positions, depths: Positions) -> list[Frames]:
    """The frames that these calls belong to."""
    is_first = tree.common[stacks] <= depths
    frames: list[Frames] = []
    for depth in np.unique(depths).tolist():
        level = tree.frames_at(depth, tree.root)
        indexes = np.searchsorted(level.firsts, stacks[is_first & (depths == depth)])
        frames += map(level.one, indexes.tolist())
    return frames


def _rise(tree: CallTree, frames: Frames) -> Floats:
    """Each frame's change in cost, or in a single run its cost."""
    after = tree.runs["after"].pooled(frames)
    return after * tree.cost_ratio - tree.runs["before"].pooled(frames) if tree.is_differential else after


def widest_first(tree: CallTree, frames: Frames, side: Side) -> Frames:
    return frames.take(np.argsort(-tree.runs[side].pooled(frames), kind="stable"))


def named(tree: CallTree, name: str, file: str | None = None) -> Mask:
    """For each function, whether it has this name. Of several that have it, the one in `file` is meant, if one is."""
    has_name = np.array([each == name for each in tree.names])
    has_both = has_name & np.array([each == file for each in tree.files])
    return has_both if file and has_both.any() else has_name


def matching(tree: CallTree, text: str) -> Mask:
    """For each function, whether its name or its file has this text, in any letter case."""
    wanted = text.casefold()
    return np.array(
        [
            wanted in name.casefold() or wanted in (file or "").casefold()
            for name, file in zip(tree.names, tree.files, strict=True)
        ]
    )


@dataclass(frozen=True, eq=False)
class Marks:
    """Some functions of a tree, and where they are called."""

    tree: CallTree
    functions: Mask
    deepest: Positions
    """For each stack, the depth of its last call of one of them, or ROOT_DEPTH."""

    @staticmethod
    def of(tree: CallTree, functions: Mask) -> "Marks":
        deepest = np.full(len(tree.starts), ROOT_DEPTH)
        np.maximum.at(deepest, *tree.calls_of(functions))
        return Marks(tree, functions, deepest)

    def lie_in(self, frames: Frames) -> bool:
        """True if one of the functions is among these frames, or below them."""
        spans = zip(frames.firsts.tolist(), frames.ends.tolist(), strict=True)
        return any(self.deepest[first:end].max() >= frames.depth for first, end in spans)

    def cost(self) -> Cost | None:
        """Of the stacks that have one of the functions, each counted once. None if there is none."""
        stacks = np.flatnonzero(self.deepest > ROOT_DEPTH)
        return costs_of(self.tree, [Frames(0, stacks, stacks + 1)])[0] if len(stacks) else None

    def main_names(self, most: int) -> list[str]:
        """The names of the functions whose cost changed most, or in a single run of those that cost most."""
        tree = self.tree
        stacks, depths = tree.calls_of(self.functions)
        # A function that calls itself counts once in a stack.
        pairs = np.unique(stacks * len(tree.names) + tree.calls[tree.starts[stacks] + depths])
        stacks, functions = np.divmod(pairs, len(tree.names))
        sizes = np.abs(np.bincount(functions, _rise(tree, Frames(0, stacks, stacks + 1))))
        found = np.unique(functions)
        ranked = found[np.argsort(-sizes[found], kind="stable")]
        return list(dict.fromkeys(tree.names[function] for function in ranked))[:most]
