"""Deciding which builds an ingest lists, and which of those it loads."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from benchlake.etl.ingest.builds.loading import RawFile, RunTask
from benchlake.etl.ingest.context.options import ALL_TIME, IngestOptions
from benchlake.etl.ingest.discovery.key_layout import KeyPosition, as_name
from benchlake.etl.ingest.discovery.listings import Listing, Listings, read_listings
from benchlake.etl.ingest.discovery.sources import BuildFolder, Source
from benchlake.etl.ingest.discovery.unfinished import is_unfinished
from benchlake.etl.ingest.runs.storing import LoadOutcome
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import RunId

# Among this many builds the largest go first, so that no worker is left alone with a long one at the end.
SORTED_TOGETHER = 32


class PlannedBuild(NamedTuple):
    """A build that is to be loaded, and the listing to remember once it is."""

    task: RunTask
    folder: str | None
    """The build's folder, if its listing is to be remembered."""
    listing: Listing


@dataclass
class BuildPlanner:
    """Chooses the builds to load, by comparing their folders with the stored listings."""

    lake: LakeStore
    options: IngestOptions
    now: datetime
    new_listings: Listings = field(default_factory=dict)
    """The listings to store once their builds are loaded."""
    unchanged: int = 0
    """How many builds were listed, and have nothing new."""

    def __post_init__(self) -> None:
        self._is_renamed = self.options.job is not None or self.options.build is not None
        # Listings know a run only by its folder's name, and these options apply even to what has not changed.
        loads_all = self._is_renamed or self.options.replace or self.options.profiles
        self._known = {} if loads_all else read_listings(self.lake)
        self._runs = self.lake.revisions() if self._known else {}

    def tasks(self, sources: Sequence[Source]) -> Iterator[PlannedBuild]:
        """Yield the builds that have something new, while the sources are still being listed."""
        waiting = (planned for source in sources for planned in self._tasks_of(source))
        while some := list(islice(waiting, SORTED_TOGETHER)):
            yield from sorted(some, key=lambda planned: -sum(file.entry.size for file in planned.task.files))

    def note_outcome(self, planned: PlannedBuild, outcome: LoadOutcome, *, is_reported: bool) -> None:
        """Keep the listing of a build that was loaded. `is_reported` says that it has no new rejections."""
        if planned.folder is None:
            return
        listing = planned.listing
        # Any other build keeps no digest and stays unsettled, so the next ingest comes back to it.
        is_done = is_reported and not (outcome.errors or outcome.is_unfinished)
        if not is_done:
            listing = replace(listing, digest="", changed=self.now)
        self.new_listings[planned.folder] = replace(listing, has_run=outcome.is_stored, passed_over=outcome.passed_over)

    def _tasks_of(self, source: Source) -> Iterator[PlannedBuild]:
        lists_all = self.options.rescan or not source.storage.is_remote
        settling = {folder for folder, listing in self._known.items() if listing.can_settle}
        # Its builds may have settled, or their raw files may have expired.
        own = (listing for folder, listing in self._known.items() if f"{folder}/".startswith(f"{source.url}/"))
        source.has_results = any(listing.has_run or listing.passed_over for listing in own)
        for build in source.builds(settling, lambda folder: lists_all or self._is_due(folder)):
            source.has_results |= bool(build.files)
            known = self._known.get(build.folder)
            digest = build.digest()
            is_same = known is not None and known.digest == digest
            # A run whose end has not arrived never settles, so every ingest looks for the rest.
            is_at_rest = is_same and not is_unfinished({file.position.key for file in build.files})
            changed = known.changed if known and is_at_rest else self.now
            listing = Listing(digest, changed, self.now, has_run=False, can_settle=build.holds_only_itself)
            # A source below the build's folder shows only a part of it, and that listing must not be remembered.
            is_whole = f"{build.folder}/".startswith(f"{source.url}/") and not self._is_renamed
            if known and is_same and not self._lacks_run(build.folder, known):
                self.new_listings[build.folder] = replace(known, changed=changed, listed=self.now)
                self.unchanged += 1
            elif build.files:
                yield PlannedBuild(self._task(source, build), build.folder if is_whole else None, listing)
            elif is_whole and build.folder != source.url:
                self.new_listings[build.folder] = listing

    def _is_due(self, folder: str) -> bool:
        """True if a known folder has to be listed in this ingest."""
        listing = self._known[folder]
        is_backfilled = self.options.window != ALL_TIME and listing.passed_over is None
        return is_backfilled or self._lacks_run(folder, listing) or listing.is_due(folder, self.now)

    def _lacks_run(self, folder: str, listing: Listing) -> bool:
        """Whether the lake lacks a run that it should have from this folder."""
        if listing.passed_over:
            return self.options.window.holds(listing.passed_over)
        return listing.has_run and KeyPosition(folder, "", "").run not in self._runs

    def _task(self, source: Source, build: BuildFolder) -> RunTask:
        options = self.options
        files = build.files
        named = build.files[0].position.run
        if self._is_renamed:  # files of several folders may join one run, so their names alone cannot tell them apart
            files = [RawFile(entry, at._replace(key=as_name(source.storage.url_of(entry.key)))) for entry, at in files]
        run = RunId(options.job or named.job, options.build or named.build)
        return RunTask(
            run,
            source.storage,
            files,
            options.testbed,
            options.window,
            options.labels,
            options.replace,
            self._is_renamed,
            options.profiles,
        )
