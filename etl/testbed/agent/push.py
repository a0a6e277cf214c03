"""Copying runs into the key layout. The destination is the only record of progress, so any push resumes the last."""

import logging
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

from benchlake.etl.ingest.discovery.key_layout import is_in_csit_logs, is_result_file, locate, may_be_tool_file
from benchlake.etl.ingest.discovery.unfinished import FIRST_KEY, LAST_KEY
from benchlake.etl.storage import Entry, Storage
from benchlake.etl.storage.base import RefusedError
from benchlake.etl.storage.disk import DiskStorage
from benchlake.etl.testbed.agent.named_profiles import named_profiles
from benchlake.models.errors import BenchlakeError, ConflictError, StorageError, UsageError

T = TypeVar("T")
log = logging.getLogger(__name__)
PAUSES = (1.0, 5.0, 20.0)
"""Seconds before each further round, on top of the storage's own quick retries of a request."""


class PushOptions(NamedTuple):
    """The options of `benchlake push`."""

    job: str | None = None
    build: str | None = None
    replace: bool = False
    remove: bool = False
    pauses: Sequence[float] = PAUSES


class PushReport(NamedTuple):
    runs: list[str]
    """The URLs of the runs at the destination."""
    uploaded: int
    already_stored: int
    removed: int


class _Upload(NamedTuple):
    """A local file, and the key that it gets at the destination."""

    local: Entry
    key: str
    is_profile: bool = False


def push(source: Path, target: Storage, options: PushOptions) -> PushReport:
    """Store the results in `source` and their profiles, and read each back. None is removed until all are verified."""
    if not source.exists():
        raise UsageError(f"{source}: there is nothing at this path; give the folder that `benchlake run` wrote")
    source = source.resolve()
    local = DiskStorage(source if source.is_dir() else source.parent)
    files = _plan_uploads(_result_files(source, local, target), local, options)
    files += _profile_uploads(files, local)
    if source.is_dir():
        _report_others(files, local)
    try:
        states = _with_retries(partial(_compare_with_stored, local, target), files, target, options.pauses)
        if not options.replace and (others := [file for file in files if states[file] == "different"]):
            raise BenchlakeError(
                f"{target.url_of(others[0].key)} holds other results, so nothing was pushed; "
                "give another --build, or --replace"
            )
        missing = [file for file in files if states[file] != "same"]
        tool_files = [file for file in files if not is_result_file(file.key) and not file.is_profile]
        _with_retries(partial(_require_loadable, target), tool_files, target, options.pauses)
        uploader = _Uploader(local, target, replace=options.replace)
        for stage in _stages(missing):
            _with_retries(uploader.store, stage, target, options.pauses)
    except StorageError as error:
        raise StorageError(f"{error}. All local files are kept; push again to resume") from error
    removed = sum(_remove_local(local, target, file) for file in files) if options.remove else 0
    runs = sorted({target.url_of("/".join(file.key.split("/")[:2])) for file in files})
    return PushReport(runs, len(missing), len(files) - len(missing), removed)


def _result_files(source: Path, local: DiskStorage, target: Storage) -> list[Entry]:
    """The files to push: the one that is named, or a folder's result files. Its other files may be private."""
    if not target.is_remote and source.is_relative_to(target.url):
        raise UsageError(f"{source} is inside the destination {target.url}; push it somewhere else")
    if source.is_dir():
        entries = [entry for entry in local.walk() if is_result_file(entry.key)]
    else:
        entries = [entry] if (entry := local.stat(source.name)) else []
    # The destination may lie inside the source.
    entries = [entry for entry in entries if not local.url_of(entry.key).startswith(f"{target.url}/")]
    if not entries:
        raise BenchlakeError(f"{source}: holds no *.info.json files; give the folder that `benchlake run` wrote")
    return entries


def _report_others(files: list[_Upload], local: DiskStorage) -> None:
    """Log that files which look like another tool's results are not among those to push."""
    pushed = {file.local.key for file in files}
    if others := [entry.key for entry in local.walk() if may_be_tool_file(entry.key) and entry.key not in pushed]:
        log.info("%d other files stay here, such as %s; to push one, name it", len(others), others[0])


def _plan_uploads(entries: list[Entry], local: DiskStorage, options: PushOptions) -> list[_Upload]:
    """Give each file its key, JOB/BUILD/..., from the options or its path. Raises UsageError if two would share one."""
    placed: dict[str, _Upload] = {}
    for entry in entries:
        url = local.url_of(entry.key)
        position = locate(url)
        is_in_run_folder = "/" in position.key
        job, build = position.run if is_in_run_folder else ("", "")
        names = [job if options.job is None else options.job, build if options.build is None else options.build]
        if not all(names):
            raise UsageError(f"{url}: is not in a folder JOB/BUILD/tests; give --job and --build")
        for name in names:
            if "/" in name or name in (".", "..") or not name.isprintable():
                raise UsageError(f"{name!r} cannot name a folder; give a --job and --build without slashes")
        # For another tool's file, `ingest` takes the job and the build from the path only inside a `tests` folder.
        needs_folder = not is_in_run_folder and not is_result_file(position.key)
        key = "/".join([*names, *(["tests"] if needs_folder else []), position.key])
        _place(_Upload(entry, key), placed, local)
    return list(placed.values())


