"""Placing each run in its job's history.

`history_time` is that place on the time axis. `start_time` stays the time of measuring.
"""

import polars as pl

from benchlake.etl.lake.schemas import TIME
from benchlake.models.code.graph import CommitGraph
from benchlake.models.history.order import RunFacts, history_times, in_code_order, in_run_order
from benchlake.models.versions import natural_key


def ordered_runs(runs: pl.DataFrame, labels: pl.DataFrame, graph: CommitGraph) -> pl.DataFrame:
    """The runs in the order of their histories, with `run_index` and `history_time`."""
    runs = runs.with_columns(pl.col("job", "build", "kind", "release").cast(pl.Categorical))
    # For each row of `runs` that has results: its history_time, and its position among its job's runs.
    places: dict[int, tuple[int, int]] = {}
    for _, own in _described(runs, labels).group_by("job"):
        ordered = in_run_order(_with_ancestry(RunFacts(*row), graph) for row in own.select(RunFacts._fields).rows())
        places |= {run.number: (run.start, position) for position, run in enumerate(ordered)}
        # Only the trend is reordered by code: a release or a pull request may measure any commit at any time.
        trending = set(own.filter("trending")["number"])
        trend = in_code_order([run for run in ordered if run.number in trending])
        for position, (run, time) in enumerate(zip(trend, history_times(trend), strict=True)):
            places[run.number] = (time, position)
    placed = pl.DataFrame(
        [(*places.get(number, (None, 0)), natural_key(build)) for number, build in enumerate(runs["build"])],
        {"history_time": pl.Int64, "position": pl.Int64, "build_order": pl.String},
        orient="row",
    )
    return (
        runs.hstack(placed)
        .with_columns(pl.coalesce(pl.col("history_time").cast(TIME), "start_time"))
        .sort("history_time", "job", "position", "build_order", "build")
        .drop("position", "build_order")
        .with_row_index("run_index")
    )


def with_history_times(results: pl.DataFrame, runs: pl.DataFrame) -> pl.DataFrame:
    """Add `run_index` and `history_time`. A result stands at its run's place if that was moved, or if it came late."""
    places = runs.select(
        "job",
        "build",
        "run_index",
        run_time="history_time",
        is_moved=pl.col("history_time") != pl.col("start_time"),
        next_time=pl.col("history_time").shift(-1).over("job"),
    )
    # A second machine may measure a commit long after the first, and in any order. CSIT's runs merely overlap.
    is_late = (pl.col("start_time") > pl.col("next_time")) & pl.col("commit").is_not_null() & pl.col("kind").is_null()
    time = pl.when(pl.col("is_moved") | is_late).then("run_time").otherwise("start_time")
    joined = results.drop("history_time", strict=False).join(places, ["job", "build"])
    return joined.with_columns(history_time=time).drop("run_time", "is_moved", "next_time")


def _with_ancestry(run: RunFacts, graph: CommitGraph) -> RunFacts:
    """The run with a time for its commit that is in the order of the ancestry, if the lake has the commit."""
    commit = graph.find(run.commit)
    return run._replace(commit=commit, commit_time=graph.code_time(commit)) if commit else run


def _described(runs: pl.DataFrame, labels: pl.DataFrame) -> pl.DataFrame:
    """The columns of RunFacts for each run that has results, with its job and whether it is in the trend."""
    by_run = labels.group_by("job", "build").agg(
        pl.col("commit").drop_nulls().unique().cast(pl.String).max(),
        pl.col("commit_time").max(),
        pl.col("trending").any(),
        version=pl.col("dut_version").drop_nulls().unique().cast(pl.String).max(),
        end=pl.col("end").max(),
    )
    return (
        runs.with_row_index("number")
        .join(by_run, ["job", "build"])
        .with_columns(pl.col("commit_time", "end").dt.epoch("us"), start=pl.col("start_time").dt.epoch("us"))
    )
