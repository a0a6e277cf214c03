"""Judging result files without a lake: they are loaded into a temporary one, as the sides of one per-patch build."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from tempfile import TemporaryDirectory

import polars as pl

from benchlake.etl.analysis.build import build_snapshot
from benchlake.etl.analysis.facts import read_facts
from benchlake.etl.ingest.key_layout import as_text, locate_loose
from benchlake.etl.ingest.load import DEFAULT_TESTBED, RawFile, RunTask, load_run
from benchlake.etl.ingest.loose import LooseFile, split_file
from benchlake.etl.ingest.plan import Options
from benchlake.etl.ingest.sources import Source
from benchlake.etl.ingest.storing import Outcome
from benchlake.etl.lake.lake import Lake, StoredRun
from benchlake.etl.lake.layout import RunId
from benchlake.etl.lake.manifest import Manifest
from benchlake.etl.storage import Access, Entry
from benchlake.etl.workflows.gate.check import Judgement, Request, check_build
from benchlake.models.csit.job_names import parse_job
from benchlake.models.errors import BenchlakeError, UsageError
from benchlake.models.settings import Settings

_RUN = RunId("files", "1")
_BISECT_SIDES = {"parent": "earliest", "current": "latest"}


class _Joined(Lake):
    """Several lakes, read as one whose runs have the results of them all."""

    def __init__(self, parts: Sequence[Lake]) -> None:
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


def check_files(ref: str, cmp: str, settings: Settings, request: Request) -> Judgement:
    sources = {"parent": Source(ref, Access()), "current": Source(cmp, Access())}
    is_one_path = sources["parent"].url == sources["current"].url
    files = {side: _files_of(source, side, must_have_sides=is_one_path) for side, source in sources.items()}
    # Two testbeds can be compared with each other, but the results of several are never pooled.
    named = [{_testbed_of(file) for file in own} for own in files.values()]
    only = min(named[1], default=DEFAULT_TESTBED) if max(map(len, named)) <= 1 else None
    with TemporaryDirectory(prefix="benchlake-") as folder:
        # Each side is stored apart, so that it may be as large as a run that `ingest` takes.
        lakes = {side: Lake(f"{folder}/{side}") for side in sources}
        for side, source in sources.items():
            lakes[side].create()
            _load(lakes[side], source, files[side], side, only)
        lake = _Joined(list(lakes.values()))
        snapshot = build_snapshot(lake, [read_facts(lake, [_RUN])[0]], settings).snapshot
        judged = check_build(lake, snapshot, settings, replace(request, against="parent"))
    empty = tuple(f"{as_text(sources[side].url)} has no result files." for side in files if not files[side])
    notes = empty or judged.notes
    return replace(judged, subject=as_text(cmp), reference="its parent" if is_one_path else as_text(ref), notes=notes)


def listed(source: Source) -> list[RawFile]:
    """Its result files. In a folder, those of other tools are told from unrelated ones by their content."""
    files = [file for build in source.builds((), lambda _: True) for file in build.files]
    if source.errors:
        raise BenchlakeError(source.errors[0])
    loose = [each for each in sorted(source.loose) if source.is_file or _has_results(source, each)]
    return files + [RawFile(entry, locate_loose(source.storage.url_of(entry.key))) for entry in loose]


def _has_results(source: Source, entry: Entry) -> bool:
    found = split_file(Options(), LooseFile(source.storage, entry, is_named=False))
    return bool(found.trouble or (found.shares and not found.shares[0].file.is_export))


def require_loaded(outcome: Outcome) -> None:
    if problems := [*outcome.errors, *(f"{each.url}: {each.cause}" for each in outcome.rejected.values())]:
        raise BenchlakeError(problems[0])


def _files_of(source: Source, side: str, *, must_have_sides: bool) -> list[RawFile]:
    files = listed(source)
    sides = {file.position.side for file in files} - {None}
    if must_have_sides and not sides:
        raise UsageError(
            f"{source.url} has no results in csit_parent or csit_current; give --ref and --cmp a path each"
        )
    if not must_have_sides and len(sides) < 2:
        return files
    return [file for file in files if file.position.side in (side, _BISECT_SIDES[side])]


def _testbed_of(file: RawFile) -> str:
    return parse_job(file.position.run.job).testbed or DEFAULT_TESTBED


def _load(lake: Lake, source: Source, files: list[RawFile], side: str, only_testbed: str | None) -> None:
    repeats: dict[object, int] = {}
    by_testbed = defaultdict(list)
    for file in files:
        at = file.position
        url = as_text(source.storage.url_of(file.entry.key))
        # A tree of tests is one run. So is each file outside one, as a tool writes a file each time that it runs.
        repeat = repeats.setdefault((at.folder, at.repeat) if "/" in at.key else url, len(repeats))
        placed = at._replace(key=f"{side}/{url}", side=side, repeat=repeat)
        by_testbed[only_testbed or _testbed_of(file)].append(RawFile(file.entry, placed))
    for testbed, own in by_testbed.items():
        require_loaded(load_run(lake, RunTask(_RUN, source.storage, own, testbed)))
