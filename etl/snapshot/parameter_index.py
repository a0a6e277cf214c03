"""The parameters of a snapshot's results. Each distinct JSON text is decoded once."""

from collections.abc import Mapping
from typing import NamedTuple

import polars as pl

from benchlake.etl.snapshot.caching import per_snapshot
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models import parameters
from benchlake.models.parameterised import match_key


class Parameter(NamedTuple):
    """One parameter. Names that differ only in letter case are one, and so are values with one `match_key`."""

    name: str
    """As it is stored; of several spellings, the first in alphabetical order."""
    spellings: dict[str, str]
    """For each value's `match_key`, a stored spelling."""
    texts: dict[str, list[str]]
    """For each value's `match_key`, the texts of the column `parameters` that have it."""

    @property
    def key(self) -> str:
        """Its filter key."""
        return parameters.PREFIX + self.name


@per_snapshot
def decoded_parameters(snapshot: Snapshot) -> dict[str, Mapping[str, str]]:
    """The parameters that each text of the column `parameters` stands for. Texts without any are left out."""
    texts = snapshot.results["parameters"].unique().drop_nulls().cast(pl.String).sort()
    return {text: found for text in texts if (found := parameters.decode(text))}


@per_snapshot
def parameter_index(snapshot: Snapshot) -> dict[str, Parameter]:
    """Every parameter by its filter key in lower case, in alphabetical order."""
    stored: dict[tuple[str, str], list[str]] = {}
    for text, found in decoded_parameters(snapshot).items():
        for pair in found.items():
            stored.setdefault(pair, []).append(text)
    index: dict[str, Parameter] = {}
    for (name, value), texts in sorted(stored.items()):
        parameter = index.setdefault(parameters.PREFIX + name.lower(), Parameter(name, {}, {}))
        parameter.spellings.setdefault(match_key(value), value)
        parameter.texts.setdefault(match_key(value), []).extend(texts)
    return dict(sorted(index.items()))
