"""What a lake has of a link's selections, and the filters that show them together."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import polars as pl

from benchlake.dash_app.old_links.vocabulary import Filters, either, selection_of
from benchlake.dash_app.pages.trending.kept import MOST_KEPT
from benchlake.etl.queries.measurements import select_points
from benchlake.etl.snapshot.caching import per_snapshot
from benchlake.etl.snapshot.matching import conditions, result_mask
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.csit.test_names import parse_test_id

# What may differ in the nearest thing to a selection, the least important first.
_DISPENSABLE = ("host", "dut_version", "release", "kind", "stream")
_NAMING = ("dut", "area", "test", "nic", "driver", "frame_size", "cores", "test_type")
_OF_A_TEST = (*_NAMING, "search")


class Union(NamedTuple):
    filters: Filters
    is_exact: bool
    """Filters select every combination of their values, which may be more than was asked for."""


def results_of(snapshot: Snapshot, filters: Filters) -> pl.DataFrame:
    """Failed ones included, so that a test that never passed is not called absent."""
    selection = selection_of(filters)
    if snapshot.tests.filter(conditions(snapshot, selection, ("testbed", *_OF_A_TEST))).is_empty():
        return snapshot.results.clear()  # Far quicker than going through the results.
    return snapshot.results.filter(result_mask(snapshot, selection))


def as_named_now(snapshot: Snapshot, filters: Filters) -> Filters:
    """A link knows a test by the name that it had at the time."""
    for former, present in _renamings(snapshot):
        if all(filters.get(key, value) == value for key, value in former.items()):
            return _without(filters, *_NAMING) | present
    return filters


@per_snapshot
def _renamings(snapshot: Snapshot) -> list[tuple[Filters, Filters]]:
    def filters(test_id: str, testbed: str) -> Filters:
        dimensions = parse_test_id(test_id, testbed)
        return {"testbed": testbed} | {key: value for key in _NAMING if (value := getattr(dimensions, key))}

    names = snapshot.results.select("testbed", "stored_test_id", "test_id").unique().cast(pl.String)
    renamed = names.filter(pl.col("stored_test_id") != pl.col("test_id")).drop_nulls()
    return [(filters(old, testbed), filters(new, testbed)) for testbed, old, new in renamed.rows()]


def nearest(snapshot: Snapshot, filters: Filters) -> Filters | None:
    """The same tests on other hosts, or else of another version, release or kind of job."""
    for key in _DISPENSABLE:
        if key in filters and len(results_of(snapshot, filters := _without(filters, key))):
            return filters
    return None


def union(snapshot: Snapshot, parts: Sequence[Filters]) -> Union:
    """The plainest filters that select all of `parts`, and if possible nothing else."""
    asked = pl.concat(_points(snapshot, part) for part in parts).n_unique()
    for filters in _candidates(snapshot, parts):
        if len(_points(snapshot, filters)) == asked:
            return Union(filters, True)
    return Union(filters, False)


def tests_of(snapshot: Snapshot, parts: Sequence[Filters]) -> pl.DataFrame:
    indexes = pl.concat(results_of(snapshot, part)["test_index"].unique(maintain_order=True) for part in parts)
    return snapshot.tests[indexes.unique(maintain_order=True)]


def _candidates(snapshot: Snapshot, parts: Sequence[Filters]) -> Iterator[Filters]:
    shared = [key for key in parts[0] if all(key in part for part in parts)]
    merged = {key: either(part[key] for part in parts) for key in shared}
    # CSIT-Dash ticks every host at first. Left out, the view goes on when the job moves to a new one.
    yield _without(merged, "host")
    yield merged
    ids = tests_of(snapshot, parts)["test_id"].unique(maintain_order=True)
    if len(ids) <= MOST_KEPT:
        yield _without(merged, *_OF_A_TEST) | {"test_id": either(ids)}


def _points(snapshot: Snapshot, filters: Filters) -> pl.Series:
    return select_points(snapshot, selection_of(filters))["point_index"]


def _without(filters: Filters, *keys: str) -> Filters:
    return {key: value for key, value in filters.items() if key not in keys}
