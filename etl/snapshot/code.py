"""What a snapshot knows of the code: its commits' ancestry, and the first results that contained a commit."""

from collections.abc import Sequence

import polars as pl

from benchlake.etl.snapshot.caching import per_snapshot
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.code.commits import Commit, from_table
from benchlake.models.code.graph import CommitGraph, CommitLinks


def graph_of(commits: pl.DataFrame) -> CommitGraph:
    """The ancestry in rows of STORED_COMMITS."""
    rows = commits.select("commit", "parents", pl.col("time").dt.epoch("us"), "tags").iter_rows()
    return CommitGraph(map(CommitLinks._make, rows))


@per_snapshot
def commit_graph(snapshot: Snapshot) -> CommitGraph:
    return graph_of(snapshot.commits)


def commit_records(snapshot: Snapshot, hashes: Sequence[str]) -> list[Commit]:
    """The commits with these whole hashes, in this order. Empty unless the snapshot has the files of them all."""
    rows = commit_rows(snapshot, hashes)
    return [] if rows["files"].has_nulls() else from_table(rows)


def commit_rows(snapshot: Snapshot, hashes: Sequence[str]) -> pl.DataFrame:
    """The rows of `snapshot.commits` with these whole hashes, in this order."""
    rows = _rows_by_hash(snapshot)
    return snapshot.commits[pl.Series([rows[commit] for commit in hashes], dtype=pl.UInt32)]


def commit_subject(snapshot: Snapshot, name: str | None) -> str | None:
    """The first line of a commit's message, if the lake has the commit or any result brought it."""
    if commit := commit_graph(snapshot).find(name):
        return str(snapshot.commits["subject"][_rows_by_hash(snapshot)[commit]])
    return _subjects_in_results(snapshot).get(name or "")


def first_results_with(snapshot: Snapshot, commit: str) -> pl.Series:
    """The `result_index` of each test's first result that contained a stored commit.

    The test's previous result must be known to lack it, so a test that began later has none.
    """
    containing = commit_graph(snapshot).containing(commit)
    measured = _measured_commits(snapshot)
    with_it = [name for name, whole in measured.items() if whole in containing]
    results = snapshot.results.select("result_index", "test_index", "commit").filter(
        pl.col("commit").is_in(list(measured))
    )
    has_it = pl.col("commit").is_in(with_it)
    is_first = has_it & (has_it.cum_sum() == 1) & ~has_it.shift(1)
    return results.filter(is_first.over("test_index"))["result_index"]


@per_snapshot
def _subjects_in_results(snapshot: Snapshot) -> dict[str, str]:
    return dict(snapshot.results.select("commit", "commit_subject").drop_nulls().unique("commit", keep="first").rows())


@per_snapshot
def _rows_by_hash(snapshot: Snapshot) -> dict[str, int]:
    return {commit: row for row, commit in enumerate(snapshot.commits["commit"].to_list())}


@per_snapshot
def _measured_commits(snapshot: Snapshot) -> dict[str, str]:
    """The whole hash for each name under which results know a stored commit."""
    graph = commit_graph(snapshot)
    names = snapshot.results["commit"].unique().drop_nulls().to_list()
    return {name: commit for name in names if (commit := graph.find(name))}
