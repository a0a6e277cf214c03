"""Comparing an archive with the lake, to find its new results and the run of each.

Unlike a history that people edit, an archive says of every result when it was measured, and that identifies it. So
nothing is inferred from what the archive no longer has: what it trims or overwrites stays in the lake.
"""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime

import msgspec

from benchlake.etl.ingest.context.options import IngestOptions
from benchlake.etl.ingest.discovery.file_identity import digest, file_name_of
from benchlake.etl.ingest.runs.summaries import ResultSummary, summarise
from benchlake.etl.ingest.standalone_files.fragments import (
    FragmentFile,
    RunFragment,
    for_profiles_only,
    without_collector,
)
from benchlake.etl.ingest.standalone_files.rejections import Sources
from benchlake.etl.ingest.standalone_files.splitting import SplitFile, refused_file
from benchlake.etl.ingest.standalone_files.stored_runs import read_sources, read_summaries
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import RunId
from benchlake.etl.workers.executors import Executor
from benchlake.models.history.archive_runs import CommitRuns, measured_together, numbered_build
from benchlake.models.history.trunks import PULL_REQUESTS
from benchlake.models.records import Result

# One or two commits may have been measured again. An archive that has other results than the lake at this many, and at
# most of its commits, is another machine's.
FEWEST_CLASHES = 3
_NUMBERED_BUILD = re.compile(r"(.+)-([0-9]{1,6})")

log = logging.getLogger(__name__)

_Test = tuple[str | None, str]
"""A testbed and a test's id."""


@dataclass
class _ArchivedCommit:
    """What one commit's runs have, in the lake or from earlier files of this ingest."""

    runs: CommitRuns = field(default_factory=CommitRuns)
    stored: dict[tuple[_Test, datetime], ResultSummary] = field(default_factory=dict)
    times: dict[_Test, set[datetime]] = field(default_factory=lambda: defaultdict(set))
    files: dict[_Test, str] = field(default_factory=dict)
    """The name of a file that each test came from, without its folder."""

    def note(self, test: _Test, time: datetime, file: str) -> None:
        self.times[test].add(time)
        self.files[test] = _base_name(file)

    def measured_again(self, results: Sequence[Result]) -> list[Result]:
        """Those of the results whose tests the commit has only at other times than the file does."""
        own = defaultdict(set)
        for result in results:
            own[_test_of(result)].add(result.start_time)
        known = [each for each in results if _test_of(each) in self.times]
        return [each for each in known if self.times[_test_of(each)].isdisjoint(own[_test_of(each)])]


