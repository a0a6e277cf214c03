"""Runs as evenly spaced places, for a chart whose axis is builds or commits."""

from collections import Counter, deque
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import polars as pl

from benchlake.etl.snapshot.caching import per_snapshot
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.arrays import Mask

LEAST_USUAL_GAP = timedelta(minutes=1)
"""Runs that usually lie closer were dated by an import or a copy, and not by when they ran."""
MOST_CROWDING = 50
"""If the mean gap between runs is this many times the usual one, half of them share a few pixels of a time axis."""


class HistoryRun(NamedTuple):
    """A run, with what names it on an axis and places it in time."""

    run_index: int
    job: str
    build: str
    code: str | None
    """Its commit, or else its version."""
    first_time: datetime
    last_time: datetime
    """These two are the `history_time` of its first and its last result."""


class RunPlace(NamedTuple):
    """One place on an axis, and the runs that stand there."""

    name: str
    """The build or the commit of the first of them."""
    runs: list[HistoryRun]


def history_runs(snapshot: Snapshot, results: Mask | Sequence[int]) -> pl.DataFrame:
    """The runs of these results, in the order of the history. The columns are those of HistoryRun."""
    is_wanted = np.zeros(len(snapshot.runs), bool)
    is_wanted[snapshot.results["run_index"].to_numpy()[results]] = True
    return _all_runs(snapshot).filter(is_wanted)


def times_tell_apart(runs: pl.DataFrame) -> bool:
    """False if most of these `history_runs` would stand on top of their job's previous run on a time axis."""
    gap = pl.col("first_time").diff().drop_nulls()
    jobs = runs.group_by("job").agg(count=gap.len(), usual=gap.median(), mean=gap.mean())
    is_crowded = (pl.col("usual") < LEAST_USUAL_GAP) | (pl.col("usual") * MOST_CROWDING < pl.col("mean"))
    return bool(2 * jobs.filter(is_crowded)["count"].sum() <= jobs["count"].sum())


def run_places(runs: pl.DataFrame, *, by_commit: bool) -> list[RunPlace]:
    """A place for each build of these `history_runs`, or for each commit, in an order that suits every job.

    Jobs share a place where they ran the same code, or if they name none, a build of the same name.
    """
    jobs = [_places_of_job(own, by_commit) for own in runs.partition_by("job")]
    waiting = Counter(key for own in jobs for key in own)
    queues = [deque(own.items()) for own in jobs]
    places = []
    while queues := [queue for queue in queues if queue]:
        heads = [queue[0] for queue in queues]
        arrived = Counter(key for key, _ in heads)
        # The oldest goes first, unless it can wait for another job to reach the same place.
        _, _, chosen = min((arrived[key] < waiting[key], place.runs[0].run_index, key) for key, place in heads)
        joined = [queue.popleft()[1] for queue in queues if queue[0][0] == chosen]
        waiting[chosen] -= len(joined)
        places.append(RunPlace(joined[0].name, [run for place in joined for run in place.runs]))
    return places


def _places_of_job(runs: pl.DataFrame, by_commit: bool) -> dict[tuple[str, int], RunPlace]:
    """One job's places, by their code and how often it came before. A build stands in for code that is not named."""

    def code(run: HistoryRun) -> str:
        return run.code or run.build

    places = {}
    earlier = Counter[str]()
    for name, group in groupby(map(HistoryRun._make, runs.rows()), code if by_commit else attrgetter("build")):
        own = list(group)
        places[code(own[0]), earlier[code(own[0])]] = RunPlace(name, own)
        earlier[code(own[0])] += 1
    return places


@per_snapshot
def _all_runs(snapshot: Snapshot) -> pl.DataFrame:
    ends = snapshot.results.group_by("run_index").agg(last_time=pl.col("history_time").max())
    code = pl.coalesce(pl.col("commit", "dut_version").cast(pl.String).replace("", None))
    runs = snapshot.runs.select("run_index", "job", "build", code=code, first_time="history_time")
    return runs.join(ends, "run_index", "left", maintain_order="left")
