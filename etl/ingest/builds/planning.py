"""Deciding which builds an ingest lists, and which of those it loads."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from benchlake.etl.ingest.builds.loading import RawFile, RunTask
from benchlake.etl.ingest.context.options import ALL_TIME, IngestOptions
from benchlake.etl.ingest.discovery.key_layout import as_name, run_of_folder
from benchlake.etl.ingest.discovery.listings import Listing, Listings, next_in_turn, read_listings
from benchlake.etl.ingest.discovery.sources import BuildFolder, Source
from benchlake.etl.ingest.discovery.unfinished import is_unfinished
from benchlake.etl.ingest.runs.storing import LoadOutcome
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import RunId
from benchlake.etl.storage import Storage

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
        if listing.active is None:
            listing = replace(listing, active=outcome.last_start or outcome.passed_over or self.now)
        self.new_listings[planned.folder] = replace(listing, has_run=outcome.is_stored, passed_over=outcome.passed_over)

    def _tasks_of(self, source: Source) -> Iterator[PlannedBuild]:
        settling = {folder for folder, listing in self._known.items() if listing.can_settle}
        # Its builds may have settled, or their raw files may have expired.
        own = (listing for folder, listing in self._known.items() if f"{folder}/".startswith(f"{source.url}/"))
        source.has_results = any(listing.has_run or listing.passed_over for listing in own)
        for build in source.builds(settling, partial(self._to_list, source.storage)):
            source.has_results |= bool(build.files)
            known = self._known.get(build.folder)
            listing = self._listing_of(build, known)
            # A source below the build's folder shows only a part of it, and that listing must not be remembered.
            is_whole = f"{build.folder}/".startswith(f"{source.url}/") and not self._is_renamed
            if known and known.digest == listing.digest and not self._lacks_run(build.folder, known):
                self.new_listings[build.folder] = replace(listing, has_run=known.has_run, passed_over=known.passed_over)
                self.unchanged += 1
            elif build.files:
                yield PlannedBuild(self._task(source, build), build.folder if is_whole else None, listing)
            elif is_whole and build.folder != source.url:
                self.new_listings[build.folder] = replace(listing, active=self.now)

    def _listing_of(self, build: BuildFolder, known: Listing | None) -> Listing:
        """What a build's folder holds now. For a new one, it is left to the loading to tell when it was active."""
        digest = build.digest()
        files = len(build.files) + build.other_files
        listing = Listing(digest, self.now, self.now, has_run=False, can_settle=build.holds_only_itself, files=files)
        # A run whose end has not arrived never settles, so every ingest looks for the rest.
        if is_unfinished({file.position.key for file in build.files}) or (known and known.digest != digest):
            return replace(listing, active=self.now)
        return replace(listing, changed=known.changed, active=known.active) if known else listing

    def _to_list(self, storage: Storage, keys: list[str]) -> list[str]:
        """Those of a source's known folders that this ingest lists."""
        if self.options.rescan:
            return keys
        folders = dict(zip(map(storage.url_of, keys), keys, strict=True))
        chosen = set()
        waiting = []
        for folder, key in folders.items():
            listing = self._known[folder]
            if self._must_list(folder, listing) or storage.has_changed(key, since=listing.listed):
                chosen.add(folder)
            elif not storage.is_remote or listing.is_due(folder, self.now):
                waiting.append(folder)
        chosen |= next_in_turn(self._known, waiting)
        return [key for folder, key in folders.items() if folder in chosen]

    def _must_list(self, folder: str, listing: Listing) -> bool:
        """True if a known folder cannot wait for its turn."""
        is_backfilled = self.options.window != ALL_TIME and listing.passed_over is None
        return is_backfilled or listing.is_active or self._lacks_run(folder, listing)

    def _lacks_run(self, folder: str, listing: Listing) -> bool:
        """Whether the lake lacks a run that it should have from this folder."""
        if listing.passed_over:
            return self.options.window.holds(listing.passed_over)
        return listing.has_run and run_of_folder(folder) not in self._runs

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
