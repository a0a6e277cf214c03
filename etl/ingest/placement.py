"""Whether a share belongs in the run that it names, or in one of its own."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from benchlake.etl.ingest.file_names import digest
from benchlake.etl.ingest.held import Held, as_held
from benchlake.etl.ingest.plan import Options
from benchlake.etl.ingest.rows import Arrival
from benchlake.etl.ingest.run_names import code_names
from benchlake.etl.ingest.shares import Share
from benchlake.etl.lake.lake import Lake
from benchlake.etl.lake.layout import RunId
from benchlake.etl.lake.manifest import SourceFile
from benchlake.etl.lake.result_ids import slot_of
from benchlake.models.csit.job_names import MAIN_BRANCHES, branch_build, side_branch
from benchlake.models.history_order import numbered_series


class Overlap(NamedTuple):
    """A share's results, and what its run already has in their slots."""

    share: Share
    new: Sequence[Arrival]
    held: Mapping[str, Held]
    """By slot."""

    def pairs(self) -> Iterator[tuple[Held, Held]]:
        """Each result that the run has, and the share's result for it."""
        for arrival in self.new:
            if old := self.held.get(slot_of(arrival.result_id)):
                yield old, said_by(arrival)

    @property
    def is_whole(self) -> bool:
        """Whether the run has every test of the share."""
        return 0 < len(self.new) == len(self.held)


def said_by(arrival: Arrival) -> Held:
    return as_held(arrival.result, arrival.result_id, arrival.source_key, arrival.place[0])


def is_relabelled(overlap: Overlap, options: Options) -> bool:
    """True if the run has all these results, but under other labels than options or CI give them this time."""
    share = overlap.share
    if not share.supplied or options.relabels or not overlap.is_whole:
        return False
    is_different = False
    for old, said in overlap.pairs():
        as_stored = said._replace(**{name: getattr(old, name) for name in share.supplied})
        if not as_stored.repeats(old, is_dated=share.file.is_dated(said.start_time)):
            return False
        is_different |= any(_is_other_label(share, name, said, old) for name in share.supplied)
    return is_different


def other_run(
    lake: Lake, overlap: Overlap, options: Options, sources: Mapping[str, SourceFile], branches: Collection[str | None]
) -> RunId | None:
    """The share's own run, if the one that it names is another branch's, or an earlier one with equal figures.

    `sources` and `branches` are the files of the named run, and the branches of its results.
    """
    share = overlap.share
    job, build = share.run
    name = share.file.name
    if share.named_by == "content" and name not in sources and numbered_series(name) in map(numbered_series, sources):
        return RunId(job, f"{build}-{digest(name.encode())[:6]}")
    if share.named_by != "options" and is_relabelled(overlap, options):
        if not _is_measured_again(share, sources):
            return None
        return RunId(job, "-".join([build, *(code_names(overlap.new[0].result) or MAIN_BRANCHES[:1])]))
    claims = branches or {source.branch for source in sources.values() if side_branch(source.branch)}
    if not claims or side_branch(share.branch) in map(side_branch, claims):
        return None
    if options.relabels and overlap.is_whole and all(said.has_same_figures(old) for old, said in overlap.pairs()):
        return None  # the same file, with its branch corrected
    own = RunId(job, branch_build(build, share.branch))
    # Only some tools write the branch, so files that were given one build may be its parts, unless they share a test.
    # A branch from an option or from CI would have been given to all the parts.
    is_stated_by_one = share.branch is None or (None in branches and share.packed and "branch" not in share.supplied)
    may_be_one_build = share.named_by == "options" and branches and is_stated_by_one and not overlap.held
    return None if may_be_one_build and not lake.has_run(own) else own


def _is_measured_again(share: Share, sources: Mapping[str, SourceFile]) -> bool:
    """An undated file that is written anew for other code is a new run, even if its sizes or counts are the same."""
    if share.named_by != "content" or share.has_siblings:
        return False
    written = {source.listed.written if source.listed else source.modified for source in sources.values()}
    return share.file.is_named or share.file.modified not in written


def _is_other_label(share: Share, name: str, said: Held, old: Held) -> bool:
    if name == "branch":
        return side_branch(said.branch) != side_branch(old.branch)
    # Naming a build and its file again fills in a label that was left out.
    may_be_filled = share.file.is_named and share.named_by == "options" and getattr(old, name) is None
    return bool(getattr(said, name) != getattr(old, name)) and not may_be_filled
