"""Loading an ingest's files outside the key layout: each is split, compared with the lake, and stored by run."""

import logging
from collections.abc import Iterator, Sequence
from functools import partial

from etl.executors import Executor
from etl.ingest.file_names import location_of
from etl.ingest.key_layout import as_text
from etl.ingest.load_shares import load_shares
from etl.ingest.loose import LooseFile, Split, split_file
from etl.ingest.plan import Options
from etl.ingest.review import review
from etl.ingest.run_names import DEFAULT_JOB
from etl.ingest.shares import Share, ShareFile
from etl.ingest.sources import Source
from etl.ingest.storing import Outcome
from etl.lake.lake import Lake
from etl.lake.layout import RunId
from models.versions import natural_key

# Shares wait until they are this large, so that a run of many files is written once.
SHARES_HELD_BYTES = 128 * 2**20

log = logging.getLogger(__name__)


def load_loose(
    lake: Lake, sources: Sequence[Source], executor: Executor, options: Options
) -> Iterator[tuple[RunId | None, Outcome]]:
    files = [
        LooseFile(source.storage, entry, source.is_file)
        for source in sources
        for entry in sorted(source.loose, key=lambda entry: natural_key(entry.key))
    ]
    if not files:
        return
    present = {location_of(as_text(file.source.url_of(file.entry.key))) for file in files}
    unplaced = _Unplaced(lake, options)
    waiting: list[Share] = []
    exports: list[Share] = []
    held = ignored = 0
    for found in executor.map(partial(split_file, options), files):
        ignored += not (found.shares or found.trouble)
        if found.shares and found.shares[0].file.only_fills_gaps:
            exports += found.shares  # last, so that the files that they were made from come first
            continue
        split = review(lake, found.shares, options, executor, present) if found.shares else found
        shares = [*split.shares, *unplaced.shares_for(found, split)]
        if split.trouble and not shares:
            yield None, split.trouble
        waiting += shares
        if (held := held + sum(len(share.packed) for share in shares)) > SHARES_HELD_BYTES:
            yield from load_shares(lake, waiting, options, executor)
            waiting = []
            held = 0
    yield from load_shares(lake, waiting, options, executor)
    yield from load_shares(lake, exports, options, executor)
    if ignored:
        log.info("passed over %d files without results to load; ingest one alone to see why", ignored)


class _Unplaced:
    """A rejected file whose build is unknown is recorded in a run of its own, so that `check` cannot pass an older one.

    That run is named after the file's place, and the next file that loads from there ends it.
    """

    def __init__(self, lake: Lake, options: Options) -> None:
        named = options.job or options.ci.job
        self._job = named or DEFAULT_JOB
        self._runs = set(lake.runs_of(self._job))
        self._has_job = bool(named or self._runs)
        self._is_named = bool(named)

    def shares_for(self, found: Split, reviewed: Split) -> list[Share]:
        if refused := reviewed.refused:
            # A stray file in a folder, or in a lake of other jobs, says nothing about a build.
            is_expected = self._is_named or (self._has_job and refused.file.is_named)
            file = refused.file._replace(names_its_run=True)
            return [refused._replace(run=self._run_of(file), file=file)] if is_expected else []
        if found.shares and (run := self._run_of(found.shares[0].file)) in self._runs:
            return [Share(run, found.shares[0].file._replace(names_its_run=True), "")]
        return []

    def _run_of(self, file: ShareFile) -> RunId:
        return RunId(self._job, f"rejected-{(file.location or '')[:8]}")
