"""One ingest: load what is new, then bring the snapshot up to date."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from itertools import chain, tee

from benchlake.etl.analysis.refresh import SnapshotRefresh
from benchlake.etl.ingest import history
from benchlake.etl.ingest.builds.loading import load_run
from benchlake.etl.ingest.builds.planning import BuildPlanner
from benchlake.etl.ingest.commits import store_commits
from benchlake.etl.ingest.context.options import IngestOptions
from benchlake.etl.ingest.discovery.key_layout import as_text
from benchlake.etl.ingest.discovery.listings import update_listings
from benchlake.etl.ingest.discovery.sources import Source
from benchlake.etl.ingest.history import IngestReport
from benchlake.etl.ingest.profiles.attaching import with_profiles
from benchlake.etl.ingest.runs.storing import LoadOutcome
from benchlake.etl.ingest.standalone_files.loading import load_standalone_files
from benchlake.etl.ingest.tally import Tally
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import RunId
from benchlake.etl.lake.migration import begin_migration
from benchlake.etl.lake.upkeep import tidy_lake
from benchlake.etl.snapshot.store import remove_superseded
from benchlake.etl.snapshot.writers import writing
from benchlake.etl.workers.executors import Executor
from benchlake.models.errors import BenchlakeError, StorageError
from benchlake.models.settings import Settings

ProgressCallback = Callable[[str, int, int], None]
"""A function that is called with the stage, the builds done and the builds found."""


def ignore_progress(stage: str, done: int, found: int) -> None:
    """The progress callback of a caller that shows none."""


class Ingest(ABC):
    """One ingest. Failures are logged and end up in the report: whatever could be loaded is still published."""

    def __init__(self, lake: LakeStore, settings: Settings, report: IngestReport) -> None:
        self._lake = lake
        self._settings = settings
        self._report = report
        self._tally = Tally(lake, report)

    def run(self, executor: Executor, progress: ProgressCallback = ignore_progress) -> IngestReport:
        """Store the new results, analyse the lake, and record the ingest in the lake's history."""
        started = datetime.now(UTC)
        report = self._report
        try:
            self._lake.exists()
            if not report.dry_run:
                begin_migration(self._lake)
        except BenchlakeError as error:
            self._tally.fail(str(error))
            return report
        with nullcontext() if report.dry_run else writing(self._lake):
            with self._noting_failure():
                self._load_runs(executor, progress)
            # A first ingest that failed at once, as with a mistyped source, leaves no empty lake behind.
            is_recorded = not report.dry_run and (not report.errors or _is_readable(self._lake))
            if is_recorded:
                progress("Analysing", 0, 0)
                with self._noting_failure():
                    self._lake.create()
                    tidy_lake(self._lake, executor, report.start_time)
                with self._noting_failure():
                    self._analyse(executor)
        report.seconds = round((datetime.now(UTC) - started).total_seconds(), 3)
        if not report.errors:
            report.status = "rejected" if report.rejected else "ok"
        if is_recorded:
            with self._noting_failure():
                self._record()
        return report

    @abstractmethod
    def _load_runs(self, executor: Executor, progress: ProgressCallback) -> None:
        """Store what is new in the sources, and pass each run's outcome to the tally."""

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except BenchlakeError as error:
            self._tally.fail(str(error))

    def _analyse(self, executor: Executor) -> None:
        refresh = SnapshotRefresh(self._lake, self._settings, executor, written=self._tally.written)
        self._tally.written.clear()  # so that the refresh can free them
        if self._settings.git:
            with self._noting_failure():
                store_commits(self._lake, self._settings.git_folder, refresh.measured_commits())
        for message in refresh.publish():
            self._tally.fail(message)
        remove_superseded(self._lake, self._report.start_time)

    def _record(self) -> None:
        history.record(self._lake, self._report)
        if self._report.status == "rejected":  # last of all: until here, the next ingest would report them again
            self._tally.rejections.mark_reported()


class FileIngest(Ingest):
    """An ingest of result files: first the builds in the key layout, then the standalone files."""

    def __init__(
        self,
        lake: LakeStore,
        sources: Sequence[Source],
        settings: Settings,
        options: IngestOptions,
        now: datetime | None = None,
    ) -> None:
        urls = [as_text(source.url) for source in sources]
        super().__init__(lake, settings, IngestReport(now or datetime.now(UTC), urls, dry_run=options.dry_run))
        self._sources = sources
        self._options = replace(options, aliases=settings.aliases)

    def _load_runs(self, executor: Executor, progress: ProgressCallback) -> None:
        try:
            self._load_sources(executor, progress)
        finally:
            for source in self._sources:
                for message in source.errors:
                    self._tally.fail(message)

    def _load_sources(self, executor: Executor, progress: ProgressCallback) -> None:
        plan = BuildPlanner(self._lake, self._options, self._report.start_time)
        # Both are lazy. The standalone files are known only once the sources have been listed for builds.
        builds = self._load_builds(plan, executor)
        standalone = load_standalone_files(self._lake, self._sources, executor, self._options)
        for done in self._tally.count(with_profiles(self._lake, chain(builds, standalone), executor, self._options)):
            seen = done + plan.unchanged
            found = sum(source.found + len(source.standalone_files) for source in self._sources)
            progress("Loading", seen, max(seen, found))
        barren = [source for source in self._sources if self._has_only_other_files(source)]
        for source in barren:
            self._tally.fail(
                f"{source.url} has files, but no results in a known format; check the path, or ingest one of its files "
                "alone to see why it is passed over"
            )
        # Without its listings, a source that had no results is looked into again, and fails again.
        prefixes = tuple(f"{source.url}/" for source in barren)
        new = {url: listing for url, listing in plan.new_listings.items() if not url.startswith(prefixes)}
        if new and not self._options.dry_run:
            update_listings(self._lake, lambda listings: listings | new)

    def _has_only_other_files(self, source: Source) -> bool:
        """True if the source has files and has never had results. The lake's own files do not count."""
        if source.has_results or source.errors:
            return False
        folders = (f"{source.storage.url_of(key)}/" for key in source.folders_with_files)
        return any(not folder.startswith(f"{self._lake.url}/") for folder in folders)

    def _load_builds(self, plan: BuildPlanner, executor: Executor) -> Iterator[tuple[RunId | None, LoadOutcome]]:
        planned, to_load = tee(plan.tasks(self._sources))
        load = partial(load_run, self._lake, dry_run=self._options.dry_run)
        outcomes = executor.map_by_weight(load, (build.task for build in to_load))
        for build, outcome in zip(planned, outcomes, strict=True):
            is_reported = self._tally.rejections.are_reported(outcome.rejected)
            plan.note_outcome(build, outcome, is_reported=is_reported)
            yield build.task.run, outcome


def ingest(
    lake: LakeStore,
    sources: Sequence[Source],
    settings: Settings,
    executor: Executor,
    options: IngestOptions = IngestOptions(),  # noqa: B008 - frozen
    progress: ProgressCallback = ignore_progress,
    now: datetime | None = None,
) -> IngestReport:
    """Load what is new in the sources and publish the snapshot, in one call. The executor stays open."""
    return FileIngest(lake, sources, settings, options, now).run(executor, progress)


def _is_readable(lake: LakeStore) -> bool:
    with suppress(StorageError):
        return lake.exists()
    return False
