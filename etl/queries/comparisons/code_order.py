"""Putting results of different streams in the order of their code. A release runs long after its commits."""

from collections.abc import Sequence

import polars as pl

from benchlake.etl.snapshot.code import commit_graph
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.release_versions import has_order
from benchlake.models.versions import version_key


def places_in_code(
    snapshot: Snapshot, rows: pl.DataFrame, columns: Sequence[str], is_one_series: pl.Expr
) -> list[pl.Expr]:
    """These columns of result indexes as numbers that compare, within each row, in the order of the code.

    Within one series the indexes give that order. Otherwise it is the first of these that tells a row's results apart:
    their commits, their versions, and their places in the history.
    """
    indexes = pl.concat(rows[name] for name in columns).unique().sort()
    results = snapshot.results.select("commit", "commit_time", "dut_version")[indexes]
    scales = [_commit_times(snapshot, results), _version_ranks(results["dut_version"])]
    places = {name: indexes.search_sorted(rows[name]) for name in columns}
    chosen = {name: pl.col(name).cast(pl.Int64) for name in columns}
    for scale in reversed(scales):
        own = {name: pl.lit(scale.gather(places[name])) for name in columns}
        is_known = pl.all_horizontal(each.is_not_null() for each in own.values())
        is_telling = pl.min_horizontal(own.values()) < pl.max_horizontal(own.values())
        applies = is_known & is_telling & ~is_one_series
        chosen = {name: pl.when(applies).then(own[name]).otherwise(chosen[name]) for name in columns}
    return [place.alias(name) for name, place in chosen.items()]


def _commit_times(snapshot: Snapshot, results: pl.DataFrame) -> pl.Series:
    """In microseconds. A stored commit's time follows its ancestry."""
    graph = commit_graph(snapshot)
    stored = {name: graph.find(name) for name in results["commit"].unique().drop_nulls()}
    times = {name: graph.code_time(commit) for name, commit in stored.items() if commit}
    by_ancestry = results["commit"].cast(pl.String).replace_strict(times, default=None, return_dtype=pl.Int64)
    return by_ancestry.fill_null(results["commit_time"].dt.epoch("us"))


def _version_ranks(versions: pl.Series) -> pl.Series:
    ordered = sorted(filter(has_order, versions.unique().drop_nulls()), key=version_key)
    ranks = {name: rank for rank, name in enumerate(ordered)}
    return versions.cast(pl.String).replace_strict(ranks, default=None, return_dtype=pl.Int64)
