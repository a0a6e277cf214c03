"""The shapes of asv's files in their two versions, and the testbed that a file of results stands for."""

import re
from collections.abc import Iterator, Mapping

from benchlake.etl.formats.shapes import Shape, convert_to
from benchlake.models.records import Origin
from benchlake.models.redaction.mail_addresses import without_mail_addresses

# What asv replaces by `_` in the name of an environment.
_NOT_IN_NAMES = re.compile(r'[<>:"/\\^|?*\x00-\x1f]')
# A file's name starts with this much of the commit's hash.
_HASH_IN_FILE_NAME = 8


class AsvDescription(Shape):
    """A benchmark in `benchmarks.json`."""

    unit: str = ""
    param_names: list[str] = []  # noqa: RUF012 - msgspec copies it


class AsvRow(Shape):
    """A benchmark's results. The lists have an item for each combination of its parameters."""

    result: list[float | None] | None = None
    """None is a failure, of one combination or of all. NaN is one that was skipped."""
    params: list[list[str]] = []  # noqa: RUF012
    version: str | None = None
    started_at: float | None = None
    duration: float | None = None
    samples: list[list[float | None] | None] | None = None


class AsvFile(Shape):
    commit_hash: str
    date: float
    """When the commit was made."""
    params: Mapping[str, object]
    """Of the machine and the environment."""
    results: dict[str, object]
    version: int = 1
    python: str | None = None
    env_name: str | None = None
    requirements: dict[str, str | None] = {}  # noqa: RUF012
    result_columns: list[str] | None = None
    """In version 2, what the items of a row are."""
    started_at: dict[str, float | None] = {}  # noqa: RUF012
    """With `benchmark_version`, what version 1 keeps apart from the rows."""
    benchmark_version: dict[str, str | int | float | None] = {}  # noqa: RUF012
    benchmarks: dict[str, object] | None = None
    """With `testbed`, what a stored source has in place of the files around it."""
    testbed: str | None = None


def rows_of(file: AsvFile) -> Iterator[tuple[str, AsvRow]]:
    """Yield each benchmark's name and results."""
    for name, written in file.results.items():
        if file.result_columns and isinstance(written, list):
            fields = dict(zip(file.result_columns, written, strict=False))  # asv leaves out nulls at the end
        else:
            fields = {"started_at": file.started_at.get(name), "version": file.benchmark_version.get(name)}
            fields |= written if isinstance(written, dict) else {"result": written}
        fields = {key: value for key, value in fields.items() if value is not None}
        # Without parameters, version 1 may have a value, or its samples, without the list around it.
        if not isinstance(fields.get("result", []), list):
            fields["result"] = [fields["result"]]
        if isinstance(samples := fields.get("samples"), list) and samples and isinstance(samples[0], int | float):
            fields["samples"] = [samples]
        if "version" in fields:
            fields["version"] = str(fields["version"])
        yield name, convert_to(fields, AsvRow)


def testbed_of(file: AsvFile, origin: Origin) -> str:
    """The machine and the environment, such as `lab-1/conda-py3.12-numpy2.1`.

    A requirement without a version is left out, so that adding one does not end every series. It stays if the commit
    was also measured without it.
    """
    if file.testbed:
        return file.testbed
    pinned = sorted(f"{name}{version or ''}" for name, version in file.requirements.items())
    whole = file.env_name or _NOT_IN_NAMES.sub("_", "-".join([f"py{file.python or ''}", *pinned]))
    if whole.startswith("existing-") and file.python:  # named after the interpreter's path, which CI services change
        whole = f"existing-py{_NOT_IN_NAMES.sub('_', file.python)}"
    smaller = list(_smaller_environments(file, whole, origin))
    name = f"{whole}-"
    for requirement, version in file.requirements.items():
        word = f"-{_NOT_IN_NAMES.sub('_', requirement)}-"
        if not version and all(word in f"{other}-" for other in smaller):
            name = name.replace(word, "-", 1)
    machine = str(file.params.get("machine") or origin.testbed)
    return f"{without_mail_addresses(machine)}/{without_mail_addresses(name[:-1])}"


def _smaller_environments(file: AsvFile, whole: str, origin: Origin) -> Iterator[str]:
    """Yield the names of the commit's other environments that have only some of this one's words."""
    if origin.folder and not all(file.requirements.values()):
        prefix = f"{file.commit_hash[:_HASH_IN_FILE_NAME]}-"
        for sibling in origin.folder.names(prefix):
            other = sibling.removeprefix(prefix).removesuffix(".gz").removesuffix(".json")
            if set(other.split("-")) < set(whole.split("-")):
                yield other
