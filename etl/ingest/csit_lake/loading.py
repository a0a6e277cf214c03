"""Storing runs from CSIT's files: the unit of work that a worker gets."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial

import pyarrow as pa

from benchlake.etl.formats.fields import Document
from benchlake.etl.ingest.builds.loading import DEFAULT_TESTBED
from benchlake.etl.ingest.csit_lake.documents import documents_of, read_result, read_span
from benchlake.etl.ingest.csit_lake.layout import STATS, CsitFile
from benchlake.etl.ingest.csit_lake.reading import rows_of_runs
from benchlake.etl.ingest.discovery.key_layout import as_text
from benchlake.etl.ingest.history import Problem
from benchlake.etl.ingest.reported_rejections import fingerprint
from benchlake.etl.ingest.runs.imported_copies import imported_copies
from benchlake.etl.ingest.runs.memory_budget import MemoryBudget
from benchlake.etl.ingest.runs.rows import IncomingResult
from benchlake.etl.ingest.runs.storing import (
    LoadOutcome,
    attempt_run,
    choose_standing,
    count_fresh,
    modified_after,
    store_run,
)
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import RunId
from benchlake.etl.lake.manifest import Manifest, SourceFile
from benchlake.etl.lake.result_ids import IMPORTED, result_id
from benchlake.etl.storage import Storage
from benchlake.models.csit.jobs import parse_job
from benchlake.models.errors import UnreadableFileError
from benchlake.models.records import RunSpan

Task = Mapping[RunId, Sequence[CsitFile]]
"""Runs, each with all the files that have rows of it."""
# An imported span is kept under the raw file's key, so that the file replaces it if it is ever ingested.
_SUITE_KEY = "tests/suite.info.json.gz"


def rejection(source: Storage, file: CsitFile, cause: str) -> dict[str, Problem]:
    """A file's rejection, by its fingerprint. A file counts once, however many runs it holds."""
    url = as_text(source.url_of(file.entry.key))
    return {fingerprint(url, file.entry.etag): Problem(url, cause)}


class _TaskRows:
    """The rows of a task's runs. A file is read once, when the first run needs it."""

    def __init__(self, source: Storage, task: Task) -> None:
        self.source = source
        self._runs: dict[CsitFile, list[RunId]] = defaultdict(list)
        self._rows_by_file: dict[CsitFile, dict[RunId, list[pa.RecordBatch]]] = {}
        for run, files in task.items():
            for file in files:
                self._runs[file].append(run)

    def documents(self, file: CsitFile, run: RunId) -> list[Document]:
        if file not in self._rows_by_file:
            self._rows_by_file[file] = rows_of_runs(self.source, file, self._runs[file])
        return [document for rows in self._rows_by_file[file][run] for document in documents_of(rows)]


def load_runs(lake: LakeStore, source: Storage, task: Task) -> list[tuple[RunId, LoadOutcome]]:
    """Store the task's runs, and return the outcome of each."""
    rows = _TaskRows(source, task)
    return [(run, attempt_run(partial(_load, lake, rows, run, files))) for run, files in task.items()]


def _load(lake: LakeStore, rows: _TaskRows, run: RunId, files: Sequence[CsitFile], is_retry: bool) -> LoadOutcome:
    stored = lake.read_run(run)
    outcome = LoadOutcome(is_stored=True)
    known = stored.manifest.sources
    due = {file.key: file for file in files if file.key not in known or known[file.key].etag != file.entry.etag}
    if due or is_retry:
        with MemoryBudget(stored.results, due) as budget:
            incoming = [
                each for file in due.values() for each in _read_results(rows, run, file, stored.manifest, budget)
            ]
            copies = imported_copies(stored.results, incoming)
            incoming = [each for each in incoming if each.result_id not in copies]
            standing, winners = choose_standing(stored.results["result_id"].to_list(), incoming)
            store_run(lake, run, stored, standing, winners)
        urls = {key: as_text(rows.source.url_of(file.entry.key)) for key, file in due.items()}
        count_fresh(outcome, stored, winners, urls)
        outcome.damaged = list(dict.fromkeys(outcome.damaged))
        outcome.files = len(due)
    for file in files:
        if cause := known[file.key].rejected:
            outcome.rejected |= rejection(rows.source, file, cause)
    return outcome


def _read_results(
    rows: _TaskRows, run: RunId, file: CsitFile, manifest: Manifest, budget: MemoryBudget
) -> list[IncomingResult]:
    """A run's results in one file, which is entered in the manifest. A bad row is left out, and the others are kept."""
    modified = modified_after(manifest.sources.get(file.key), file.entry)
    source = SourceFile(file.entry.etag, modified)
    manifest.sources[file.key] = source
    try:
        documents = rows.documents(file, run)
    except UnreadableFileError as error:
        source.rejected = str(error)
        return []
    job = parse_job(run.job)
    incoming = []
    causes = []
    place = (job.testbed or DEFAULT_TESTBED, None, None)
    for document in documents:
        try:
            if file.dataset == STATS:
                _enter_span(manifest, read_span(document))
                continue
            result = read_result(document, file, place[0])
            budget.admit([result])
        except UnreadableFileError as error:
            causes.append(str(error))
            continue
        result.release = job.release or file.release
        incoming.append(IncomingResult(result_id(result, place, modified, IMPORTED), file.key, place, result))
    if causes:
        source.rejected = f"{len(causes)} of the {len(documents)} rows of {run} are left out; in the first, {causes[0]}"
    return incoming


def _enter_span(manifest: Manifest, span: RunSpan) -> None:
    """Keep the run's start and duration, unless the manifest has a span that starts no earlier."""
    if all(source.span[0] < span.start_time for source in manifest.sources.values() if source.span):
        manifest.sources.setdefault(_SUITE_KEY, SourceFile("", 0)).span = span
