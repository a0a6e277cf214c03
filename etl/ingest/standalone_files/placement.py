"""Whether a fragment belongs in the run that it names, or in one of its own."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import msgspec

from benchlake.etl.ingest.context.options import IngestOptions
from benchlake.etl.ingest.discovery.file_identity import digest
from benchlake.etl.ingest.runs.rows import IncomingResult
from benchlake.etl.ingest.runs.summaries import ResultSummary, summarise_incoming
from benchlake.etl.ingest.standalone_files.fragments import RunFragment, most_repeated_test
from benchlake.etl.ingest.standalone_files.run_names import code_names
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import RunId
from benchlake.etl.lake.manifest import SourceFile
from benchlake.etl.lake.result_ids import slot_of
from benchlake.models.history.order import numbered_series
from benchlake.models.history.streams import MAIN_BRANCHES, branch_build, side_branch

# So much of the digest of a file's name tells apart the runs of files with the same content.
_NAME_DIGEST_LENGTH = 6


class FragmentOverlap(NamedTuple):
    """A fragment's results, and what its run already has in their slots."""

    fragment: RunFragment
    new: Sequence[IncomingResult]
    current: Mapping[str, ResultSummary]
    """By slot."""

    def pairs(self) -> Iterator[tuple[ResultSummary, ResultSummary]]:
        """Each result that the run has, and the fragment's result for it."""
        for candidate in self.new:
            if old := self.current.get(slot_of(candidate.result_id)):
                yield old, summarise_incoming(candidate)

    @property
    def is_whole(self) -> bool:
        """Whether the run has every test of the fragment."""
        return 0 < len(self.new) == len(self.current)


def is_relabelled(overlap: FragmentOverlap, options: IngestOptions) -> bool:
    """True if the run has all these results, but under other labels than options or CI give them this time."""
    fragment = overlap.fragment
    if not fragment.supplied or options.relabels or not overlap.is_whole:
        return False
    is_different = False
    for old, summary in overlap.pairs():
        as_stored = summary._replace(**{name: getattr(old, name) for name in fragment.supplied})
        if not as_stored.repeats(old, is_dated=fragment.file.is_dated(summary.start_time)):
            return False
        is_different |= any(_is_other_label(fragment, name, summary, old) for name in fragment.supplied)
    return is_different


def find_other_run(
    lake: LakeStore,
    overlap: FragmentOverlap,
    options: IngestOptions,
    sources: Mapping[str, SourceFile],
    branches: Collection[str | None],
) -> RunId | None:
    """The fragment's own run, if the one that it names is another branch's, or an earlier one with equal figures.

    `sources` and `branches` are the files of the named run, and the branches of its results.
    """
    fragment = overlap.fragment
    job, build = fragment.run
    name = fragment.file.name
    # Files such as `run-1.json` and `run-2.json` are two runs, even if their content is the same.
    if (
        fragment.named_by == "content"
        and name not in sources
        and numbered_series(name) in map(numbered_series, sources)
    ):
        return RunId(job, f"{build}-{digest(name.encode())[:_NAME_DIGEST_LENGTH]}")
    if fragment.named_by != "options" and is_relabelled(overlap, options):
        if not _is_measured_again(fragment, sources, options):
            return None
        return RunId(job, "-".join([build, *(code_names(overlap.new[0].result) or MAIN_BRANCHES[:1])]))
    return _run_of_own_branch(lake, overlap, options, sources, branches)


def _run_of_own_branch(
    lake: LakeStore,
    overlap: FragmentOverlap,
    options: IngestOptions,
    sources: Mapping[str, SourceFile],
    branches: Collection[str | None],
) -> RunId | None:
    """The run `<branch>-<build>`, if another branch already has the build's number."""
    fragment = overlap.fragment
    # A run without results may still have a branch, from its rejected files.
    run_branches = branches or {source.branch for source in sources.values() if side_branch(source.branch)}
    if not run_branches or side_branch(fragment.branch) in map(side_branch, run_branches):
        return None
    if options.relabels and overlap.is_whole and all(summary.has_same_figures(old) for old, summary in overlap.pairs()):
        return None  # the same file, with its branch corrected
    own = RunId(fragment.run.job, branch_build(fragment.run.build, fragment.branch))
    # Only some tools write the branch, so files that were given one build may be its parts, unless they share a test.
    # A branch from an option or from CI would have been given to all the parts.
    is_stated_by_one = fragment.branch is None or (
        None in branches and fragment.packed and "branch" not in fragment.supplied
    )
    may_be_one_build = fragment.named_by == "options" and branches and is_stated_by_one and not overlap.current
    return None if may_be_one_build and not lake.has_run(own) else own


def _is_measured_again(fragment: RunFragment, sources: Mapping[str, SourceFile], options: IngestOptions) -> bool:
    """True if an undated file was written anew for other code. That is a new run, even if its values are the same."""
    if fragment.named_by != "content" or fragment.has_siblings:
        return False
    written = {source.listed.written if source.listed else source.modified for source in sources.values()}
    return (fragment.file.is_named and not options.is_commit_guessed) or fragment.file.modified not in written


def _is_other_label(fragment: RunFragment, name: str, summary: ResultSummary, old: ResultSummary) -> bool:
    """True if the two results differ in this label, and not just because the stored one lacks it."""
    if name == "branch":
        return side_branch(summary.branch) != side_branch(old.branch)
    # Naming a build and its file again fills in a label that was left out.
    may_be_filled = fragment.file.is_named and fragment.named_by == "options" and getattr(old, name) is None
    return bool(getattr(summary, name) != getattr(old, name)) and not may_be_filled


def with_common_branch(fragments: Sequence[RunFragment]) -> Sequence[RunFragment]:
    """Give a build's fragments without a branch the side branch that the others name.

    Of one build's files, often only one says which branch it is. The others would join the main trend.
    """
    branches = {fragment.branch for fragment in fragments if fragment.packed}
    named = branches - {None}
    if None not in branches or len(named) != 1 or not (branch := side_branch(named.pop())):
        return fragments
    results = [fragment.results() for fragment in fragments]
    _, _, repeats = most_repeated_test(chain.from_iterable(results))
    if repeats > 1:
        return fragments  # two builds with one number
    for result in chain.from_iterable(results):
        result.branch = branch
    return [
        fragment._replace(branch=branch, packed=msgspec.msgpack.encode(own), supplied=fragment.supplied | {"branch"})
        if own and fragment.branch is None
        else fragment
        for fragment, own in zip(fragments, results, strict=True)
    ]
