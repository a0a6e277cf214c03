"""What was measured on each side of a row, in words that are the same however the side was selected."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import polars as pl

from benchlake.etl.snapshot.caching import per_snapshot
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.csit.vpp_versions import is_vpp_version, without_build_tail
from benchlake.models.versions import short_version

WHOLE_HISTORY = "every version"
"""Stands for a side that takes a whole trend. It grows with every run, and is still the same side."""
MOST_NAMED = 3
"""A side with more versions, such as one for each job, has the rest counted."""
VERSION_PAIR = pl.format("{} > {}", "ref_version", "cmp_version")
"""The text that ties a note or a decision to the versions of a row."""
_NAMING_COLUMNS = ("dut_version", "commit", "release", "build")


class _Names(NamedTuple):
    names: pl.Series
    of_result: pl.Series
    """For each result, its place in `names`."""


def versions_of(snapshot: Snapshot, results: pl.Series) -> pl.Series:
    """The name of the code that each of these results measured. Notes store such names, so they must not change."""
    names, of_result = _names(snapshot)
    return names.gather(of_result.gather(results))


def version_spans(snapshot: Snapshot, first: pl.Series, last: pl.Series) -> pl.Series:
    """For runs from each `first` result to its `last`: their version, or `A to B` if they have several."""
    names, of_result = _names(snapshot)
    # Few pairs of versions occur, so each is spelled once.
    pairs = (of_result.gather(first).cast(pl.Int64) * len(names) + of_result.gather(last)).to_numpy()
    distinct = np.sort(pl.Series(pairs).unique().to_numpy())
    oldest, newest = np.divmod(distinct, max(len(names), 1))
    ends = pl.DataFrame({"oldest": names.gather(oldest), "newest": names.gather(newest)})
    span = pl.when(pl.col("oldest") == pl.col("newest")).then("oldest").otherwise(pl.format("{} to {}", *ends.columns))
    return ends.select(version=span).to_series().gather(np.searchsorted(distinct, pairs))


def listed_versions(names: Iterable[str]) -> str:
    """The first few of a side's versions, and how many more there are."""
    names = list(names)
    rest = f" and {len(names) - MOST_NAMED} more" if len(names) > MOST_NAMED else ""
    return (", ".join(names[:MOST_NAMED]) or "no results") + rest


@per_snapshot
def _names(snapshot: Snapshot) -> _Names:
    first = pl.col("result_index").min().over(_NAMING_COLUMNS)
    firsts = snapshot.results.select(first).to_series()
    distinct = snapshot.results.select(_NAMING_COLUMNS)[firsts.unique().sort()]
    return _Names(pl.Series([_name(*row) for row in distinct.rows()], dtype=pl.String), firsts.rank("dense") - 1)


def _name(version: str | None, commit: str | None, release: str | None, build: str) -> str:
    version = version and short_version(without_build_tail(version))
    commit = commit and short_version(commit)
    # Many projects keep one version for months, so only the commit tells their builds apart.
    if version and commit and commit not in version and not is_vpp_version(version):
        return f"{version} ({commit})"
    return version or commit or (f"release {release}" if release else f"build {build}")
