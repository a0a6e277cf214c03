"""Which results count for a release: those of the version that it was measured on, without candidates and strays."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from benchlake.etl.snapshot.caching import per_snapshot
from benchlake.etl.snapshot.matching import result_mask
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.arrays import Mask
from benchlake.models.csit.vpp_versions import without_build_tail
from benchlake.models.dimensions import VERSIONED
from benchlake.models.release_versions import MeasuredVersion, has_digit, is_stray, is_unfinished, release_version
from benchlake.models.selection import Selection
from benchlake.models.versions import short_version, version_key

VERSION_KEYS = ("dut_version", "commit", "build")
"""The filter keys that choose a version. With one of them, a selection is not limited to the release's own."""


class SetAside(NamedTuple):
    """Results of a release that do not count, because they are of another version than the release's."""

    release: str
    version: str
    results: int
    tests: int
    is_stray: bool
    """False for an earlier version with runs of its own, such as a candidate."""
    is_unfinished: bool
    """True for a newer version of the release that is still being tested."""

    @property
    def text(self) -> str:
        count = f"{self.results:,} result{'s' * (self.results != 1)}"
        return f"{count} of release {self.release} with the version {short_version(self.version)}"


class _OtherVersions(NamedTuple):
    versions: list[SetAside]
    of_result: NDArray[np.int32]
    """For each result, its place in `versions`, or -1 if it counts."""


@per_snapshot
def releases(snapshot: Snapshot) -> list[str]:
    """The names of the lake's releases, oldest first: by their numbers, or by their first runs if one has none."""
    names: list[str] = snapshot.results["release"].drop_nulls().unique(maintain_order=True).to_list()
    return sorted(names, key=version_key) if all(map(has_digit, names)) else names


def releases_before(snapshot: Snapshot, name: str) -> list[str]:
    """The lake's releases before this one, which need not have results yet."""
    known = releases(snapshot)
    if name in known:
        return known[: known.index(name)]
    is_numbered = all(map(has_digit, (name, *known)))
    return [other for other in known if not is_numbered or version_key(other) < version_key(name)]


def selected_releases(snapshot: Snapshot, selection: Selection) -> list[str]:
    """The names of the releases that have a selected result, oldest first."""
    present = set(snapshot.results["release"].filter(result_mask(snapshot, selection)).unique())
    return [name for name in releases(snapshot) if name in present]


def release_version_mask(snapshot: Snapshot, selection: Selection) -> Mask:
    """`result_mask`, less the results of a release's other versions unless the selection names a version."""
    mask = result_mask(snapshot, selection)
    return mask if _names_version(selection) else mask & (_other_versions(snapshot).of_result < 0)


def set_aside(snapshot: Snapshot, selection: Selection) -> list[SetAside]:
    """The selected results that `release_version_mask` leaves out, by version."""
    versions, of_result = _other_versions(snapshot)
    if not versions or _names_version(selection):
        return []
    counts = np.bincount(of_result[result_mask(snapshot, selection) & (of_result >= 0)], minlength=len(versions))
    return [each._replace(results=count) for each, count in zip(versions, counts.tolist(), strict=True) if count]


def stray_warnings(snapshot: Snapshot, selection: Selection) -> list[str]:
    """A line for each stray version among the selected results."""
    strays = [each for each in set_aside(snapshot, selection) if each.is_stray]
    return [f"set aside: {each.text}; name it as dut_version to see them" for each in strays]


def _names_version(selection: Selection) -> bool:
    return any(map(selection.values, VERSION_KEYS))


@per_snapshot
def _other_versions(snapshot: Snapshot) -> _OtherVersions:
    """The versions that do not count. Each device under test numbers its own, so each has its own that does."""
    columns = ("result_index", "run_index", "test_index", "release", VERSIONED.key, "dut_version", "start_time")
    results = snapshot.results.select(columns).drop_nulls(["release", "dut_version"])
    names = {name: without_build_tail(name) for name in results["dut_version"].unique()}
    results = results.with_columns(pl.col("dut_version").cast(pl.String).replace(names))
    key = ("release", VERSIONED.key, "dut_version")
    in_run = pl.len().over("run_index", *key) / pl.len().over("run_index", "release", VERSIONED.key)
    measured = results.with_columns(in_run=in_run).group_by(key)
    table = measured.agg(
        results=pl.len(),
        tests=pl.col("test_index").n_unique(),
        fills_a_run=(pl.col("in_run") > 0.5).any(),
        last_run=pl.col("start_time").max(),
        indexes="result_index",
    )
    by_program = defaultdict(list)
    for release, program, *figures, indexes in table.sort(pl.col(key).cast(pl.String)).rows():
        by_program[release, program].append((MeasuredVersion(*figures), indexes))
    found = _OtherVersions([], np.full(len(snapshot.results), -1, np.int32))
    for (release, _), own in by_program.items():
        chosen = release_version(release, [version for version, _ in own])
        for version, indexes in own:
            if version is not chosen:
                found.of_result[indexes] = len(found.versions)
                flags = is_stray(version, chosen), is_unfinished(release, version, chosen)
                found.versions.append(SetAside(release, version.name, version.results, version.tests, *flags))
    return found
