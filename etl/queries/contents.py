"""Which kinds of data a lake has, so that pages can hide empty views, and what it knows of its commits."""

from typing import NamedTuple

import polars as pl

from benchlake.etl.snapshot.caching import per_snapshot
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
    return commit_url(_repositories(snapshot).get(commit or ""), commit)


def commit_subject(snapshot: Snapshot, commit: str | None) -> str | None:
    """The first line of a commit's message, if any result brought it."""
    return _subjects(snapshot).get(commit or "")


def subject_at(snapshot: Snapshot, result_index: int) -> str | None:
    """The subject of the commit that a result measured."""
    return commit_subject(snapshot, snapshot.results["commit"][result_index])


@per_snapshot
def _subjects(snapshot: Snapshot) -> dict[str, str]:
    return dict(snapshot.results.select("commit", "commit_subject").drop_nulls().unique("commit", keep="first").rows())


@per_snapshot
def _repositories(snapshot: Snapshot) -> dict[str, str]:
    """Each commit's repository, as its first result names it. Simulated commits are left out."""
    known = snapshot.results.select("commit", "repository", "tags").drop_nulls(["commit", "repository"])
    firsts = known.unique("commit", keep="first").cast(pl.String)
    is_simulated = pl.col("tags").fill_null("").str.to_uppercase().str.split(LIST_SEPARATOR).list.contains("SIMULATED")
    return dict(firsts.filter(~is_simulated).select("commit", "repository").rows())
