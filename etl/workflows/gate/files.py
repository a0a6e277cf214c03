"""Judging result files without a lake: they are loaded into a temporary one, as the sides of one per-patch build."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from tempfile import TemporaryDirectory

import polars as pl

from benchlake.etl.analysis.build import build_snapshot
from benchlake.etl.analysis.facts import read_facts
from benchlake.etl.ingest.builds.loading import DEFAULT_TESTBED, RawFile, RunTask, load_run
from benchlake.etl.ingest.context.options import IngestOptions
from benchlake.etl.ingest.discovery.key_layout import as_text, locate_standalone
from benchlake.etl.ingest.discovery.sources import Source
from benchlake.etl.ingest.profiles.attaching import with_profiles
from benchlake.etl.ingest.runs.storing import LoadOutcome
from benchlake.etl.ingest.standalone_files.splitting import StandaloneFile, split_file
from benchlake.etl.lake.lake import LakeStore, StoredRun
from benchlake.etl.lake.layout import RunId
from benchlake.etl.lake.manifest import Manifest
from benchlake.etl.storage import Access, Entry
from benchlake.etl.workers.executors import Executor
from benchlake.etl.workflows.gate.check import CheckRequest, Judgement, check_build
from benchlake.models.csit.jobs import parse_job
from benchlake.models.errors import BenchlakeError, UsageError
from benchlake.models.settings import Settings

_RUN = RunId("files", "1")
_BISECT_SIDES = {"parent": "earliest", "current": "latest"}
"""The tree of a bisect build that stands for each side."""

log = logging.getLogger(__name__)


class _JoinedLakes(LakeStore):
    """Several lakes, read as one whose runs have the results of them all."""

    def __init__(self, parts: Sequence[LakeStore]) -> None:
        super().__init__(parts[0].url)
        self._parts = parts

    def read_run(self, run: RunId, columns: Sequence[str] | None = None) -> StoredRun:
        parts = [part.read_run(run, columns) for part in self._parts]
        sources = {key: source for part in parts for key, source in part.manifest.sources.items()}
        revision = next((part.revision for part in parts if part.revision), None)
        return StoredRun(pl.concat(part.results for part in parts), Manifest(sources), revision)

    def read_rows(
        self, table: str, run: RunId, test_ids: Collection[str] | None = None, columns: Sequence[str] | None = None
    ) -> pl.DataFrame:
        return pl.concat(part.read_rows(table, run, test_ids, columns) for part in self._parts)

    def read_file(self, key: str) -> bytes | None:
        return next(filter(None, (part.read_file(key) for part in self._parts)), None)


def check_files(ref: str, cmp: str, settings: Settings, request: CheckRequest) -> Judgement:
    """Judge the files at `cmp` against those at `ref`. If they are one path, it must hold both sides of a build."""
    sources = {"parent": Source(ref, Access()), "current": Source(cmp, Access())}
    is_one_path = sources["parent"].url == sources["current"].url
    files = {side: _files_of(source, side, must_have_sides=is_one_path) for side, source in sources.items()}
    testbed = _common_testbed(files["parent"], files["current"])
    with TemporaryDirectory(prefix="benchlake-") as folder:
        # Each side is stored apart, so that it may be as large as a run that `ingest` takes.
        lakes = {side: LakeStore(f"{folder}/{side}") for side in sources}
        for side, source in sources.items():
            lakes[side].create()
            _load_side(lakes[side], source, files[side], side, testbed)
        lake = _JoinedLakes(list(lakes.values()))
        snapshot = build_snapshot(lake, [read_facts(lake, [_RUN])[0]], settings).snapshot
        judged = check_build(lake, snapshot, settings, replace(request, against="parent"))
    empty = tuple(f"{as_text(sources[side].url)} has no result files." for side in files if not files[side])
    notes = empty or judged.notes
    return replace(judged, subject=as_text(cmp), reference="its parent" if is_one_path else as_text(ref), notes=notes)


def _result_files(source: Source) -> list[RawFile]:
    """The result files of a source. In a folder, those of other tools are told from unrelated files by content."""
    files = [file for build in source.builds() for file in build.files]
    if source.errors:
        raise BenchlakeError(source.errors[0])
    loose = [each for each in sorted(source.standalone_files) if source.is_file or _has_results(source, each)]
    return files + [RawFile(entry, locate_standalone(source.storage.url_of(entry.key))) for entry in loose]


def _has_results(source: Source, entry: Entry) -> bool:
    """True if the file holds results or is a damaged result file. A table that benchlake exported does not count."""
    found = split_file(IngestOptions(), StandaloneFile(source.storage, entry, is_named=False))
    return bool(found.trouble or (found.fragments and not found.fragments[0].file.is_export))


def require_loaded(outcome: LoadOutcome) -> None:
    """Raise an error for the first file that could not be read or was rejected."""
    if problems := _problems_of(outcome):
        raise BenchlakeError(problems[0])


def load_whole(lake: LakeStore, loaded: Iterable[tuple[RunId, LoadOutcome]], options: IngestOptions) -> None:
    """Require that these runs have loaded, and attach their profiles. One that cannot be read is only a warning."""
    runs = list(loaded)
    for _, outcome in runs:
        require_loaded(outcome)
    for _, outcome in with_profiles(lake, runs, Executor(), options):
        for problem in _problems_of(outcome):
            log.warning("%s", problem)


def _problems_of(outcome: LoadOutcome) -> list[str]:
    return [*outcome.errors, *(f"{each.url}: {each.cause}" for each in outcome.rejected.values())]


def _files_of(source: Source, side: str, *, must_have_sides: bool) -> list[RawFile]:
    """The source's files for one side: those of that side's tree if it has several trees, or else all of them."""
    files = _result_files(source)
    sides = {file.position.side for file in files} - {None}
    if must_have_sides and not sides:
        raise UsageError(
            f"{source.url} has no results in csit_parent or csit_current; give --ref and --cmp a path each"
        )
    if not must_have_sides and len(sides) < 2:
        return files
    return [file for file in files if file.position.side in (side, _BISECT_SIDES[side])]


def _common_testbed(ref: list[RawFile], cmp: list[RawFile]) -> str | None:
    """The testbed under which both sides are stored, so that one testbed can be compared with another.

    None if a side has several testbeds. Each then keeps its name, because their results must not be pooled.
    """
    ref_testbeds = {_testbed_of(file) for file in ref}
    cmp_testbeds = {_testbed_of(file) for file in cmp}
    if len(ref_testbeds) > 1 or len(cmp_testbeds) > 1:
        return None
    return min(cmp_testbeds, default=DEFAULT_TESTBED)


def _testbed_of(file: RawFile) -> str:
    return parse_job(file.position.run.job).testbed or DEFAULT_TESTBED


def _load_side(lake: LakeStore, source: Source, files: list[RawFile], side: str, common_testbed: str | None) -> None:
    """Store the files as one side of the build, with a repeat number for each run that they hold."""
    repeats: dict[object, int] = {}
    by_testbed = defaultdict(list)
    for file in files:
        at = file.position
        url = as_text(source.storage.url_of(file.entry.key))
        # A tree of tests is one run. So is each file outside one, as a tool writes a file each time that it runs.
        run = (at.folder, at.repeat) if "/" in at.key else url
        repeat = repeats.setdefault(run, len(repeats))
        placed = at._replace(key=f"{side}/{url}", side=side, repeat=repeat)
        by_testbed[common_testbed or _testbed_of(file)].append(RawFile(file.entry, placed))
    for testbed, own in by_testbed.items():
        load_whole(lake, [(_RUN, load_run(lake, RunTask(_RUN, source.storage, own, testbed)))], IngestOptions())
