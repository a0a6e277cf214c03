"""Dividing a lake's runs into eras, and building those eras again whose runs have changed or moved."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

from benchlake.etl.analysis.build import Placement, in_calibration_order, labels_of, ordered, place_runs, results_in
from benchlake.etl.analysis.facts import Facts, as_unplaced, facts_except, without_runs
from benchlake.etl.lake.layout import RunId
from benchlake.etl.snapshot.files import SnapshotFiles
from benchlake.etl.snapshot.pieces import piece_tables, shards_for
from benchlake.etl.snapshot.pointer import Era, digest_of
from benchlake.etl.snapshot.schemas import HAS_PARAMETERS, LABEL_KEYS, LABELS, conformed
from benchlake.etl.snapshot.stored import StoredSnapshot, join_eras
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.settings import Settings
from benchlake.models.times import EPOCH

# Eras begin on a fixed grid, so that loading older runs leaves the later eras as they are. In eight weeks a weekly
# test has run often enough to confirm a step.
GRID = timedelta(weeks=8)
# An era goes on until it has this many results, so a small lake is one era however old it is.
FEWEST_RESULTS = 50_000
_SUMMARY = ("testbed", "dut_version", "commit", "commit_subject", "hosts", "passed", "failed")


class ChangedRuns(NamedTuple):
    """What has been read for a new snapshot: the previous one, and the runs that differ from it."""

    previous: StoredSnapshot | None
    outdated: list[RunId]
    """The runs to leave out of the previous snapshot, as they have changed or gone."""
    parts: list[Facts]
    damaged: list[str]


class DividedLake(NamedTuple):
    """A lake's eras, and the small tables that cover them all. Runs and labels have the number of their `era`."""

    eras: tuple[Era, ...]
    runs: pl.DataFrame
    labels: pl.DataFrame
    calibrations: pl.DataFrame
    whole: Snapshot | None
    """All the results and points, if every era was built again."""


def update_eras(changed: ChangedRuns, settings: Settings, commits: pl.DataFrame, files: SnapshotFiles) -> DividedLake:
    """Place all runs, and add a part to `files` for each era that the previous snapshot does not have.

    `changed.parts` is emptied, to free its memory for the analysis.
    """
    previous = changed.previous
    placement, calibrations = _placed(changed, settings, commits)
    starts, era_of_run = _divided(placement)
    runs = placement.runs.with_columns(era=era_of_run)
    labels = _labels_with_places(placement.labels, runs)
    digests = [digest_of(labels.filter(era=number).drop("era").write_csv()) for number in range(len(starts))]
    known = {era.digest: era for era in previous.pointer.eras} if previous else {}
    is_stale = np.array([digest not in known for digest in digests])

    parts = changed.parts
    if previous:
        parts += _stored_facts(previous, runs.filter(is_stale[era_of_run]), changed.outdated)
    built = ordered(parts, placement, settings)
    parts.clear()
    era_of_result = era_of_run[built.results["run_index"].to_numpy()]
    eras = [
        _new_era(built, era_of_result == number, start, digest, files)
        if is_stale[number]
        else _moved(known[digest], start)
        for number, (start, digest) in enumerate(zip(starts, digests, strict=True))
    ]
    runs = built.runs.with_columns(era=era_of_run)
    if previous:
        kept = without_runs(previous.runs, changed.outdated).select("job", "build", *_SUMMARY)
        runs = runs.update(kept, ["job", "build"], include_nulls=True, maintain_order="left")
    return DividedLake(
        tuple(eras),
        runs,
        labels.select(*LABELS, "era", "history_time"),
        calibrations,
        built if is_stale.all() else None,
    )


def _placed(changed: ChangedRuns, settings: Settings, commits: pl.DataFrame) -> tuple[Placement, pl.DataFrame]:
    """The placement and the calibrations of the previous snapshot's runs that still hold, and of the changed ones."""
    previous, outdated, parts, _ = changed
    runs = [part.runs for part in parts]
    labels = [labels_of(parts)]
    calibrations = [part.calibrations for part in parts]
    if previous:
        runs.append(as_unplaced(without_runs(previous.runs, outdated)))
        labels.append(conformed(without_runs(previous.labels, outdated), LABELS))
        calibrations.append(without_runs(previous.calibrations, outdated))

    def all_results() -> pl.DataFrame:
        return results_in([*parts, *(_stored_facts(previous, previous.runs, outdated) if previous else ())])

    placement = place_runs(pl.concat(runs), pl.concat(labels), settings, commits, all_results)
    return placement, in_calibration_order(pl.concat(calibrations))


def _divided(placement: Placement) -> tuple[list[datetime], np.ndarray]:
    """When each era starts, and the number of each run's era. There is at least one."""
    sizes = placement.labels.group_by("job", "build").agg(pl.col("results").sum())
    cells = (
        placement.runs.join(sizes, ["job", "build"])
        .group_by(cell=(pl.col("history_time") - EPOCH).dt.total_seconds() // int(GRID.total_seconds()))
        .agg(pl.col("results").sum())
        .sort("cell")
    )
    starts = []
    held = FEWEST_RESULTS
    for cell, results in cells.rows():
        if held >= FEWEST_RESULTS:
            starts.append(EPOCH + cell * GRID)
            held = 0
        held += results
    times = placement.runs["history_time"].fill_null(EPOCH)
    later_starts = pl.Series(starts[1:], dtype=times.dtype)
    return starts or [EPOCH], later_starts.search_sorted(times, "right").to_numpy()


def _labels_with_places(labels: pl.DataFrame, runs: pl.DataFrame) -> pl.DataFrame:
    """The labels in the order of their runs, with all that their stored results depend on."""
    places = runs.select(
        *("job", "build", "run_index", "era", "revision", "history_time"),
        next_time=pl.col("history_time").shift(-1).over("job"),
    )
    # The next run bears only on results that started after it, and a new run must not touch an old era.
    overtaken = pl.when(pl.col("end") > pl.col("next_time")).then("next_time")
    return (
        labels.join(places, ["job", "build"]).with_columns(overtaken).sort("run_index", *LABEL_KEYS).drop("run_index")
    )


def _stored_facts(previous: StoredSnapshot, runs: pl.DataFrame, outdated: Sequence[RunId]) -> list[Facts]:
    """The facts that the previous snapshot has of these runs, unless they are outdated."""
    wanted = without_runs(previous.runs, outdated).join(runs, ["job", "build"], "semi")
    if not (numbers := wanted["era"].unique().sort().to_list()):
        return []
    stored = join_eras(previous.files, previous.runs, previous.pointer.eras, numbers)
    others = stored.runs.join(wanted, ["job", "build"], "anti").select("job", "build").rows()
    return [facts_except(stored, list(map(RunId._make, others)))]


def _new_era(built: Snapshot, is_own: np.ndarray, start: datetime, digest: str, files: SnapshotFiles) -> Era:
    shards = shards_for(int(is_own.sum()))
    has_parameters = built.results.select(HAS_PARAMETERS.filter(pl.Series(is_own)).any()).item()
    return Era(files.add(piece_tables(built, is_own, shards)), start, digest, shards, has_parameters)


def _moved(era: Era, start: datetime) -> Era:
    return Era(era.name, start, era.digest, era.shards, era.has_parameters)