class ArchiveReview:
    """Reviews the archives of one ingest, one after another. A commit is known by its first run."""

    def __init__(self, lake: LakeStore, options: IngestOptions, executor: Executor) -> None:
        self._lake = lake
        self._options = options
        self._executor = executor
        self._listed_jobs: set[str] = set()
        self._stored_runs: dict[RunId, dict[RunId, int]] = defaultdict(dict)
        """By commit, the number of each run that the lake had when its job was listed."""
        self._sources: dict[RunId, Sources] = {}
        self._commits: dict[RunId, _ArchivedCommit] = {}

    def review(self, fragments: Sequence[RunFragment]) -> SplitFile:
        """The fragments of what is new or corrected in one file, each for its run; or the file's refusal."""
        by_commit = defaultdict(list)
        for fragment in fragments:
            by_commit[RunId(fragment.run.job, fragment.first_build or "")].append(fragment)
        due = self._due_commits(by_commit)
        self._read_commits(due)
        with without_collector():
            unpacked = {first: [(each, each.results()) for each in by_commit[first]] for first in due}
            results = {first: [result for _, own in pairs for result in own] for first, pairs in unpacked.items()}
            file = fragments[0].file
            if cause := self._refusal(file, results, len(by_commit)):
                return refused_file(file, cause, file.content)
            if len(due) == len(by_commit):  # only when it is first loaded
                _tell_of_pull_requests(file, results)
            placed: list[RunFragment] = []
            for first, pairs in unpacked.items():
                in_file = {_test_of(each) for each in results[first]}
                for fragment, own in pairs:
                    placed += self._placed(first, fragment, own, in_file)
        loaded = (fragment for first in by_commit.keys() - unpacked for fragment in by_commit[first])
        return SplitFile([*placed, *for_profiles_only(loaded)])

    def _due_commits(self, by_commit: dict[RunId, list[RunFragment]]) -> list[RunId]:
        """The commits with a fragment that none of their runs has loaded."""
        for job in {first.job for first in by_commit} - self._listed_jobs:
            self._listed_jobs.add(job)
            for run in self._lake.runs_of(job):
                self._stored_runs[run][run] = 1
                if numbered := _NUMBERED_BUILD.fullmatch(run.build):
                    self._stored_runs[RunId(job, numbered[1])][run] = int(numbered[2])
        if self._options.replace:
            return list(by_commit)
        unread = [run for first in by_commit for run in self._stored_runs[first] if run not in self._sources]
        self._sources |= read_sources(self._lake, unread, self._executor)

        def is_due(first: RunId) -> bool:
            sources = [source for run in self._stored_runs[first] for source in self._sources[run].values()]
            loaded = {source.etag for source in sources if not source.rejected}
            return any(fragment.revision not in loaded for fragment in by_commit[first])

        return list(filter(is_due, by_commit))

    def _read_commits(self, firsts: Sequence[RunId]) -> None:
        unread = [first for first in firsts if first not in self._commits]
        runs = [run for first in unread for run in self._stored_runs[first]]
        summaries = read_summaries(self._lake, runs, self._executor)
        for first in unread:
            commit = _ArchivedCommit()
            self._commits[first] = commit
            for run, number in self._stored_runs[first].items():
                for old in summaries[run].values():
                    test = (old.testbed, old.test_id)
                    commit.runs.add(number, test, old.start_time)
                    commit.note(test, old.start_time, file_name_of(old.source_key))
                    commit.stored[test, old.start_time] = old

    def _refusal(self, file: FragmentFile, results: dict[RunId, list[Result]], commits: int) -> str | None:
        """Why the file's results would mix with another machine's or environment's in one series, if they would."""
        again = {first: found for first, own in results.items() if (found := self._commits[first].measured_again(own))}
        is_other_archive = len(again) >= FEWEST_CLASHES and len(again) > commits / 2
        for first, (result, *_) in again.items():
            other = self._commits[first].files[_test_of(result)]
            if is_other_archive or (self._options.testbed and other != _base_name(file.name)):
                return (
                    f"{first} has {result.test_id[:80]!r} on the testbed {result.testbed!r} from another file, "
                    f"{other[-80:]}; to keep both, give this file its own --testbed or --job"
                )
        return None

    def _placed(
        self, first: RunId, fragment: RunFragment, results: list[Result], in_file: set[_Test]
    ) -> Iterator[RunFragment]:
        """Yield the fragment's new and corrected results, as a fragment for each run that they belong to."""
        commit = self._commits[first]
        # What the file now has under another name, as when asv's `benchmarks.json` has lost a parameter's name.
        renamed = {_identity(old) for (test, _), old in commit.stored.items() if test not in in_file}
        by_number: dict[int, list[Result]] = defaultdict(list)
        corrects = set()
        for group in measured_together(results):
            number = commit.runs.place([_test_of(each) for each in group], group[0].start_time)
            for result in group:
                old = commit.stored.get((_test_of(result), result.start_time))
                if old or renamed:
                    summary = summarise(result, "", "", result.testbed or "")
                    is_stored = summary.has_same_figures(old) if old else _identity(summary) in renamed
                    if is_stored and not (old and self._options.replace):
                        continue
                if old:
                    corrects.add(old.result_id)
                commit.note(_test_of(result), result.start_time, fragment.file.name)
                by_number[number].append(result)
        for number, own in by_number.items():
            run = RunId(first.job, numbered_build(first.build, number))
            packed = fragment.packed if len(own) == len(results) else msgspec.msgpack.encode(own)
            # One piece must not pass for the whole, in case the ingest is killed before it has stored the others.
            revision = fragment.revision if len(by_number) == 1 else digest(packed)
            yield fragment._replace(run=run, packed=packed, revision=revision, corrects=frozenset(corrects))


def _tell_of_pull_requests(file: FragmentFile, results: dict[RunId, list[Result]]) -> None:
    """Log why a history that is mostly of pull requests has a short trend, or none."""
    requests = sum(own[0].pull_request is not None for own in results.values())
    if requests > max(1, len(results) / 2):
        log.info(
            '%s: %d of %d commits are of pull requests, which join the trend only with the setting trunk = "%s"',
            *(file.url, requests, len(results), PULL_REQUESTS),
        )


def _test_of(result: Result) -> _Test:
    return result.testbed, result.test_id


def _identity(summary: ResultSummary) -> tuple[object, ...]:
    """What a result keeps when its test is renamed."""
    return summary.testbed, summary.start_time, frozenset(each.value for each in summary.figures)


def _base_name(name: str) -> str:
    return name.rpartition("/")[2]
