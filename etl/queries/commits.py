"""What became of one commit: the first runs that contained it, and the alerts whose range holds it."""

from collections.abc import Iterable
from typing import NamedTuple

import polars as pl

from benchlake.etl.analysis.culprits.placing import range_of, ranked_commits
from benchlake.etl.analysis.culprits.ranges import Ancestry, is_same_commit
from benchlake.etl.lake.commits import read_stored_commits
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.snapshot.alerts import Alert
from benchlake.etl.snapshot.code import commit_graph, commit_records, commit_rows
from benchlake.etl.snapshot.matching import result_mask
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.triage.triaged_alerts import TriagedAlert, TriagedAlerts
from benchlake.models.code.commits import Commit, from_table
from benchlake.models.code.ranking import RankedCommit
from benchlake.models.selection import Selection


class CommitOutcome(NamedTuple):
    runs: pl.DataFrame
    """Those that measured it or first contained it, oldest first: job, build, testbed, commit, side, time and tests."""
    alerts: pl.DataFrame
    """Those whose range holds it, with `is_culprit`, and its `rank` and `reason` there."""
    has_trend: bool
    """Whether any of those runs continues a trend, so that a change could have been seen."""


def ranking_of(snapshot: Snapshot, triaged: TriagedAlerts, alert: Alert) -> list[RankedCommit]:
    """The commits of an alert's range, the likeliest first. Empty unless the lake has them."""
    return ranked_commits(snapshot, alert, triaged.changes.filter(alert=alert.id, direction=alert.direction))


def alerts_holding(snapshot: Snapshot, triaged: TriagedAlerts, names: Iterable[str]) -> list[str]:
    """The ids of the alerts whose range holds one of these commits, after any narrowing."""
    graph = commit_graph(snapshot)
    ancestry = Ancestry(snapshot)
    names = list(names)
    containing = [graph.containing(commit) for commit in map(graph.find, names) if commit]

    def holds(alert: Alert) -> bool:
        if is_same_commit(alert.good_commit, alert.bad_commit):
            return False
        good = graph.find(alert.good_commit)
        bad = graph.find(alert.bad_commit)
        if good and any(bad in own and good not in own for own in containing):
            return ancestry.commits_in(range_of(alert)) is not None
        return any(is_same_commit(name, end) for name in names for end in (alert.bad_commit, alert.culprit))

    return [
        alert.id
        for alert in TriagedAlert.from_table(triaged.alerts)
        if holds(alert) or (alert.ranges and any(holds(each.summary) for each in triaged.ranges_of(alert)))
    ]


def stored_commit(lake: LakeStore, snapshot: Snapshot, name: str) -> Commit | None:
    """The commit with this hash or tag, if the lake has it. Its files are read from the lake where need be."""
    if (commit := commit_graph(snapshot).find(name)) is None:
        return None
    if found := commit_records(snapshot, [commit]):
        return found[0]
    row = commit_rows(snapshot, [commit])
    stored = read_stored_commits(lake, month_of=row["time"].item()).filter(commit=commit)
    return from_table(stored if len(stored) else row.drop("files"))[0]


def commit_outcome(snapshot: Snapshot, triaged: TriagedAlerts, name: str) -> CommitOutcome:
    """What became of the commit with this hash or tag."""
    name = commit_graph(snapshot).find(name) or name
    results = snapshot.results.filter(result_mask(snapshot, Selection((("commit", name),))))
    runs = results.group_by("job", "build", "testbed", "commit", "side").agg(
        pl.col("start_time").min(), tests=pl.col("test_id").n_unique()
    )
    runs = runs.with_columns(pl.col(pl.Categorical).cast(pl.String)).sort("start_time", "job", "build", "testbed")
    debuts = snapshot.results.group_by("test_index").agg(pl.col("result_index").min())
    has_trend = results.join(debuts, "result_index", "anti")["trending"].any()
    return CommitOutcome(runs, _alerts_of(snapshot, triaged, name), has_trend)


def _alerts_of(snapshot: Snapshot, triaged: TriagedAlerts, name: str) -> pl.DataFrame:
    def standing(alert: Alert) -> tuple[bool, int | None, str | None]:
        is_culprit = is_same_commit(name, alert.culprit)
        for rank, each in enumerate(ranking_of(snapshot, triaged, alert), 1):
            if each.commit.hash == name:
                return is_culprit, rank, each.reason
        return is_culprit, None, None

    alerts = triaged.alerts.filter(pl.col("id").is_in(alerts_holding(snapshot, triaged, [name])))
    schema = {"is_culprit": pl.Boolean, "rank": pl.Int64, "reason": pl.String}
    standings = pl.DataFrame(list(map(standing, Alert.from_table(alerts))), schema, orient="row")
    shown = alerts.select(
        "id", "title", "direction", "status", "change_percent", "suspect", "culprit", "blames_machine"
    )
    return shown.hstack(standings).sort("is_culprit", alerts["impact"], descending=True)
