"""Analysing a lake a window at a time, and only the windows whose input has changed.

A window's analysis is a function of its three eras and of what the window before hands over. So the lake's changes and
alerts do not depend on how its runs were batched, and a late or withdrawn run corrects the windows that hold it.
"""

from dataclasses import replace

import polars as pl

from benchlake.etl.analysis.alerts.assemble import with_alerts
from benchlake.etl.analysis.alerts.identity import AlertId
from benchlake.etl.analysis.carrying import RELEASES_CARRIED, carried_releases, is_carried
from benchlake.etl.analysis.causes.kinds import Evidence
from benchlake.etl.analysis.changes import analysed
from benchlake.etl.analysis.culprits.placing import without_unranked_files
from benchlake.etl.analysis.detecting import Detections
from benchlake.etl.analysis.eras import DividedLake
from benchlake.etl.analysis.seams import Ownership, Seam
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.snapshot.analyses import SPARE_PREFIX, analysis_tables, read_evidence
from benchlake.etl.snapshot.files import SnapshotFiles
from benchlake.etl.snapshot.pieces import piece_tables
from benchlake.etl.snapshot.pointer import ERAS_IN_WINDOW, EraWindow, Pointer, digest_of
from benchlake.etl.snapshot.present_names import with_present_dimensions
from benchlake.etl.snapshot.schemas import TEST_KEY
from benchlake.etl.snapshot.stored import join_eras, middle_of
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.workers.executors import Executor
from benchlake.models.arrays import Mask
from benchlake.models.settings import Settings

_TAKEN = "taken"


class WindowAnalysis:
    """Brings the windows of a divided lake up to date. New parts are added to `files`."""

    def __init__(
        self,
        lake: LakeStore,
        settings: Settings,
        divided: DividedLake,
        commits: pl.DataFrame,
        files: SnapshotFiles,
        previous: Pointer | None,
    ) -> None:
        self._lake = lake
        self._settings = settings
        self._divided = divided
        self._eras = divided.eras
        self._commits = commits
        self._files = files
        self._previous = previous
        self._count = max(1, len(self._eras) - ERAS_IN_WINDOW + 1)
        self.windows: list[EraWindow] = []
        self.new_ids: list[AlertId] = []
        """To be recorded before the snapshot is published."""

    def run(self, method: str, executor: Executor) -> None:
        """Fill `windows`. `method` is a digest of all that an analysis depends on besides the lake."""
        known = {window.digest: window for window in self._previous.windows} if self._previous else {}
        for number in range(self._count):
            commits = self._commits_of(number)
            digest = digest_of(
                method,
                [(era.start, era.digest) for era in self._eras[number : number + ERAS_IN_WINDOW]],
                self.windows[-1].handover if number else None,
                self._is_last(number),
                # A stored commit is only ever completed or tagged.
                commits.select(pl.len(), pl.col("complete").sum(), pl.col("tags", "files").list.len().sum()).rows(),
            )
            self.windows.append(known.get(digest) or self._analyse(number, digest, commits, executor))

    def _is_last(self, number: int) -> bool:
        return number == self._count - 1

    def _commits_of(self, number: int) -> pl.DataFrame:
        """The commits that were made by a window's end, so that later ones leave it as it is."""
        if self._is_last(number):
            return self._commits
        return self._commits.filter(pl.col("time") < self._eras[number + ERAS_IN_WINDOW].start)

    def _analyse(self, number: int, digest: str, commits: pl.DataFrame, executor: Executor) -> EraWindow:
        eras = self._eras
        bare = self._results_of(number)
        snapshot = replace(bare, results=with_present_dimensions(bare.results), commits=commits)
        detections, evidence = self._earlier_work(number)
        snapshot = analysed(snapshot, self._settings, executor, detections)
        middle = middle_of(eras, number)
        seam = None
        if number:
            taken = self._files.read(self.windows[-1].name, _TAKEN)
            seam = Seam(eras[number].start, middle, eras[number + 2].start, taken)
        ownership = Ownership(snapshot, seam, None if self._is_last(number) else eras[number + 2].start)
        other_ids = {name for window in self.windows for name in window.alert_ids}
        new = with_alerts(snapshot, self._lake, evidence, ownership, other_ids, self.new_ids)
        self.new_ids += new.new_ids
        done = without_unranked_files(new.snapshot)
        tables = analysis_tables(done, middle)
        ids = tuple(name for own, aliases in done.alerts.select("id", "aliases").rows() for name in (own, *aliases))
        if self._is_last(number):
            spare = {SPARE_PREFIX + kind: table for kind, table in new.spare_evidence.items()}
            return EraWindow(self._files.add(tables | detections.tables() | spare), digest, ids)

        is_older = bare.results["run_index"] < (bare.runs["history_time"].fill_null(eras[0].start) < middle).sum()
        passed_on = is_carried(done, snapshot.changes, middle, eras[number + 2].start) & is_older.to_numpy()
        taken = ownership.handover(middle)
        handover = digest_of(_results_digest(bare, passed_on), taken.write_csv(), ids)
        name = self._files.add(tables | piece_tables(bare, passed_on, 1) | {_TAKEN: taken})
        changed = done.results["history_time"].gather(done.changes["result_index"]).sort()
        last_change = changed[-1] if len(changed) else None
        releases = carried_releases(done, middle)
        comparable = releases if len(releases) < RELEASES_CARRIED else releases[1:]
        return EraWindow(name, digest, ids, handover, tuple(comparable), last_change)

    def _results_of(self, number: int) -> Snapshot:
        if self._count == 1 and self._divided.whole:
            return self._divided.whole
        numbers = range(len(self._eras))[number : number + ERAS_IN_WINDOW]
        return join_eras(self._files, self._divided.runs, self._eras, numbers, self.windows[-1] if number else None)

    def _earlier_work(self, number: int) -> tuple[Detections, Evidence | None]:
        """What the previous snapshot's nearest window has found and read, of which most may still hold."""
        if self._previous is None:
            return Detections(), None
        kinds = self._previous.cause_kinds
        window = self._previous.windows[min(number, len(self._previous.windows) - 1)]
        evidence = read_evidence(self._files, window.name, kinds)
        if window.handover:
            return Detections(), evidence
        spare = {kind: self._files.read(window.name, SPARE_PREFIX + kind) for kind in kinds}
        return Detections.read(self._files, window.name), {
            kind: pl.concat([evidence[kind], spare[kind]]) for kind in kinds
        }


def _results_digest(snapshot: Snapshot, is_wanted: Mask) -> str:
    """A digest that changes with the flagged results, with their places and with their streams."""
    results = snapshot.results.filter(is_wanted)
    revisions = snapshot.runs["revision"].gather(results["run_index"])
    return digest_of(results.select(*TEST_KEY, "history_time", revisions).write_csv())
