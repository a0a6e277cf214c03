"""What every kind of evidence says in the end. Pages and summaries draw these records, whatever the kind."""

from collections.abc import Mapping
from typing import NamedTuple

import polars as pl


class Breakdown(NamedTuple):
    """How a change is shared between the parts of the software, such as graph nodes."""

    table: pl.DataFrame
    """One row a part, the largest share first.

    With `part="node"` and the measure `clocks`, its columns are `node`, `share` (of the change, where 1 is all of it),
    `clocks_before` and `clocks_after`.
    """
    part: str
    """What a row is, such as `node`. It is also the name of the column with the parts' names."""
    measures: Mapping[str, str]
    """The label of each measure. The first is the cost that `share` is of."""
    per: str
    """What the measures are counted for, such as `packet`."""
    unit: str = ""
    """Of the cost, where its label does not say."""

    @property
    def cost(self) -> str:
        return next(iter(self.measures))

    @property
    def cost_label(self) -> str:
        """Such as `Clocks per packet`."""
        return f"{self.measures[self.cost]} per {self.per}" + (f" ({self.unit})" if self.unit else "")


class Cause(NamedTuple):
    text: str
    """What the evidence says, in a sentence or two."""
    suspect: str | None = None
    """The one part to blame, where the evidence is clear."""
    breakdown: Breakdown | None = None
    file: str | None = None
    """The suspect's source file, where the evidence names it."""
    callers: tuple[str, ...] = ()
    """The project's own functions through which the suspect's new cost came, the likeliest first."""


def expected_cost_change(better: pl.Expr, before: pl.Expr, after: pl.Expr) -> pl.Expr:
    """The relative change in cost that a change in a rate implies. Null for a metric in which lower is better."""
    return pl.when((better == "higher") & (after > 0)).then(before / after - 1)
