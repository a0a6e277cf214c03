"""A snapshot as it is stored: parts, from which a `Snapshot` of the whole history or of some of it is loaded."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property

import polars as pl

from benchlake.etl.snapshot.analyses import SPARE_PREFIX, StoredAnalysis, with_analyses
from benchlake.etl.snapshot.files import SnapshotFiles, part_of, table_of
from benchlake.etl.snapshot.pieces import HistoryPiece, joined, read_piece
from benchlake.etl.snapshot.pointer import Era, EraWindow, Pointer
from benchlake.etl.snapshot.present_names import with_present_dimensions
from benchlake.etl.snapshot.schemas import RUNS
from benchlake.etl.snapshot.tables import Snapshot


class StoredSnapshot:
    """Each method reads only the parts that it needs, and raises BrokenSnapshotError if one cannot be read."""

    def __init__(self, pointer: Pointer, files: SnapshotFiles) -> None:
        self.pointer = pointer
        self.files = files

    @cached_property
    def runs(self) -> pl.DataFrame:
        """RUNS of the whole lake, each with the number of its `era`."""
        return self.files.read(self.pointer.name, "runs").rechunk()

    @cached_property
    def labels(self) -> pl.DataFrame:
        """LABELS of the whole lake, each with the `era` and the `history_time` of its run."""
        return self.files.read(self.pointer.name, "labels").rechunk()

    @cached_property
    def calibrations(self) -> pl.DataFrame:
        return self.files.read(self.pointer.name, "calibrations").rechunk()

    @cached_property
    def commits(self) -> pl.DataFrame:
        """STORED_COMMITS, without their files."""
        return self.files.read(self.pointer.name, "commits").rechunk()

    def from_window(self, number: int) -> Snapshot:
        """The history from the start of a window on, with its analysis. Window 0 gives the whole history."""
        eras = self.pointer.eras
        windows = self.pointer.windows
        stored = [StoredAnalysis(window.name, middle_of(eras, place)) for place, window in enumerate(windows)]
        snapshot = with_analyses(
            self._described(self._results_from(number)),
            self.files,
            stored[number:],
            self.pointer.cause_kinds,
            stored[number - 1] if number else None,
        )
        return replace(snapshot, since=self.pointer.complete_from(number) if number else None)

    def results_of(self, eras: Sequence[int], test_ids: Collection[str] | None = None) -> Snapshot:
        """The results and points of some eras, without analysis. With `test_ids`, most other tests are left out."""
        snapshot = join_eras(self.files, self.runs, self.pointer.eras, eras, test_ids=test_ids)
        series = snapshot.stored_series.with_columns(watched=False, least_change=pl.lit(0, pl.Float32))
        return self._described(replace(snapshot, stored_series=series))

    def equals(self, derived: "StoredSnapshot") -> bool:
        """True if every table is as in a snapshot that was derived from the runs alone, and is still in memory."""
        if len(self.pointer.parts) != len(derived.pointer.parts):
            return False
        own_parts = dict(zip(derived.pointer.parts, self.pointer.parts, strict=True))
        for key in derived.files.unwritten:
            table = table_of(key)
            own = self.files.read(own_parts[part_of(key)], table)
            # Spare evidence may be of telemetry that has been pruned since.
            if not (table.startswith(SPARE_PREFIX) or own.equals(derived.files.read(part_of(key), table))):
                return False
        return True

    def last_results(self) -> Snapshot:
        """The results and points of the last window, without analysis."""
        return replace(self._results_from(len(self.pointer.windows) - 1), calibrations=self.calibrations)

    def _results_from(self, window: int) -> Snapshot:
        eras = self.pointer.eras
        before = self.pointer.windows[window - 1] if window else None
        return join_eras(self.files, self.runs, eras, range(window, len(eras)), before)

    def _described(self, snapshot: Snapshot) -> Snapshot:
        """The snapshot with what is known of the whole lake."""
        return replace(
            snapshot,
            results=with_present_dimensions(snapshot.results),
            calibrations=self.calibrations,
            commits=self.commits,
            created=self.pointer.created,
            has_parameters=any(era.has_parameters for era in self.pointer.eras),
        )


def middle_of(eras: Sequence[Era], window: int) -> datetime:
    """When a window's middle era starts."""
    return eras[min(window + 1, len(eras) - 1)].start


def join_eras(
    files: SnapshotFiles,
    runs: pl.DataFrame,
    eras: Sequence[Era],
    numbers: Sequence[int],
    before: EraWindow | None = None,
    test_ids: Collection[str] | None = None,
) -> Snapshot:
    """The runs, results and points of these eras, after those that the window `before` passes on."""
    pieces: list[HistoryPiece] = [read_piece(files, eras[each].name, eras[each].shards, test_ids) for each in numbers]
    is_held = pl.col("era").is_in(list(numbers))
    if before:
        pieces.insert(0, read_piece(files, before.name, 1))
        owners = pieces[0].results.select("job", "build").unique().join(runs, ["job", "build"])
        is_held |= pl.col("run_index").is_in(owners["run_index"].implode())
    return joined(runs.filter(is_held).select(RUNS.names()), pieces)
