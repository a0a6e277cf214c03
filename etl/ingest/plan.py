"""Deciding which builds an ingest lists, and which of those it loads."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from dataclasses import replace as with_fields
from datetime import datetime
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from benchlake.etl.ingest.ci import NO_CI, CiBuild
from benchlake.etl.ingest.key_layout import Position, as_name
from benchlake.etl.ingest.labels import NO_LABELS, Labels
from benchlake.etl.ingest.listings import Listing, Listings, read_listings
from benchlake.etl.ingest.load import ALL_TIME, RawFile, RunTask, Window
from benchlake.etl.ingest.sources import Build, Source
from benchlake.etl.ingest.storing import Outcome
from benchlake.etl.ingest.unfinished import is_unfinished
from benchlake.etl.lake.lake import Lake
from benchlake.etl.lake.layout import RunId, run_key
from benchlake.models.credentials import redact
from benchlake.models.errors import UnreadableFileError, UsageError
from benchlake.models.times import EPOCH, is_in_future

# Among this many builds the largest go first, so that no worker is left alone with a long one at the end.
SORTED_TOGETHER = 32
FUTURE_TIME = "--time lies in the future; check its year and its time zone"


@dataclass(frozen=True)
class Options:
    job: str | None = None
    build: str | None = None
    testbed: str | None = None
    window: Window = ALL_TIME
    rescan: bool = False
    dry_run: bool = False
    labels: Labels = NO_LABELS
    ci: CiBuild = NO_CI
    """Defaults for files outside the key layout."""
    replace: bool = False
    """Whether files may replace stored results that differ from theirs."""
    aliases: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for option in ("job", "build", "testbed", "labels", "ci"):
            object.__setattr__(self, option, _without_secrets(getattr(self, option)))
        since, until = self.window
        if since and until and since >= until:
            raise UsageError("--since is later than --until, so no run could be loaded; swap them")
        try:
            run_key("results", RunId(*("any" if name is None else name for name in (self.job, self.build))))
        except UnreadableFileError as error:
            raise UsageError(str(error)) from None
        for name, text in self.labels._asdict().items():
            if isinstance(text, str) and not text.isprintable():
                raise UsageError(f"{text!r} cannot name a {name}")
        if self.labels.time and self.labels.time < EPOCH:
            raise UsageError(f"--time is before {EPOCH.year}; check its year")
        if self.labels.time and is_in_future(self.labels.time):
            raise UsageError(FUTURE_TIME)
        if self.testbed is not None and not self.testbed.isprintable():
            raise UsageError(f"{self.testbed!r} cannot name a testbed")

    @property
    def relabels(self) -> bool:
        """Whether stored results take the labels that are given."""
        return self.replace and self.labels != NO_LABELS

    def naming(self, run: RunId) -> "Options":
        """For a file whose path names its run."""
        return with_fields(self, job=self.job or run.job, build=self.build or run.build, ci=NO_CI)


def _without_secrets(option: object) -> object:
    """Options name runs, so they are cleaned before they are used. A repository is cleaned when it is stored."""
    if isinstance(option, Labels | CiBuild):
        texts = {name: _without_secrets(value) for name, value in option._asdict().items() if name != "repository"}
        return option._replace(**texts)  # type: ignore[arg-type]
    return redact(option) if isinstance(option, str) else option


class Planned(NamedTuple):
    task: RunTask
    folder: str | None
    """The build's folder, if its listing is to be remembered."""
    listing: Listing


@dataclass
class Plan:
    lake: Lake
    options: Options
    now: datetime
    noted: Listings = field(default_factory=dict)
    """The listings to store once their builds are loaded."""
    unchanged: int = 0

    def __post_init__(self) -> None:
        self._renames = self.options.job is not None or self.options.build is not None
        self._known = {} if self._renames or self.options.replace else read_listings(self.lake)
        self._runs = self.lake.revisions() if self._known else {}

    def tasks(self, sources: Sequence[Source]) -> Iterator[Planned]:
        waiting = (planned for source in sources for planned in self._tasks_of(source))
        while some := list(islice(waiting, SORTED_TOGETHER)):
            yield from sorted(some, key=lambda planned: -sum(file.entry.size for file in planned.task.files))

    def finished(self, planned: Planned, outcome: Outcome, *, is_reported: bool) -> None:
        if planned.folder is None:
            return
        listing = planned.listing
        # Any other build keeps no digest and stays unsettled, so the next ingest comes back to it.
        is_done = is_reported and not (outcome.errors or outcome.is_unfinished)
        digest, changed = (listing.digest, listing.changed) if is_done else ("", self.now)
        self.noted[planned.folder] = Listing(
            digest, changed, self.now, outcome.is_stored, listing.can_settle, outcome.passed_over
        )

    def _tasks_of(self, source: Source) -> Iterator[Planned]:
        lists_all = self.options.rescan or not source.storage.is_remote
        settling = {folder for folder, listing in self._known.items() if listing.can_settle}
        for build in source.builds(settling, lambda folder: lists_all or self._is_due(folder)):
            known = self._known.get(build.folder)
            digest = build.digest()
            is_same = known is not None and known.digest == digest
            # A run whose end has not arrived never settles, so every ingest looks for the rest.
            is_at_rest = is_same and not is_unfinished({file.position.key for file in build.files})
            changed = known.changed if known and is_at_rest else self.now
            listing = Listing(digest, changed, self.now, has_run=False, can_settle=build.holds_only_itself)
            is_whole = f"{build.folder}/".startswith(f"{source.url}/") and not self._renames
            if known and is_same and not self._is_wanting(build.folder, known):
                self.noted[build.folder] = replace(known, changed=changed, listed=self.now)
                self.unchanged += 1
            elif build.files:
                yield Planned(self._task(source, build), build.folder if is_whole else None, listing)
            elif is_whole and build.folder != source.url:
                self.noted[build.folder] = listing

    def _is_due(self, folder: str) -> bool:
        listing = self._known[folder]
        is_backfilled = self.options.window != ALL_TIME and listing.passed_over is None
        return is_backfilled or self._is_wanting(folder, listing) or listing.is_due(folder, self.now)

    def _is_wanting(self, folder: str, listing: Listing) -> bool:
        """Whether the lake lacks a run that it should have from this folder."""
        if listing.passed_over:
            return self.options.window.holds(listing.passed_over)
        return listing.has_run and Position(folder, "", "").run not in self._runs

    def _task(self, source: Source, build: Build) -> RunTask:
        options = self.options
        files = build.files
        named = build.files[0].position.run
        if self._renames:  # files of several folders may join one run, so their names alone cannot tell them apart
            files = [RawFile(entry, at._replace(key=as_name(source.storage.url_of(entry.key)))) for entry, at in files]
        run = RunId(options.job or named.job, options.build or named.build)
        return RunTask(
            run, source.storage, files, options.testbed, options.window, options.labels, options.replace, self._renames
        )