def _profile_uploads(results: list[_Upload], local: DiskStorage) -> list[_Upload]:
    """The profiles that these files name, each with the key at which the stored file will find it."""
    placed: dict[str, _Upload] = {}
    for result in results:
        run = "/".join(result.key.split("/")[:2])
        for entry, profile in named_profiles(local, result.local.key):
            key = profile._replace(named_in=result.key).key
            if key.startswith(f"{run}/"):
                _place(_Upload(entry, key, is_profile=True), placed, local)
            else:
                log.warning("%s is not pushed, as it is outside its run's folder; move it there", profile.url)
    return list(placed.values())


def _place(file: _Upload, placed: dict[str, _Upload], local: DiskStorage) -> None:
    """Add the file to those by key. Raises UsageError if another has its key."""
    if (other := placed.setdefault(file.key, file)).local.key != file.local.key:
        both = f"{local.url_of(other.local.key)} and {local.url_of(file.local.key)}"
        raise UsageError(f"{both} would both be stored as {file.key}; push one run at a time")


def _stages(files: list[_Upload]) -> list[list[_Upload]]:
    """The files in groups, to be uploaded one after another.

    A run's environment goes first and its suite file last, so that `ingest` can tell when more is to come. Profiles
    go before the results that name them.
    """
    first = [file for file in files if file.key.endswith(f"/{FIRST_KEY}")]
    last = [file for file in files if file.key.endswith(f"/{LAST_KEY}")]
    profiles = [file for file in files if file.is_profile]
    staged = {*first, *profiles, *last}
    return [first, profiles, [file for file in files if file not in staged], last]


def _require_loadable(target: Storage, file: _Upload) -> None:
    """Refuse another tool's file unless `ingest` will read it at the destination, into the run that its key names."""
    job, build, _ = file.key.split("/", 2)
    if not may_be_tool_file(file.key):
        cause = "it does not look at files with that ending"
    elif not build.isdigit():
        cause = "the build is not a number"
    elif is_in_csit_logs(target.url_of(file.key)) or any(is_result_file(e.key) for e in target.walk(f"{job}/{build}")):
        cause = "it takes that build's other files for logs"
    else:
        return
    raise UsageError(
        f"ingest would not load {target.url_of(file.key)} into that build, because {cause}; "
        "give the file to `benchlake ingest` with --job and --build"
    )


def _with_retries(
    step: Callable[[_Upload], T], files: list[_Upload], target: Storage, pauses: Sequence[float]
) -> dict[_Upload, T]:
    """The result of `step` for each file. After a failure on S3, the rest are tried again following each of `pauses`.

    A failure ends the round, so that an outage costs only a few requests. A round that got further gets all the
    pauses anew.
    """
    done: dict[_Upload, T] = {}
    waits = iter(pauses)

    def attempt(file: _Upload) -> None:
        done[file] = step(file)

    while waiting := [file for file in files if file not in done]:
        before = len(done)
        try:
            list(target.overlap(attempt, waiting))
        except RefusedError:
            raise
        except StorageError as error:
            waits = iter(pauses) if len(done) > before else waits
            if not target.is_remote or (pause := next(waits, None)) is None:
                raise
            log.warning("%s; trying again in %g s", error, pause)
            time.sleep(pause)
    return done


def _compare_with_stored(local: DiskStorage, target: Storage, file: _Upload) -> Literal["absent", "same", "different"]:
    stored = target.read_optional(file.key)
    if stored is None:
        return "absent"
    return "same" if stored.data == local.read(file.local.key).data else "different"


class _Uploader:
    """Writes files and reads them back. It remembers its own writes, so that a retry may replace a faulty one."""

    def __init__(self, local: DiskStorage, target: Storage, *, replace: bool) -> None:
        self._local = local
        self._target = target
        self._replace = replace
        self._written: dict[str, str] = {}

    def store(self, file: _Upload) -> None:
        data = self._local.read(file.local.key).data
        try:
            self._written[file.key] = self._target.write(file.key, data, None)
        except ConflictError:
            stored = self._target.read(file.key)
            if stored.data == data:  # such as an earlier write whose answer was lost
                return
            if not self._replace and stored.etag != self._written.get(file.key):
                raise RefusedError(f"{self._target.url_of(file.key)} was just given other results") from None
            self._written[file.key] = self._target.write(file.key, data, stored.etag)
        if self._target.read(file.key).data != data:
            raise StorageError(f"{self._target.url_of(file.key)} does not read back as it was written")


def _remove_local(local: DiskStorage, target: Storage, file: _Upload) -> bool:
    """Delete the local file, unless it has changed or is the stored file itself. True if it was deleted."""
    path = local.root / file.local.key
    if local.stat(file.local.key) != file.local:
        log.warning("%s changed during the push, so it is kept; push again", path)
        return False
    if not target.is_remote and path.samefile(target.url_of(file.key)):  # through a link, it is the only copy
        return False
    local.delete(file.local.key)
    return True
