"""Which results count for a release: those of its newest version, so that release candidates are not pooled with it."""

import polars as pl

from benchlake.etl.snapshot.caching import per_snapshot
from benchlake.etl.snapshot.matching import result_mask
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.arrays import Mask
from benchlake.models.csit.vpp_versions import without_build_tail
from benchlake.models.dimensions import VERSIONED
from benchlake.models.selection import Selection
from benchlake.models.versions import natural_key, version_key

VERSION_KEYS = ("dut_version", "commit", "build")
"""The filter keys that choose a version. With one of them, a selection is not limited to the newest."""


@per_snapshot
def releases(snapshot: Snapshot) -> list[str]:
    """The names of the lake's releases, oldest first."""
    return sorted(snapshot.results["release"].drop_nulls().unique().to_list(), key=natural_key)


def selected_releases(snapshot: Snapshot, selection: Selection) -> list[str]:
    """The names of the releases that have a selected result, oldest first."""
    present = snapshot.results["release"].filter(result_mask(snapshot, selection)).unique().drop_nulls()
    return sorted(present, key=natural_key)


def newest_version_mask(snapshot: Snapshot, selection: Selection) -> Mask:
    """`result_mask`, less the results of a release's older versions unless the selection names a version."""
    mask = result_mask(snapshot, selection)
    return mask if any(map(selection.values, VERSION_KEYS)) else mask & ~_superseded_mask(snapshot)


@per_snapshot
def _superseded_mask(snapshot: Snapshot) -> Mask:
    """True for each result that is not of its release's newest version.

    Each device under test numbers its own versions, so each has its own newest.
    """
    results = snapshot.results.select("release", VERSIONED.key, "dut_version")
    versions = results.drop_nulls(["release", "dut_version"]).unique()
    superseded = pl.lit(False)
    for (release, program), own in versions.group_by("release", VERSIONED.key):
        names = own["dut_version"].to_list()
        newest = without_build_tail(max(names, key=version_key))
        if older := [name for name in names if without_build_tail(name) != newest]:
            is_own = (pl.col("release") == release) & pl.col(VERSIONED.key).eq_missing(program)
            superseded |= is_own & pl.col("dut_version").is_in(older)
    return results.with_columns(superseded=superseded.fill_null(False))["superseded"].to_numpy()
