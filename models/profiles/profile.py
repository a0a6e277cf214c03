"""The one model that every profile format is read into."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

FUNCTIONS = pl.Schema({"name": pl.String(), "file": pl.String(), "calls": pl.Float64()})
"""`name` is the same from run to run: it has no address or line number. `file` is the source file, or else the binary
or package. `file` and `calls` are null where the profiler does not say."""
STACKS = pl.Schema({"stack": pl.List(pl.UInt32()), "weight": pl.Float64()})
"""`stack` has rows of the functions, from the root to the leaf. `weight` is what the leaf itself cost there."""


class Function(NamedTuple):
    name: str
    file: str | None = None


@dataclass(frozen=True, eq=False)
class Profile:
    """What one run of a program spent in each call stack."""

    functions: pl.DataFrame
    """FUNCTIONS, each pair of name and file once."""
    stacks: pl.DataFrame
    """STACKS, each once. None is empty, and every weight is positive."""
    unit: str
    """Of the weights: `s`, `samples`, or an event such as `instructions`."""
    samples: int | None
    """How many samples were taken, which gives the noise of a share. None if the weights are exact counts."""
    format: str
    """The name of the format that it was read from."""

    @property
    def total(self) -> float:
        return float(self.stacks["weight"].sum())

    @staticmethod
    def from_stacks(
        stacks: Iterable[tuple[Sequence[Function], float]], unit: str, samples: int | None, format: str
    ) -> "Profile":
        """From stacks, root first, with their weights. Repeated stacks are added up, and empty ones dropped."""
        numbers: dict[Function, int] = {}
        weights: dict[tuple[int, ...], float] = {}
        for stack, weight in stacks:
            if stack and weight > 0:
                key = tuple(numbers.setdefault(function, len(numbers)) for function in stack)
                weights[key] = weights.get(key, 0.0) + weight
        functions = pl.DataFrame([(*function, None) for function in numbers], FUNCTIONS, orient="row")
        table = pl.DataFrame({"stack": list(map(list, weights)), "weight": list(weights.values())}, STACKS)
        return Profile(functions, table, unit, samples, format)
