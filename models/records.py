"""The one general model that every input format is read into."""

from datetime import datetime
from typing import Literal, NamedTuple, Protocol

from msgspec import UNSET, Struct, UnsetType

from benchlake.models.redaction.redactor import Redactor

Better = Literal["higher", "lower"]


class Measurement(NamedTuple):
    """One metric of a result: a finite number in a base unit, perhaps with the trials that it sums up."""

    metric: str
    value: float
    unit: str
    better: Better
    stdev: float | None = None
    trials: list[float] | None = None


class Histogram(NamedTuple):
    """An encoded HdrHistogram of microseconds. Its percentiles become the metrics `<name>_p50` and so on."""

    name: str
    encoded: str


class Dimensions(NamedTuple):
    """What a test's name says about it. Other tools' tests have only `test` and perhaps `suite`."""

    test: str
    test_type: str | None = None
    dut: str | None = None
    area: str | None = None
    suite: str | None = None
    """CSIT's suite, or the test's module, package or class."""
    nic: str | None = None
    driver: str | None = None
    frame_size: str | None = None
    cores: str | None = None
    scale: int | None = None
    scale_unit: str | None = None


class Result(Struct, gc=False):
    """One execution of one test. A failed result has no measurements."""

    test_id: str
    start_time: datetime
    passed: bool
    dimensions: Dimensions
    source: str = ""
    """The input as JSON, less telemetry and histograms, so that it can be parsed again."""
    duration: float | None = None
    message: str = ""
    hosts: list[str] = []
    tags: list[str] = []
    dut_version: str | None = None
    commit: str | None = None
    branch: str | None = None
    repository: str | None = None
    commit_time: datetime | None = None
    """When the code was committed. It orders a history, while `start_time` says when the test ran."""
    commit_subject: str | None = None
    """The first line of the commit's message."""
    pull_request: str | None = None
    """The number of the pull request or change that a CI service was building."""
    side: str | None = None
    """With `repeat`, the tree of a per-patch or bisect build, if the file itself names it."""
    repeat: int | None = None
    job: str | None = None
    """This and the next three are None unless the file itself names them."""
    build: str | None = None
    testbed: str | None = None
    release: str | None = None
    is_exported: bool = False
    """Whether it was read from an export, which has all that a lake knew of its run."""
    is_archived: bool = False
    """Whether it was read from another tool's store of past results. See `models.history.archive_runs`."""
    tg_type: str | None = None
    tg_version: str | None = None
    environment: dict[str, str] = {}
    """What the machine was like, such as `cpu`, `governor`, `kernel` and `memory`. Nothing that varies by run."""
    parameters: dict[str, str] = {}
    """What the tool varied from test to test, such as `size` and `codec`. They are the same on every run of a test."""
    measurements: list[Measurement] = []
    histograms: list[Histogram] = []
    telemetry: list[str] = []
    """Entries as the file has them: compressed blocks or plain lines."""
    damage: list[str] = []
    """The parts that could not be read and were left out, each with its cause."""
    profiles: tuple[str, ...] | UnsetType = UNSET
    """The paths of the files that make its profile, relative to its own file.

    An unset field takes no room where results are packed, so it leaves the digests of stored histories as they are."""


class RunSpan(NamedTuple):
    """When a whole run started and how many seconds it took."""

    start_time: datetime
    duration: float | None


class Folder(Protocol):
    """The folder that a file lies in, for a tool that spreads what it knows over several files."""

    def names(self, prefix: str) -> list[str]:
        """The names of its files that start with `prefix`."""

    def document(self, path: str) -> object:
        """The JSON of the file at a path such as `a.json` or `../a.json`, or None if there is none."""


class Origin(NamedTuple):
    """What is known of a file from where it was found, for a reader to use where the content does not say."""

    path: str
    """The key from `tests/` on, or the bare file name outside the key layout."""
    testbed: str
    time: datetime | None = None
    """When the tests ran, for a file that does not say."""
    folder: Folder | None = None
    redactor: Redactor | None = None
    """That of this process's secret variables, from a caller that reads too many files to look for them each time."""


Record = Result | RunSpan
"""What a reader finds in a file."""
