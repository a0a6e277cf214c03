"""Finds a link's selections in the lake, and the filters that show them together."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import polars as pl

from benchlake.dash_app.old_links.vocabulary import Filters, any_of, selection_of
from benchlake.dash_app.pages.trending.kept import MOST_KEPT
from benchlake.etl.queries.measurements import select_points
from benchlake.etl.snapshot.caching import per_snapshot
from benchlake.etl.snapshot.matching import conditions, result_mask
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.csit.test_names import parse_test_id

# The filters that `nearest_filters` may drop, the least important first.
_RELAXABLE_KEYS = ("host", "dut_version", "release", "kind", "stream")
# The filters that are parsed from a test's id, and so may change when it is renamed.
_NAME_KEYS = ("dut", "area", "test", "nic", "driver", "frame_size", "cores", "test_type")
_TEST_KEYS = (*_NAME_KEYS, "search")


class CombinedFilters(NamedTuple):
    """One set of filters that selects several series."""

    filters: Filters
    is_exact: bool
    """False if they select more than was asked for, as filters select every combination of their values."""


def results_of(snapshot: Snapshot, filters: Filters) -> pl.DataFrame:
    """The results that the filters select.

    Failed ones are included, so that a test that never passed is not reported as absent.
    """
    selection = selection_of(filters)
    if snapshot.tests.filter(conditions(snapshot, selection, ("testbed", *_TEST_KEYS))).is_empty():
        return snapshot.results.clear()  # Far quicker than going through the results.
    return snapshot.results.filter(result_mask(snapshot, selection))


def apply_renamings(snapshot: Snapshot, filters: Filters) -> Filters:
    """The filters with a renamed test's present name in place of the one that it had when the link was made."""
    for former, present in _renamings(snapshot):
        if all(filters.get(key, value) == value for key, value in former.items()):
            return _without(filters, *_NAME_KEYS) | present
    return filters


@per_snapshot
def _renamings(snapshot: Snapshot) -> list[tuple[Filters, Filters]]:
    """For each renamed test, the filters of its former name and those of its present one."""

    def filters(test_id: str, testbed: str) -> Filters:
        dimensions = parse_test_id(test_id, testbed)
        return {"testbed": testbed} | {key: value for key in _NAME_KEYS if (value := getattr(dimensions, key))}

    names = snapshot.results.select("testbed", "stored_test_id", "test_id").unique().cast(pl.String)
    renamed = names.filter(pl.col("stored_test_id") != pl.col("test_id")).drop_nulls()
    return [(filters(old, testbed), filters(new, testbed)) for testbed, old, new in renamed.rows()]


def nearest_filters(snapshot: Snapshot, filters: Filters) -> Filters | None:
    """Wider filters that do select results, or None if there are none.

    They select the same tests on other hosts, or else of another version, release or kind of job.
    """
    for key in _RELAXABLE_KEYS:
        if key in filters:
            filters = _without(filters, key)
            if len(results_of(snapshot, filters)):
                return filters
    return None


def combine_filters(snapshot: Snapshot, parts: Sequence[Filters]) -> CombinedFilters:
    """The plainest filters that select all of `parts`, and if possible nothing else."""
    wanted_count = pl.concat(_point_indexes(snapshot, part) for part in parts).n_unique()
    for filters in _candidate_filters(snapshot, parts):
        if len(_point_indexes(snapshot, filters)) == wanted_count:
            return CombinedFilters(filters, True)
    return CombinedFilters(filters, False)


def tests_of(snapshot: Snapshot, parts: Sequence[Filters]) -> pl.DataFrame:
    """The rows of `snapshot.tests` that any of `parts` selects, in the order of `parts`."""
    indexes = pl.concat(results_of(snapshot, part)["test_index"].unique(maintain_order=True) for part in parts)
    return snapshot.tests[indexes.unique(maintain_order=True)]


def _candidate_filters(snapshot: Snapshot, parts: Sequence[Filters]) -> Iterator[Filters]:
    """Yield filters that select at least all of `parts`, the plainest first."""
    shared = [key for key in parts[0] if all(key in part for part in parts)]
    merged = {key: any_of(part[key] for part in parts) for key in shared}
    # CSIT-Dash ticks every host at first. Without that filter, the view follows a job to a new host.
    yield _without(merged, "host")
    yield merged
    ids = tests_of(snapshot, parts)["test_id"].unique(maintain_order=True)
    if len(ids) <= MOST_KEPT:
        yield _without(merged, *_TEST_KEYS) | {"test_id": any_of(ids)}


def _point_indexes(snapshot: Snapshot, filters: Filters) -> pl.Series:
    return select_points(snapshot, selection_of(filters))["point_index"]


def _without(filters: Filters, *keys: str) -> Filters:
    return {key: value for key, value in filters.items() if key not in keys}
