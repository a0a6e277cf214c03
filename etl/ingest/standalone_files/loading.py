"""Loading an ingest's standalone files: each is split, compared with the lake, and stored by run."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from uuid import uuid4

from benchlake.etl.ingest.context.options import IngestOptions
from benchlake.etl.ingest.discovery.file_identity import location_of
from benchlake.etl.ingest.discovery.key_layout import as_text
from benchlake.etl.ingest.discovery.sources import Source
from benchlake.etl.ingest.runs.storing import LoadOutcome
from benchlake.etl.ingest.standalone_files.archive_review import ArchiveReview
from benchlake.etl.ingest.standalone_files.fragments import FragmentFile, RunFragment
from benchlake.etl.ingest.standalone_files.history_review import review_history
from benchlake.etl.ingest.standalone_files.run_names import DEFAULT_JOB
from benchlake.etl.ingest.standalone_files.splitting import SplitFile, StandaloneFile, split_file
from benchlake.etl.ingest.standalone_files.storing import store_fragments
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import RunId
from benchlake.etl.workers.executors import Executor
from benchlake.models.versions import natural_key

# Fragments wait until they are this large together, so that a run of many files is written once.
WAITING_BYTES = 64 * 2**20
# So much of the digest of a file's place names the run that records its rejection.
_LOCATION_IN_BUILD_NAME = 8

log = logging.getLogger(__name__)


def load_standalone_files(
    lake: LakeStore, sources: Sequence[Source], executor: Executor, options: IngestOptions
) -> Iterator[tuple[RunId | None, LoadOutcome]]:
    """Load the standalone files that were found in the sources. Yields each outcome with its run, if it has one."""
    ingest = uuid4().hex
    files = [
        StandaloneFile(source.storage, entry, source.is_file, ingest)
        for source in sources
        for entry in sorted(source.standalone_files, key=lambda entry: natural_key(entry.key))
    ]
    if not files:
        return
    present = {location_of(as_text(file.source.url_of(file.entry.key))) for file in files}
    unplaced = _UnplacedRejections(lake, options)
    archives = ArchiveReview(lake, options, executor)
    owners = [source for source in sources for _ in source.standalone_files]
    exports: list[StandaloneFile] = []
    ignored = 0

    def split_each(files: Sequence[StandaloneFile]) -> Iterator[SplitFile]:
        return executor.map_by_weight(partial(split_file, options), files, has_large_results=True)

    def review(fragments: Sequence[RunFragment]) -> SplitFile:
        if fragments[0].first_build:
            return archives.review(fragments)
        return review_history(lake, fragments, options, executor, present)

    def reviewed() -> Iterator[SplitFile]:
        nonlocal ignored
        for file, source, found in zip(files, owners, split_each(files), strict=True):
            ignored += not (found.fragments or found.trouble)
            source.has_results |= bool(found.fragments or found.trouble)
            if found.fragments and found.fragments[0].file.only_fills_gaps:
                exports.append(file)  # read again at the end, so that the files that they were made from come first
                continue
            split = review(found.fragments) if found.fragments else found
            yield split._replace(fragments=[*split.fragments, *unplaced.fragments_for(found, split)])

    yield from _store(lake, reviewed(), executor, options)
    yield from _store(lake, split_each(exports), executor, options)
    if ignored:
        log.info("passed over %d files without results to load; ingest one alone to see why", ignored)


def _store(
    lake: LakeStore, splits: Iterable[SplitFile], executor: Executor, options: IngestOptions
) -> Iterator[tuple[RunId | None, LoadOutcome]]:
    """Store the files' fragments in batches, and yield the outcomes."""
    waiting: list[RunFragment] = []
    waiting_bytes = 0
    for split in splits:
        if split.trouble and not split.fragments:
            yield None, split.trouble
        waiting += split.fragments
        waiting_bytes += sum(len(fragment.packed) for fragment in split.fragments)
        if waiting_bytes > WAITING_BYTES:
            yield from store_fragments(lake, waiting, options, executor)
            waiting = []
            waiting_bytes = 0
    yield from store_fragments(lake, waiting, options, executor)


class _UnplacedRejections:
    """Records a rejected file whose build is unknown in a run of its own, so that `check` cannot pass an older one.

    That run is named after the file's place, and the next file that loads from there ends it.
    """

    def __init__(self, lake: LakeStore, options: IngestOptions) -> None:
        named = options.job or options.ci.job
        self._job = named or DEFAULT_JOB
        self._runs = set(lake.runs_of(self._job))
        self._has_job = bool(named or self._runs)
        self._is_named = bool(named)

    def fragments_for(self, found: SplitFile, reviewed: SplitFile) -> list[RunFragment]:
        """The fragment that records a file's rejection, or that ends an earlier one from its place; often none."""
        if refused := reviewed.refused:
            # A stray file in a folder, or in a lake of other jobs, says nothing about a build.
            is_expected = self._is_named or (self._has_job and refused.file.is_named)
            file = refused.file._replace(names_its_run=True)
            return [refused._replace(run=self._run_of(file), file=file)] if is_expected else []
        if found.fragments and (run := self._run_of(found.fragments[0].file)) in self._runs:
            return [RunFragment(run, found.fragments[0].file._replace(names_its_run=True), "")]
        return []

    def _run_of(self, file: FragmentFile) -> RunId:
        return RunId(self._job, f"rejected-{(file.location or '')[:_LOCATION_IN_BUILD_NAME]}")
