"""The values that can make a side of a comparison."""

import polars as pl

from benchlake.etl.queries.comparisons.branches import IS_ON_MAIN, names_main
from benchlake.etl.queries.facets import FACET_KEYS, facets
from benchlake.etl.queries.measurements import select_results
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.dimensions import is_parameter_key
from benchlake.models.history.streams import MAIN_BRANCHES
from benchlake.models.selection import Selection


def side_choices(snapshot: Snapshot, where: Selection, key: str) -> pl.DataFrame:
    """Each `value` that a key has under the filters `where`, with its number of `tests`.

    Versions and builds come newest first, with `last_run`. Builds also have their `job`. Results without
    a branch are offered as `main`.
    """
    where = where.without(key.lower())
    if is_parameter_key(key) or (key in FACET_KEYS and key != "release"):
        options = next(iter(facets(snapshot, where, [key]).values()), [])
        if key == "branch" and not any(names_main(value) for value, _ in options):
            on_main = select_results(snapshot, where).filter(IS_ON_MAIN)["test_index"].n_unique()
            options = [(MAIN_BRANCHES[0], on_main), *options] if on_main else options
        return pl.DataFrame(options, {"value": pl.String, "tests": pl.Int64}, orient="row")
    results = select_results(snapshot, where).drop_nulls(key)
    groups = results.group_by(*(["job"] if key == "build" else []), value=key)
    counted = groups.agg(tests=pl.col("test_index").n_unique(), last_run=pl.col("start_time").max())
    return counted.sort("last_run", "value", descending=True)
