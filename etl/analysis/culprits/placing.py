"""An alert's place in the code: its range as measurements narrow it, its commits ranked, and its culprit."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import polars as pl

from benchlake.etl.analysis.culprits.paired_builds import Pin, pins_of_paired_builds
from benchlake.etl.analysis.culprits.ranges import Ancestry
from benchlake.etl.snapshot.alerts import Alert
from benchlake.etl.snapshot.code import commit_records, commit_subject
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.code.pins import Code, CodeRange, narrowed
from benchlake.models.code.ranking import Leads, RankedCommit, clear_leader, rank_commits

# A longer range is months of work, which a measurement must narrow first. Every analysis ranks every alert's.
MOST_RANKED = 2000
# Without a suspect, commits are ranked by the names of this many of the clearest tests.
TESTS_NAMED = 20
ONLY_COMMIT = "the only commit in the range"
MEASURED = "measured to bring the change"


def place_alert(snapshot: Snapshot, alert: Alert, changes: pl.DataFrame, bisections: Sequence[Pin] = ()) -> Alert:
    """The alert with its range, its count of commits and its culprit. `changes` are those that moved its way.

    It starts from the alert's two runs, so it can be called again when there are more `bisections`.
    """
    ancestry = Ancestry(snapshot)
    whole = CodeRange(ancestry.code_at(alert.good_result_index), ancestry.code_at(alert.bad_result_index))
    if not (whole.good.commit and whole.bad.commit):
        return alert
    if alert.blames_machine:
        return replace(alert, commits=ancestry.count(whole))
    span = whole
    used: Pin | None = None
    for pin in chain(bisections, () if alert.drift else pins_of_paired_builds(snapshot, ancestry, changes)):
        if found := _narrowed_by(ancestry, span, pin, is_first=used is None):
            span = found
            used = pin
        if used and _count(ancestry, span, used) == 1:
            break
    alert = replace(alert, good_commit=span.good.commit, bad_commit=span.bad.commit, commits=ancestry.count(whole))
    if used:
        alert = _with_narrower_range(alert, span, used, _count(ancestry, span, used))
    culprit, reason = _culprit(snapshot, ancestry, alert, span, changes)
    return replace(alert, culprit=culprit, culprit_reason=reason, culprit_subject=commit_subject(snapshot, culprit))


def ranked_commits(snapshot: Snapshot, alert: Alert, changes: pl.DataFrame) -> list[RankedCommit]:
    """The commits of the alert's range, the likeliest first. Empty if the lake lacks them, or they are too many."""
    commits = Ancestry(snapshot).commits_in(range_of(alert))
    if not commits or len(commits) > MOST_RANKED:
        return []
    ranked = rank_commits(commit_records(snapshot, commits), _leads(snapshot, alert, changes))
    return sorted(ranked, key=lambda each: each.commit.hash != alert.culprit)


def without_unranked_files(snapshot: Snapshot) -> Snapshot:
    """The snapshot, with the files of only those commits that lie between some alert's two runs."""
    if snapshot.commits.is_empty():
        return snapshot
    ancestry = Ancestry(snapshot)
    ends = snapshot.alerts.select("good_result_index", "bad_result_index").rows()
    ranges = (ancestry.commits_in(CodeRange(*map(ancestry.code_at, pair))) or [] for pair in ends)
    ranked = pl.Series([commit for own in ranges if len(own) <= MOST_RANKED for commit in own], dtype=pl.String)
    files = pl.when(pl.col("commit").is_in(ranked.implode())).then("files")
    return replace(snapshot, commits=snapshot.commits.with_columns(files))


def range_of(alert: Alert) -> CodeRange:
    return CodeRange(Code(alert.good_commit, alert.last_good), Code(alert.bad_commit, alert.first_bad))


def _narrowed_by(ancestry: Ancestry, span: CodeRange, pin: Pin, *, is_first: bool) -> CodeRange | None:
    """The range after a pin. One that lies exactly on the range narrows nothing, but confirms it."""
    if pin.run_index is None and not all(map(ancestry.is_stored, (*span, *pin.span))):
        return pin.span if is_first else None  # a bisection had the checkout, so it lay inside the range
    if all(map(ancestry.is_stored, span)) and not all(map(ancestry.is_stored, pin.span)):
        return None  # a patch that was never merged, or not as it was measured
    if found := narrowed(span, pin.span, ancestry.contains):
        return found
    shared_ends = [[ancestry.is_same(own, measured) for measured in pin.span] for own in span]
    if is_first and shared_ends[0][0] and shared_ends[1][1]:
        return span
    # Noise can put a trend's step a run early or late, even between two runs of one commit. Pairs know better.
    is_beside = pin.run_index is None and (shared_ends[0][1] or shared_ends[1][0])
    return pin.span if is_first and is_beside else None


def _count(ancestry: Ancestry, span: CodeRange, pin: Pin) -> int | None:
    return ancestry.count(span) or (pin.commits if span == pin.span else None)


def _with_narrower_range(alert: Alert, span: CodeRange, pin: Pin, commits: int | None) -> Alert:
    """The alert with the range that a measurement left, and a sentence that says so."""
    left = "one commit" if commits == 1 else f"{commits:,} commits" if commits else "fewer commits"
    if commits and alert.commits is not None and commits >= alert.commits:
        text = f"{pin.source} measured the change across {left}."
    else:
        earlier = f" from {alert.commits:,} commits" if alert.commits else ""
        text = f"{pin.source} narrowed the range{earlier} to {left}."
    return replace(
        alert,
        last_good=span.good.version or span.good.commit or alert.last_good,
        first_bad=span.bad.version or span.bad.commit or alert.first_bad,
        commits=commits,
        narrowed=text,
        narrowing_run_index=pin.run_index,
    )


def _culprit(
    snapshot: Snapshot, ancestry: Ancestry, alert: Alert, span: CodeRange, changes: pl.DataFrame
) -> tuple[str | None, str | None]:
    """The commit to blame and why, where one clearly leads."""
    only = ancestry.only_commit(span) or (span.bad.commit if alert.commits == 1 else None)
    if alert.narrowed and only:
        return only, MEASURED
    if alert.drift:
        return None, None
    ranked = ranked_commits(snapshot, replace(alert, culprit=None), changes) if alert.suspect or only else []
    if leader := clear_leader(ranked):
        return leader.hash, next(each.reason for each in ranked if each.commit.hash == leader.hash)
    is_code = not ranked or any(each.commit.changes_code for each in ranked)
    return (only, ONLY_COMMIT) if only and is_code and _is_surely_placed(snapshot, alert, changes) else (None, None)


def _is_surely_placed(snapshot: Snapshot, alert: Alert, changes: pl.DataFrame) -> bool:
    """True if some series leaves no doubt that the alert's first bad commit is the first at the new level."""
    commits = snapshot.results["commit"]
    sure = changes.filter("confirmed", pl.col("earliest") == pl.col("latest"))
    ends = zip(commits.gather(sure["previous_result_index"]), commits.gather(sure["result_index"]), strict=True)
    return (alert.good_commit, alert.bad_commit) in ends


def _leads(snapshot: Snapshot, alert: Alert, changes: pl.DataFrame) -> Leads:
    clearest = changes.sort("evidence", descending=True, maintain_order=True).head(TESTS_NAMED)
    names = snapshot.series.select("test", "area", "suite")[clearest["series_index"]]
    words = dict.fromkeys(name for row in names.rows() for name in row if name)
    return Leads(alert.suspect, alert.suspect_file, tuple(alert.callers), tuple(words))
