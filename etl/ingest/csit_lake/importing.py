"""One import: find which files hold which runs, load each run whole, then analyse the lake."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import partial
from itertools import chain, groupby

from benchlake.etl.ingest.csit_lake.layout import STATS, CsitFile, list_files
from benchlake.etl.ingest.csit_lake.loading import Task, load_runs, rejection
from benchlake.etl.ingest.csit_lake.reading import sizes_of_runs
from benchlake.etl.ingest.discovery.key_layout import as_text
from benchlake.etl.ingest.history import IngestReport
from benchlake.etl.ingest.pipeline import Ingest, ProgressCallback
from benchlake.etl.ingest.runs.storing import LoadOutcome
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import RunId, require_storable
from benchlake.etl.storage import Storage
from benchlake.etl.workers.executors import Executor
from benchlake.models.errors import StorageError, UnreadableFileError
from benchlake.models.settings import Settings

# What a worker holds of CSIT's files at a time. Smaller tasks would read a day's file more often.
TASK_BYTES = 64 * 2**20
# Small runs would otherwise all fit in one task, and leave the other workers idle.
RUNS_PER_TASK = 32


class CsitImport(Ingest):
    """An ingest of CSIT's lake. Each run notes its files, so a second import loads only what is new or changed."""

    def __init__(self, lake: LakeStore, source: Storage, settings: Settings) -> None:
        super().__init__(lake, settings, IngestReport(datetime.now(UTC), [as_text(source.url)]))
        self._source = source

    def _load_runs(self, executor: Executor, progress: ProgressCallback) -> None:
        files_by_run, sizes, troubles = _find_runs(self._source, executor)
        loaded = executor.map(partial(load_runs, self._lake, self._source), _tasks(files_by_run, sizes))
        outcomes = chain(((None, trouble) for trouble in troubles), chain.from_iterable(loaded))
        for done in self._tally.count(outcomes):
            progress("Importing", max(0, done - len(troubles)), len(files_by_run))


def _find_runs(source: Storage, executor: Executor) -> tuple[Task, Counter[RunId], list[LoadOutcome]]:
    """The files of each run, about how many bytes each run takes, and the outcomes of files that have a problem."""
    if not (files := list_files(source)):
        raise StorageError(
            f"{source.url} has no files of CSIT's lake; name the folder that holds trending/, stats/ or iterative_rls*/"
        )
    files_by_run: dict[RunId, list[CsitFile]] = defaultdict(list)
    sizes = Counter[RunId]()
    troubles = []
    for file, (found, trouble) in zip(files, executor.map(partial(_runs_in_file, source), files), strict=True):
        sizes.update(found)
        for run in found:
            files_by_run[run].append(file)
        if trouble:
            troubles.append(trouble)
    return files_by_run, sizes, troubles


def _runs_in_file(source: Storage, file: CsitFile) -> tuple[dict[RunId, int], LoadOutcome | None]:
    """About how many bytes each of a file's runs takes, and an outcome if the file has a problem."""
    try:
        sizes = sizes_of_runs(source, file)
    except UnreadableFileError as error:
        return {}, LoadOutcome(rejected=rejection(source, file, str(error)))
    except StorageError as error:
        return {}, LoadOutcome(errors=[str(error)])
    named = {run: size for run, size in sizes.items() if _is_storable(run)}
    if len(named) == len(sizes):
        return named, None
    return named, LoadOutcome(rejected=rejection(source, file, "its rows without a usable job and build are left out"))


def _is_storable(run: RunId) -> bool:
    try:
        require_storable(run)
    except UnreadableFileError:
        return False
    return True


def _tasks(files_by_run: Task, sizes: Mapping[RunId, int]) -> Iterator[Task]:
    """Divide the runs into tasks. Runs that lie in the same files go together, so that those are read less often."""

    def files_of(run: RunId) -> list[str]:
        return [file.key for file in files_by_run[run] if file.dataset != STATS]

    task: dict[RunId, Sequence[CsitFile]] = {}
    task_bytes = 0
    for _, group in groupby(sorted(files_by_run, key=files_of), files_of):
        runs = list(group)
        for place, run in enumerate(runs):
            # Unless they all fit in this task, they begin a new one: each task with some of them reads their files.
            coming = [run] if place else runs
            is_full = task_bytes + sum(sizes[each] for each in coming) > TASK_BYTES
            if task and (is_full or len(task) + len(coming) > RUNS_PER_TASK):
                yield task
                task = {}
                task_bytes = 0
            task[run] = files_by_run[run]
            task_bytes += sizes[run]
    if task:
        yield task
