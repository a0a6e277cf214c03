"""Where the sign-off of a comparison stands: what holds it, who has approved it, and what has changed since."""

import re
from collections.abc import Sequence
from datetime import datetime
from hashlib import blake2s

import msgspec
import numpy as np
import polars as pl

from benchlake.etl.queries.comparisons import Comparison, side_texts
from benchlake.etl.queries.comparisons.sides import ComparisonSide
from benchlake.etl.queries.comparisons.version_names import versions_of
from benchlake.etl.queries.findings.differences import differences
from benchlake.etl.queries.findings.review import Review, as_signed
from benchlake.etl.queries.releases.versions import release_version_mask, releases
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.triage.signoffs import BLOCKS, SIGNOFFS, Approval, SignedBuild, SignedState, SignoffRecord
from benchlake.models.comparison import BETTER, UNCLEAR, WORSE
from benchlake.models.selection import Selection

_VERSION_FILTERS = ("release", "dut_version", "commit")
_SIDES = ("ref", "cmp")
_TIME_OF_DAY = re.compile(r"^((?:since|until)=[0-9-]+)T.*")


class StandingApproval(msgspec.Struct, frozen=True):
    """Someone's newest approval, with what the comparison showed then."""

    author: str
    time: datetime
    note: str
    state: SignedState
    differences: list[str]
    """A sentence for each way in which it has changed since."""


class NotedRows(msgspec.Struct, frozen=True):
    """One note, and the rows that have it."""

    text: str
    tests: list[str]
    rows: int


class Signoff(msgspec.Struct, frozen=True):
    """The record that `benchlake signoff` prints and the page downloads."""

    status: str
    """`held`, `ready`, `approved`, or `changed since approval`."""
    ref: str
    cmp: str
    filters: list[str]
    held_by: list[str]
    """Why a release has to wait. `--check` passes if this is empty."""
    approvals: list[StandingApproval]
    notes: list[NotedRows]
    state: SignedState
    """As it is now."""

    @property
    def fingerprint(self) -> str:
        """A short text that changes whenever an approval would record something else."""
        return blake2s(msgspec.json.encode(self.state), digest_size=8).hexdigest()


def signoff_of(review: Review) -> Signoff:
    comparison = review.comparison
    state = SignedState(
        ref_versions=tuple(comparison.sides[0].versions),
        cmp_versions=tuple(comparison.sides[1].versions),
        counts=comparison.summary.counts,
        findings=tuple(map(as_signed, review.findings)),
        warnings=tuple(review.warnings),
        builds=tuple(
            build
            for name, side in zip(_SIDES, comparison.sides, strict=True)
            for build in _builds(comparison, name, side)
        ),
    )
    approvals = [
        StandingApproval(each.author, each.time, each.note, each.state, differences(each.state, state))
        for each in approvals_of(subject_of(comparison), review.context.journals.read(SIGNOFFS))
        if each.state
    ]
    held_by = holds_of(state)
    if approvals:
        status = "changed since approval" if all(each.differences for each in approvals) else "approved"
    else:
        status = "held" if held_by else "ready"
    filters = [f"{key}={value}" for key, value in comparison.question.pairs if key not in _SIDES]
    return Signoff(status, *comparison.labels, filters, held_by, approvals, noted_rows(review), state)


def holds_of(state: SignedState) -> list[str]:
    """A line for each thing that a release has to wait for."""
    holding = [each for each in state.findings if each.holds]
    lines = [f"{each.id} {'blocks' if each.decision == BLOCKS else 'is undecided'}: {each.title}" for each in holding]
    # Without this, a release with no results, or a mistyped one, would have nothing against it.
    if not any(state.counts[verdict] for verdict in (WORSE, BETTER, UNCLEAR)):
        lines.append("no row could be judged")
    return lines


def subject_of(comparison: Comparison) -> str:
    """What an approval is of. A release is one subject through all its versions, however they were selected."""
    names = []
    for selection, side in zip(comparison.question.selections, comparison.sides, strict=True):
        releases = side.tests["release"].unique()
        if len(releases) == 1 and releases[0] is not None:
            selection = selection.without(*_VERSION_FILTERS).narrowed(release=releases[0])
        names.append(_name_of(selection))
    options = [
        f"{key}={value}" for key, value in comparison.question.pairs if key in ("normalise", "drop_outliers", "least")
    ]
    return " ".join([" > ".join(names), *options])


def approvals_of(subject: str, records: Sequence[SignoffRecord]) -> list[Approval]:
    """Each author's newest record of approval for a subject, unless it is a withdrawal. The newest comes first."""
    newest = {each.author: each for each in records if isinstance(each, Approval) and each.subject == subject}
    return sorted((each for each in newest.values() if each.state), key=lambda each: each.time, reverse=True)


def unapproved_release(snapshot: Snapshot, records: Sequence[SignoffRecord]) -> str | None:
    """The newest release, if it has one before it and nobody has approved its present version."""
    if len(names := releases(snapshot)) < 2:
        return None
    sides = [Selection((("release", name),)) for name in names[-2:]]
    approvals = approvals_of(" > ".join(map(_name_of, sides)), records)
    signed = [version for each in approvals if each.state for version in each.state.cmp_versions]
    if not signed:
        return names[-1]
    newest = snapshot.results["result_index"].filter(release_version_mask(snapshot, sides[1])).tail(1)
    return None if any(version.endswith(versions_of(snapshot, newest).item()) for version in signed) else names[-1]


def noted_rows(review: Review) -> list[NotedRows]:
    """The notes on the comparison's rows, in the order of the rows."""
    if not review.notes.present:
        return []
    name = pl.concat_str("test_id", "testbed", separator=" on ", ignore_nulls=True)
    noted = review.rows.drop_nulls("note").group_by("note", maintain_order=True)
    return [NotedRows(*row) for row in noted.agg(name.unique(maintain_order=True), pl.len()).rows()]


def _name_of(selection: Selection) -> str:
    """Times count by their day, or one such as `30d` would make another subject every second."""
    texts = [_TIME_OF_DAY.sub(r"\1", text) for text in side_texts(selection)]
    return " ".join(sorted(text.casefold() for text in texts))


def _builds(comparison: Comparison, name: str, side: ComparisonSide) -> list[SignedBuild]:
    snapshot = comparison.snapshot
    runs = snapshot.results["run_index"].to_numpy()
    results = np.bincount(runs[side.mask], minlength=len(snapshot.runs))
    # The sum of the values' bits does not depend on their order, as that of the values would.
    sums = np.zeros(len(results), np.uint64)
    np.add.at(sums, runs[side.values["result_index"].to_numpy()], side.values["value"].to_numpy().view(np.uint64))
    used = np.flatnonzero(results)
    builds = snapshot.runs.select("job", "build")[used].rows()
    found = [
        SignedBuild(name, job, build, int(results[run]), f"{sums[run]:016x}")
        for run, (job, build) in zip(used, builds, strict=True)
    ]
    return sorted(found, key=lambda build: build.job)
