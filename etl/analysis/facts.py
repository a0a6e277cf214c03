"""What the snapshot takes from runs, before it is put in order."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
import polars as pl

from benchlake.etl.analysis.machines import IS_CALIBRATION, calibrations_of, with_run_environments
from benchlake.etl.analysis.respelling import respelled
from benchlake.etl.analysis.stored_parameters import ParsedTests, fill_parameters
from benchlake.etl.lake.lake import LakeStore, StoredRun
from benchlake.etl.lake.layout import RunId
from benchlake.etl.lake.manifest import Manifest
from benchlake.etl.lake.schemas import RESULTS
from benchlake.etl.snapshot.schemas import LIST_SEPARATOR, MEASURE, RUNS, conformed, distinct_rows
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.csit.jobs import parse_job
from benchlake.models.errors import DamagedLakeError
from benchlake.models.times import from_microseconds

_NOT_NEEDED = {"result_id", "damage", "histograms", "source_key", "source", "run_duration", "withdrawn"}
_READ_COLUMNS = [name for name in RESULTS if name not in _NOT_NEEDED]
# What a run's own file says. The other columns of RUNS follow once all runs are in order.
_RUNS = pl.Schema(
    {
        name: pl.String() if RUNS[name] == pl.Categorical else RUNS[name]
        for name in (
            *("job", "build", "revision", "kind", "release", "withdrawn", "start_time", "duration", "rejected"),
            *("file", "written", "row"),
        )
    }
)
# Each part has a cost of its own, which fewer runs would not make up for.
_FEWEST_READ_TOGETHER = 10


class Facts(NamedTuple):
    """Some runs as tables, in no order. A snapshot is built from several of these."""

    runs: pl.DataFrame
    results: pl.DataFrame
    measures: pl.DataFrame
    """The distinct metrics, with the columns of MEASURE."""
    points: pl.DataFrame
    """result_index, measure_index and value; the indexes are rows of these tables."""
    calibrations: pl.DataFrame


def read_facts(lake: LakeStore, runs: Sequence[RunId]) -> tuple[Facts, list[str]]:
    """The facts of these runs, and a line for each run whose file is damaged."""

    parsed: ParsedTests = {}

    def read(run: RunId) -> StoredRun | DamagedLakeError:
        try:
            stored = lake.read_run(run, _READ_COLUMNS)
            return stored._replace(results=fill_parameters(lake, run, stored.results, parsed))
        except DamagedLakeError as error:
            return error

    rows = []
    frames = [pl.DataFrame(schema=RESULTS).select(_READ_COLUMNS)]
    damaged = []
    for run, stored in zip(runs, lake.storage.overlap(read, runs), strict=True):
        if isinstance(stored, DamagedLakeError):
            damaged.append(str(stored))
        elif stored.revision is not None:
            rows.append(_run_row(run, stored.revision, stored.manifest, stored.results["start_time"].min()))
            frames.append(stored.results if stored.manifest.withdrawn is None else stored.results.clear())
    run_table = pl.DataFrame(rows, _RUNS, orient="row")
    # The job is in a file's path and not in its rows.
    lengths = np.array([len(frame) for frame in frames[1:]], int)
    jobs = run_table["job"].gather(np.repeat(np.arange(len(rows)), lengths))
    return _facts_of(run_table, pl.concat(frames, rechunk=True).with_columns(jobs)), damaged


def read_fact_parts(lake: LakeStore, runs: Sequence[RunId]) -> tuple[list[Facts], list[str]]:
    """Like `read_facts`, but in several parts, as each job's packed and small runs are read together."""
    parts = []
    others: list[RunId] = []
    for job, group in groupby(runs, lambda run: run.job):
        own = list(group)
        if len(own) >= _FEWEST_READ_TOGETHER:
            revisions, manifests, results = lake.read_small_runs(own, _READ_COLUMNS)
            # Results from before the column `parameters` have theirs filled in run by run.
            if revisions and not results["parameters"].has_nulls() and set(results["build"]) <= revisions.keys():
                parts.append(facts_of_runs(job, revisions, manifests, results))
                own = [run for run in own if run.build not in revisions]
        others += own
    if parts and not others:
        return parts, []
    facts, damaged = read_facts(lake, others)
    return [*parts, facts], damaged


