"""The first step of a backfill: fixing what its job measures, or checking that this is still the same."""

import logging
import shutil

import msgspec

from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.testbed.agent.processes import TestError
from benchlake.etl.workflows.backfill.journal import Definition, definition_in, journal_of
from benchlake.etl.workflows.backfill.request import BackfillRequest
from benchlake.etl.workflows.backfill.rounds import levels_of
from benchlake.etl.workflows.measuring.scripts import digests
from benchlake.etl.workflows.measuring.worktree_pool import WorktreePool
from benchlake.models.errors import BenchlakeError, UsageError
from benchlake.models.redaction.redactor import redact

LEVEL_EXECUTIONS = 5
"""The reference's first values are the medians of so many, which two outliers do not move."""
_LONGEST_COMMAND = 200  # keeps an error to one readable line

log = logging.getLogger(__name__)


def define(lake: LakeStore, request: BackfillRequest, trees: WorktreePool) -> Definition:
    """The site's definition. If it has none, the range's last commit is measured to become its reference.

    Raises UsageError if the site has another benchmark.
    """
    journal = journal_of(request.site)
    if not lake.exists() or not definition_in(journal.read(lake)):
        first = _first_definition(request, trees)
        lake.create()
        journal.extend(lake, lambda records: [] if definition_in(records) else [first])
    stored = definition_in(journal.read(lake))
    assert stored
    _require_reference(stored, request)
    scripts = _script_digests(trees)
    edited = [name for name, digest in stored.scripts.items() if scripts.get(name) != digest]
    if stored.digest == request.digest and not edited:
        return stored
    if not request.same_benchmark:
        before = f"`{stored.command}`" if stored.digest != request.digest else f"{edited[0]} before it was changed"
        raise UsageError(
            f"{request.site} was filled with another benchmark, {before}; "
            "give another --job, or --same-benchmark if the two measure the same"
        )
    changed = msgspec.structs.replace(stored, command=_shown(request), digest=request.digest, scripts=scripts)
    journal.append(lake, [changed])
    return changed


def _require_reference(stored: Definition, request: BackfillRequest) -> None:
    try:
        request.repository.resolve(stored.reference)
    except UsageError:
        raise UsageError(
            f"{request.site} was filled from a repository with the commit {stored.reference[:12]}, "
            f"which {request.repository.root} lacks; fetch it, or give another --job"
        ) from None


def _first_definition(request: BackfillRequest, trees: WorktreePool) -> Definition:
    reference = request.line[-1]
    scripts = _script_digests(trees)
    try:
        executions = [trees.results(reference) for _ in range(LEVEL_EXECUTIONS)]
        if not (levels := levels_of(executions)):
            raise TestError(next((each.message for each in executions[0] if each.message), "no test gave a value"))
    except TestError as error:
        cure = "the last commit of the range must build and run"
        raise BenchlakeError(f"{reference[:12]} cannot be measured: {error}; {cure}") from error
    _warn_if_unused(reference, trees)
    # A file that changed meanwhile is the benchmark's output, such as a log.
    scripts = dict(scripts.items() & _script_digests(trees).items())
    return Definition(*request.site, _shown(request), request.digest, scripts, reference, list(levels.items()))


def _warn_if_unused(reference: str, trees: WorktreePool) -> None:
    """Warn of a benchmark that runs without the commit's files, since its trend would be flat whatever they do."""
    try:
        readings = trees.measure_without_files(reference, dict)
    except TestError:
        return
    if any(readings.values()):
        log.warning(
            "the benchmark also runs in a work tree without any files; make it run the code in its current folder, "
            "and not a copy that is installed or built elsewhere"
        )


def _script_digests(trees: WorktreePool) -> dict[str, str]:
    """Programs on PATH are left out: a new compiler builds the reference too, so it is taken out like a drift."""
    return digests(path for path in trees.scripts if shutil.which(path.name) != str(path))


def _shown(request: BackfillRequest) -> str:
    return redact(request.command)[:_LONGEST_COMMAND]
