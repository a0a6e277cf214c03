"""Which kinds of data a lake has, so that pages can hide empty views, and what it knows of its commits."""

from typing import NamedTuple

import polars as pl

from benchlake.etl.snapshot.caching import per_snapshot
from benchlake.etl.snapshot.code import commit_graph
from benchlake.etl.snapshot.schemas import LIST_SEPARATOR
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.metrics import describe
from benchlake.models.versions import commit_url


class Contents(NamedTuple):
    """Whether any result has each of these."""

    releases: bool
    telemetry: bool
    network_metrics: bool
    """CSIT's rates, bandwidths or latencies. Only these can be normalised to a clock."""


@per_snapshot
def contents(snapshot: Snapshot) -> Contents:
    results = snapshot.results
    return Contents(
        releases=results["release"].count() > 0,
        telemetry=bool(results["has_telemetry"].any()),
        network_metrics=any(describe(metric).family != "other" for metric in snapshot.series["metric"].unique()),
    )


def commit_page(snapshot: Snapshot, commit: str | None) -> str | None:
    """The web address of a commit. A simulated one does not exist, so it has none."""
    repositories = _repositories(snapshot)
    if commit in repositories or not (whole := commit_graph(snapshot).find(commit)):
        return commit_url(repositories.get(commit or ""), commit)
    # No result measured it, so it takes the repository of one that contains it.
    graph = commit_graph(snapshot)
    containing = graph.containing(whole)
    return commit_url(next((url for name, url in repositories.items() if graph.find(name) in containing), None), whole)


@per_snapshot
def _repositories(snapshot: Snapshot) -> dict[str, str]:
    """Each commit's repository, as its first result names it. Simulated commits are left out."""
    known = snapshot.results.select("commit", "repository", "tags").drop_nulls(["commit", "repository"])
    firsts = known.unique("commit", keep="first").cast(pl.String)
    is_simulated = pl.col("tags").fill_null("").str.to_uppercase().str.split(LIST_SEPARATOR).list.contains("SIMULATED")
    return dict(firsts.filter(~is_simulated).select("commit", "repository").rows())