def facts_of_runs(
    job: str, revisions: Mapping[str, str], manifests: Mapping[str, Manifest], results: pl.DataFrame
) -> Facts:
    """What `read_facts` would give for these results of one job's runs. The mappings are by build."""
    starts = dict(results.group_by("build").agg(pl.col("start_time").min()).rows())
    rows = [
        _run_row(RunId(job, build), revision, manifests[build], starts.get(build))
        for build, revision in revisions.items()
    ]
    own = results.select(*_READ_COLUMNS, job=pl.lit(job)).rechunk()
    return _facts_of(pl.DataFrame(rows, _RUNS, orient="row"), own)


def _run_row(run: RunId, revision: str, manifest: Manifest, first_start: object) -> tuple[object, ...]:
    """A row of _RUNS. `first_start` is that of the run's earliest result, if it has any."""
    job = parse_job(run.job)
    start, duration = manifest.span()
    rejected = [{"key": key, "cause": each.rejected} for key, each in manifest.sources.items() if each.rejected]
    start_time = start or first_start
    if start_time is None and rejected:  # `check` must find such a run to be the newest, not pass an older one
        start_time = from_microseconds(max(each.modified for each in manifest.sources.values()))
    file, listed = manifest.first_listed()
    withdrawn = manifest.withdrawn if manifest.withdrawn is not None else manifest.emptied
    described = (job.kind, job.release, withdrawn, start_time, duration, rejected)
    return (*run, revision, *described, file, listed.written, listed.row)


def _facts_of(runs: pl.DataFrame, results: pl.DataFrame) -> Facts:
    """Take the measurements out of results as the lake holds them, and make their text compact."""
    results = with_run_environments(results)
    calibrations = calibrations_of(results)
    results = results.filter(~IS_CALIBRATION)
    nested = results.select("measurements").with_row_index("result_index")
    flat = nested.filter(pl.col("measurements").list.len() > 0).explode("measurements").unnest("measurements")
    measures, measure_index = distinct_rows(flat.select(pl.col(MEASURE).cast(pl.Categorical)))
    results = (
        results.drop("measurements")
        .with_columns(pl.col("hosts", "tags").list.join(LIST_SEPARATOR), has_telemetry=pl.col("telemetry_samples") > 0)
        .drop("telemetry_samples")
        .with_columns(has_profile=pl.col("profile").is_not_null(), shares_profile=_shares_profile(results))
        .with_columns(pl.col(pl.String).cast(pl.Categorical))
        .with_columns(stored_test_id="test_id")
    )
    points = flat.select("result_index", "value", measure_index=measure_index)
    return Facts(runs, *respelled(results, measures, points), calibrations)


def _shares_profile(results: pl.DataFrame) -> pl.Expr:
    """True for a result whose profile is also that of another test of its run."""
    if results["profile"].null_count() == len(results):
        return pl.lit(False)
    tests = pl.col("test_id").n_unique().over("job", "build", "profile")
    return pl.col("profile").is_not_null() & (tests > 1)


def facts_except(snapshot: Snapshot, dropped: Sequence[RunId]) -> Facts:
    """The facts that a snapshot was made from, less those of some runs."""
    runs = without_runs(snapshot.runs, dropped)
    is_kept = snapshot.results["run_index"].is_in(runs["run_index"].implode()).to_numpy()
    results = snapshot.results.drop("result_index", "run_index", "test_index").filter(is_kept)
    measures, measure_of_series = distinct_rows(snapshot.stored_series.select(MEASURE))
    points = snapshot.points.to_table().with_columns(
        measure_index=np.repeat(measure_of_series.to_numpy(), snapshot.stored_series["count"].to_numpy())
    )
    if not is_kept.all():
        old_index = points["result_index"].to_numpy()
        new_index = (np.cumsum(is_kept) - 1).astype(np.uint32)[old_index]
        points = points.with_columns(result_index=new_index).filter(is_kept[old_index])
    return Facts(as_unplaced(runs), results, measures, points, without_runs(snapshot.calibrations, dropped))


def as_unplaced(runs: pl.DataFrame) -> pl.DataFrame:
    """Rows of RUNS with only what their own files say, as `Facts` has them."""
    return conformed(runs, _RUNS)


def without_runs(table: pl.DataFrame, dropped: Sequence[RunId]) -> pl.DataFrame:
    """A table that has `job` and `build`, less the rows of these runs."""
    gone = pl.DataFrame(list(dropped), {name: table.schema[name] for name in RunId._fields}, orient="row")
    return table.join(gone, RunId._fields, "anti", maintain_order="left")
