"""What is known of a line of commits so far. A commit is its position in the line, the oldest being 0."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from benchlake.models.arrays import Floats, Positions


class SeriesName(NamedTuple):
    test_id: str
    metric: str


class CommitPair(NamedTuple):
    """Two commits, as a rule *neighbours*: with none between them that can be measured."""

    before: int
    after: int

    def hold(self, sides: "CommitPair") -> bool:
        """True if a change between runs of these `sides` lies here.

        One noisy run can put it among the runs of either commit.
        """
        return set(sides) <= set(self)


@dataclass(frozen=True)
class Series:
    """The runs of one watched metric of one test, in the order of the code, and what the detector made of them."""

    name: SeriesName
    positions: Positions
    """The commit of each run. They never fall."""
    values: Floats
    level_starts: list[int]
    """The first run of each level."""
    drifts: list[tuple[int, int]]
    """The first and the last run of each gradual change."""
    least_size: float
    """The smallest gap that can raise an alert."""


@dataclass
class PairedRounds:
    """What the rounds that measured two neighbours back to back have shown."""

    rounds: int = 0
    profiled_rounds: int = 0
    """Those in which all was done that can be done to profile both commits."""
    gaps: dict[SeriesName, list[float]] = field(default_factory=dict)
    """The gap of each pair of measurements."""


@dataclass
class Known:
    """All that the planner goes by."""

    commits: int
    runs: Counter[int] = field(default_factory=Counter)
    """How many runs each commit has, with or without values."""
    skipped: set[int] = field(default_factory=set)
    """The commits that did not build or run."""
    series: list[Series] = field(default_factory=list)
    comparisons: dict[CommitPair, PairedRounds] = field(default_factory=dict)
    alerts: set[CommitPair] = field(default_factory=set)
    """The last good and the first bad commit of each confirmed alert."""
