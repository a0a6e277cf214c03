"""What a branch means as a side: its present level, or the level that the other side branched from."""

import numpy as np
import polars as pl

from benchlake.etl.queries.comparisons.version_names import versions_of
from benchlake.etl.queries.releases.versions import VERSION_KEYS, release_version_mask
from benchlake.etl.snapshot.code import commit_graph
from benchlake.etl.snapshot.matching import named_values
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.arrays import Mask
from benchlake.models.history.streams import MAIN_BRANCHES
from benchlake.models.selection import Selection

IS_ON_MAIN = pl.col("trending") & (pl.col("branch").is_null() | pl.col("branch").is_in(MAIN_BRANCHES))
"""True for the results of a trend that name a main branch, or none."""
_OTHER_STREAM_KEYS = ("release", "stream", "side", "kind")
"""With one of these, a side may mean results of its branch that are outside the trend."""


def names_main(text: str) -> bool:
    return text.casefold() in MAIN_BRANCHES


def selected_mask(snapshot: Snapshot, selection: Selection) -> Mask:
    """The results that one side selects. `main` also stands for a trend that is called `master`, or has no branch."""
    mask = release_version_mask(snapshot, selection)
    branches = [name for text in selection.values("branch") for name in named_values(snapshot, "branch", text)]
    if any(map(names_main, branches)):
        is_on_main = snapshot.results.select(IS_ON_MAIN).to_series().to_numpy()
        mask = mask | (is_on_main & release_version_mask(snapshot, selection.without("branch")))
    if len(branches) == 1 and not any(map(selection.values, (*VERSION_KEYS, *_OTHER_STREAM_KEYS))):
        # Releases, per-patch builds and the pull requests of forks can carry the trunk's name too.
        in_trend = mask & snapshot.results["trending"].to_numpy()
        return in_trend if in_trend.any() else mask
    return mask


def says_when(selection: Selection) -> bool:
    """True if a selection names a version, a build or a period."""
    return bool(selection.since or selection.until or any(map(selection.values, (*VERSION_KEYS, "release"))))


def up_to_merge_base(snapshot: Snapshot, own: Mask, other: Mask) -> Mask:
    """Of a trend's results, those that the other side's newest commit contains. All of them if that is not known."""
    graph = commit_graph(snapshot)
    if not len(graph) or not other.any():
        return own
    newest = snapshot.results.select("commit", "trending").row(int(np.flatnonzero(other)[-1]), named=True)
    if newest["trending"] or (head := graph.find(newest["commit"])) is None:
        return own
    ancestors = graph.ancestors(head)
    commits = snapshot.results["commit"]
    shared = [name for name in commits.filter(own).unique().drop_nulls() if graph.find(name) in ancestors]
    results = snapshot.results.select("test_index", "trending", is_shared=commits.is_in(shared).fill_null(False))
    # A test that began after the merge base keeps its runs. Otherwise it would pass for new on the branch.
    is_kept = pl.col("is_shared") | ~pl.col("trending") | ~pl.col("is_shared").any().over("test_index")
    kept = own.copy()
    kept[own] = results.filter(own).select(is_kept).to_series().to_numpy()
    return kept


def newest_versions(snapshot: Snapshot, mask: Mask) -> Mask:
    """The results of trends, and of each other stream those of its newest version: a branch is its last push."""
    results = snapshot.results.select("result_index", "stream", "testbed", "job").filter(
        pl.lit(pl.Series(mask)) & ~snapshot.results["trending"]
    )
    named = results.with_columns(version=versions_of(snapshot, results["result_index"]))
    older = named.filter(pl.col("version") != pl.col("version").last().over("stream", "testbed", "job"))
    kept = mask.copy()
    kept[older["result_index"].to_numpy()] = False
    return kept


def at_last_level(snapshot: Snapshot, values: pl.DataFrame) -> pl.DataFrame:
    """Of each series' values, those since its last confirmed change. The columns are those of `Points.of_results`."""
    newest = values.group_by("series_index").agg(newest=pl.col("point_index").max())
    changes = snapshot.changes.filter("confirmed").join(newest, "series_index")
    # A drift reaches its new level only at its end.
    start = pl.when("drift").then(pl.min_horizontal("latest", "newest")).otherwise("point_index")
    began = changes.filter(pl.col("point_index") <= pl.col("newest")).group_by("series_index").agg(start=start.max())
    starts = np.zeros(len(snapshot.series), np.int64)
    starts[began["series_index"].to_numpy()] = began["start"].to_numpy()
    return values.filter(values["point_index"].to_numpy() >= starts[values["series_index"].to_numpy()])


def spans_step(snapshot: Snapshot, series: pl.DataFrame) -> pl.Series:
    """For each row, whether a confirmed change of its series lies between `first_result` and `last_result`."""
    if not series["trending"].any():
        return series["trending"]
    row_of_series = np.full(len(snapshot.series), -1)
    row_of_series[series["series_index"].to_numpy()] = np.arange(len(series))
    changes = snapshot.changes
    rows = row_of_series[changes["series_index"].to_numpy()]
    is_after_first = series["first_result"].to_numpy()[rows] <= changes["previous_result_index"].to_numpy()
    is_before_last = changes["result_index"].to_numpy() <= series["last_result"].to_numpy()[rows]
    spans = np.zeros(len(series), bool)
    spans[rows[(rows >= 0) & changes["confirmed"].to_numpy() & is_after_first & is_before_last]] = True
    return pl.Series(spans)
