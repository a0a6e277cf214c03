"""Folded stacks, as py-spy, async-profiler and the stackcollapse scripts write them: `main;parse;read 12`."""

import re

import polars as pl

from benchlake.etl.formats.decoding import log_text
from benchlake.etl.formats.profiles import limits
from benchlake.etl.formats.profiles.building import build_profile, require_weights
from benchlake.etl.formats.profiles.errors import damaged
from benchlake.etl.formats.profiles.weights import estimate_samples
from benchlake.models.profiles.profile import FlatStacks, Profile

NAME = "folded"

# An empty stack is a count alone.
_LINE = re.compile(r"(?P<stack>.*\S)[ \t]++-?[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?|[0-9]+")
# py-spy's frame for a process. Its command line may have semicolons and line breaks, as after `python -c`.
_PROCESS = re.compile(r'process \d+:"(?:(?!process \d+:").)*?"(?=;| \d+$)', re.DOTALL | re.MULTILINE)
# `py-spy --nonblocking` now and then reads other memory for a name, which may hold line breaks. Up to this share of a
# file's lines may be the first part of such a stack. They are left out, and the last part keeps the count.
_MOST_BROKEN_LINES = 0.02


def recognises(head: str) -> bool:
    """Whether every line is a stack and a count, and the lines are not rows of CSV such as `parse; 12`."""
    lines = [_LINE.fullmatch(line) for line in _whole_lines(head)]
    stacks = [line["stack"] for line in lines if line and line["stack"]]
    like_csv = sum(stack.endswith((";", ",")) for stack in stacks)
    return all(lines) and any(";" in stack for stack in stacks) and like_csv < len(stacks) / 2


def resembles(head: str) -> bool:
    """Whether it starts as folded stacks do. That is too little to tell them from other text among result files."""
    first = next((line for line in _whole_lines(head) if not line.isdigit()), None)
    # The first stack may be longer than the head.
    return bool(_LINE.fullmatch(first)) if first else ";" in head and "\n" not in head and not head.startswith("{")


def read(content: bytes) -> Profile:
    limits.require_room_for_lines(content, limits.MAX_RECORDS)
    limits.require_room_for_frames(content.count(b";"))
    lines = _stacks_and_weights(_without_command_lines(log_text(content)))
    frames = lines["stack"].str.split(";")
    names = frames.explode()
    distinct = names.unique(maintain_order=True)
    limits.require_at_most(limits.MAX_FUNCTIONS, len(distinct), "functions")
    numbers = names.cast(pl.Enum(distinct)).to_physical().cast(pl.Int64)
    stacks = FlatStacks(numbers.to_numpy(), frames.list.len().cast(pl.Int64).to_numpy(), lines["weight"].to_numpy())
    require_weights(stacks)
    written = [(name, None) for name in distinct.to_list()]
    return build_profile(written, stacks, "samples", estimate_samples(stacks.weights, "samples"), NAME)


def _without_command_lines(text: str) -> str:
    return _PROCESS.sub("process 0:", text) if text.startswith("process ") else text


def _whole_lines(head: str) -> list[str]:
    """The lines that are neither blank, comments, nor cut off by the end of the head."""
    lines = [line.strip() for line in _without_command_lines(head).split("\n")[:-1]]
    return [line for line in lines if line and not line.startswith("#")]


def _stacks_and_weights(text: str) -> pl.DataFrame:
    """The `stack` and `weight` of each line that has a stack."""
    rows = []
    uncounted = []
    for number, line in enumerate(text.rstrip().split("\n"), 1):
        parts = line.rsplit(None, 1)
        if not parts or line.startswith("#") or (len(parts) == 1 and parts[0].isdigit()):
            continue
        try:
            rows.append((parts[-2].removesuffix(";"), float(parts[-1])))
        except (ValueError, IndexError):
            uncounted.append(number)
    # A file that was cut off lacks the count of its last line.
    if uncounted and (len(uncounted) > _MOST_BROKEN_LINES * len(rows) or uncounted[-1] == number):
        raise damaged(f"line {uncounted[0]} does not end in a count")
    columns = {"stack": [stack for stack, _ in rows], "weight": [weight for _, weight in rows]}
    return pl.DataFrame(columns, {"stack": pl.String, "weight": pl.Float64})
