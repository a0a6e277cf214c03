"""The options of an ingest, checked and cleaned of secrets."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from dataclasses import replace as with_fields
from datetime import datetime
from typing import NamedTuple

from benchlake.etl.ingest.context.ci import NO_CI, CiBuild
from benchlake.etl.ingest.context.labels import NO_LABELS, Labels
from benchlake.etl.ingest.profiles.files import ProfileFile
from benchlake.etl.lake.layout import RunId, require_storable
from benchlake.models.errors import UnreadableFileError, UsageError
from benchlake.models.redaction.redactor import redact
from benchlake.models.times import EPOCH, is_in_future

FUTURE_TIME = "--time lies in the future; check its year and its time zone"


class Window(NamedTuple):
    """A period of time, open at each end that is None. Only runs that started in it are loaded."""

    since: datetime | None = None
    until: datetime | None = None

    def holds(self, time: datetime) -> bool:
        return (self.since is None or time >= self.since) and (self.until is None or time < self.until)


ALL_TIME = Window()


@dataclass(frozen=True)
class IngestOptions:
    """What the user asked of an ingest. Making one raises UsageError for options that cannot work."""

    job: str | None = None
    build: str | None = None
    testbed: str | None = None
    window: Window = ALL_TIME
    rescan: bool = False
    """Whether every build is listed, and not only those whose turn it is."""
    dry_run: bool = False
    labels: Labels = NO_LABELS
    ci: CiBuild = NO_CI
    """Defaults for files outside the key layout."""
    replace: bool = False
    """Whether files may replace stored results that differ from theirs."""
    aliases: Mapping[str, str] = field(default_factory=dict)
    profiles: tuple[ProfileFile, ...] = ()
    """Together, the profile of each result that names none itself."""
    is_commit_guessed: bool = False
    """Whether the commit of `ci` is only the one that is checked out, which says nothing of a file loaded before."""

    def __post_init__(self) -> None:
        for option in ("job", "build", "testbed", "labels", "ci"):
            object.__setattr__(self, option, _without_secrets(getattr(self, option)))
        self._check()

    def _check(self) -> None:
        since, until = self.window
        if since and until and since >= until:
            raise UsageError("--since is later than --until, so no run could be loaded; swap them")
        try:
            require_storable(RunId(*("any" if name is None else name for name in (self.job, self.build))))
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

    @property
    def keeps_labels(self) -> bool:
        """Whether a result that comes again keeps the labels that are now left out.

        `--replace` drops them, unless it comes with a profile, which is then the thing to replace.
        """
        return not self.replace or bool(self.profiles)

    def for_run(self, run: RunId) -> "IngestOptions":
        """The options for a file whose path names its run: `run` fills in the job and the build, and CI is ignored."""
        return with_fields(self, job=self.job or run.job, build=self.build or run.build, ci=NO_CI)


def _without_secrets(option: object) -> object:
    """An option with its secrets masked, which has to be done before it names a run.

    A repository is left as it is here, and cleaned when it is stored.
    """
    if isinstance(option, Labels | CiBuild):
        texts = {name: _without_secrets(value) for name, value in option._asdict().items() if name != "repository"}
        return option._replace(**texts)  # type: ignore[arg-type]
    return redact(option) if isinstance(option, str) else option
