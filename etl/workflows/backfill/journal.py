"""What a backfill must remember beside its runs. It is kept in the lake, so any machine can resume."""

from collections.abc import Sequence
from hashlib import blake2b
from typing import NamedTuple, cast

import msgspec

from benchlake.etl.lake.journal import Journal
from benchlake.etl.workflows.backfill.known import SeriesName


class BackfillSite(NamedTuple):
    """A job on a testbed. It has one benchmark and one reference commit."""

    job: str
    testbed: str

    def __str__(self) -> str:
        return f"the job {self.job!r} on the testbed {self.testbed!r}"


# The names of these classes are their tags in the file.
class Definition(msgspec.Struct, tag=True):
    """What the site's runs measure, and the scale of their values. The last one counts."""

    job: str
    testbed: str
    command: str
    """The build and the benchmark, for people to read."""
    digest: str
    """Of all that says how they are run."""
    scripts: dict[str, str]
    """The digests of the scripts outside the repository that they name."""
    reference: str
    levels: list[tuple[SeriesName, float]]
    """The first values of the reference commit."""


class SkippedCommit(msgspec.Struct, tag=True):
    """A commit that could not be built or measured."""

    commit: str
    cause: str


class RetriedCommits(msgspec.Struct, tag=True):
    """Cancels the skips so far of these commits."""

    commits: list[str]


class Round(msgspec.Struct, tag=True):
    """Two neighbours that were measured back to back."""

    before: str
    after: str
    gaps: list[tuple[SeriesName, list[float]]]
    profiler: str | None
    profile_error: str | None
    """Why `profiler` gave no profile."""


class MergeSearch(msgspec.Struct, tag=True):
    """A search of what a merge brought in. The step lies between `good` and `bad`."""

    merge: str
    test_id: str
    good: str
    bad: str
    change_percent: float | None
    """None if the search found no narrower place than the merge."""


BackfillRecord = Definition | SkippedCommit | RetriedCommits | Round | MergeSearch


def journal_of(site: BackfillSite) -> Journal[BackfillRecord]:
    """The site's journal. Its name is a digest, since a job's may hold any character."""
    name = blake2b(msgspec.json.encode(site), digest_size=8).hexdigest()
    return Journal(f"backfill-{name}", cast("type[BackfillRecord]", BackfillRecord))


def definition_in(records: Sequence[BackfillRecord]) -> Definition | None:
    return next((record for record in reversed(records) if isinstance(record, Definition)), None)


def skips_in(records: Sequence[BackfillRecord]) -> dict[str, str]:
    """The commits that are skipped, each with the cause."""
    skipped: dict[str, str] = {}
    for record in records:
        if isinstance(record, SkippedCommit):
            skipped[record.commit] = record.cause
        elif isinstance(record, RetriedCommits):
            for commit in record.commits:
                skipped.pop(commit, None)
    return skipped
