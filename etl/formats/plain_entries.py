"""The plain format in its own spelling, in which it is also stored as a result's source."""

from benchlake.etl.formats.columns import Number
from benchlake.etl.formats.shapes import Shape

VERSION = 1
Scalar = str | int | float | bool


class SharedFields(Shape, kw_only=True):
    """What the top of a file says of all its results. A result may override each."""

    job: str | None = None
    build: str | int | None = None
    testbed: str | None = None
    time: str | float | None = None
    version: str | int | None = None
    commit: str | None = None
    branch: str | None = None
    repository: str | None = None
    release: str | int | None = None
    hosts: list[str] | None = None
    tags: list[str] | None = None
    environment: dict[str, str | int | float] | None = None
    commit_time: str | float | None = None
    pull_request: str | int | None = None
    commit_subject: str | None = None
    profile: str | list[str] | None = None
    """The path of a profile, relative to the file. Several are merged."""


class PlainEntry(SharedFields):
    """One row: a metric of a test, or its failure."""

    test: str
    params: dict[str, Scalar | None] | None = None
    metric: str | None = None
    value: Number | None = None
    samples: list[Number | None] | None = None
    """An empty list says that the test measures nothing."""
    unit: str | None = None
    better: str | None = None
    passed: bool = True
    message: str | None = None
    duration: float | None = None
    telemetry: list[str] | None = None
    stdev: Number | None = None
    trial: Scalar | None = None
    """Tells the repeats of one measurement apart."""
    details: dict[str, object] | None = None
    """Notes and further statistics. They are kept in the source, and are no part of the test's name."""
    tree_side: str | None = None
    """With `tree_repeat`, an export's `side` and `repeat`. In other files those names mean something else."""
    tree_repeat: int | None = None
    is_exported: bool = False
    name_params: dict[str, Scalar] | None = None
    """Parameters that `test` already spells out in a way of its own. Unlike `params`, they are not added to the id."""
    exported_suite: str | None = None
    """An export's `suite`. In other files a column of that name is a parameter, and so part of the id."""


class PlainDocument(SharedFields):
    """A whole file. `benchlake` is the format's version."""

    benchlake: int
    results: list[PlainEntry]
