"""Testbeds: how noisy each is, how its machines differ, and their calibration.

A *stretch* is a part of a series with one level. A point's *deviation* is the percentage by which it is better than
that level.
"""

from functools import cached_property

import numpy as np
import polars as pl

from benchlake.etl.queries.lab.machines import RUN_COLUMNS, machine_events, machine_runs
from benchlake.etl.snapshot.caching import per_snapshot
from benchlake.etl.snapshot.matching import matching_values, result_mask
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.environments import decode
from benchlake.models.selection import Selection

MIN_STRETCH_RUNS = 3
"""A shorter stretch of one level says nothing about noise."""
_DEVIATION = pl.col("deviation")
_MEDIAN_STEP_IN_SIGMAS = 0.9539
"""The median distance between two independent normal values, in standard deviations: sqrt(2) * 0.6745."""
_NOISE = _DEVIATION.diff().abs().median() / _MEDIAN_STEP_IN_SIGMAS
"""The standard deviation, estimated from the steps between runs so that an unconfirmed change does not inflate it."""
_HIGH_NOISE_QUANTILE = 0.9
"""Pages call the series above it "the noisiest tenth"."""


class Testbeds:
    """The testbeds that a selection names or has results on, within its time range."""

    def __init__(self, snapshot: Snapshot, selection: Selection) -> None:
        self._snapshot = snapshot
        self._selection = selection
        runs = self.in_period(machine_runs(snapshot))
        if named := selection.values("testbed"):
            typed = {text.casefold() for text in named}
            stored = {value for text in named for value in matching_values(snapshot, "testbed", text)}
            runs = runs.filter(pl.col("testbed").is_in(stored) | pl.col("testbed").str.to_lowercase().is_in(typed))
        if selection.without("testbed").filters:
            with_results = snapshot.results["testbed"].filter(result_mask(snapshot, selection)).unique()
            runs = runs.filter(pl.col("testbed").is_in(with_results.to_list()))
        self.runs = runs
        self.names: list[str] = runs["testbed"].unique().sort().to_list()

    def overview(self) -> pl.DataFrame:
        """A row for each testbed. Noise is that of its median series, and of the one that nine in ten stay below."""
        runs = self.runs.group_by("testbed").agg(
            pl.col("cpu").drop_nulls().last(),
            machines=pl.col("machine").n_unique(),
            runs=pl.len(),
            last_run=pl.col("start_time").max(),
        )
        noise = self.noise.group_by("testbed").agg(
            pl.col("noise_percent").median(),
            high_noise_percent=pl.col("noise_percent").quantile(_HIGH_NOISE_QUANTILE),
            series=pl.len(),
        )
        spread = pl.col("difference_percent").max() - pl.col("difference_percent").min()
        siblings = self.machines.group_by("testbed").agg(
            sibling_percent=pl.when(pl.col("difference_percent").count() > 1).then(spread)
        )
        events = self.events.group_by("testbed").agg(
            last_change=pl.col("text").first(), last_changed=pl.col("start_time").first()
        )
        for part in (noise, siblings, events):
            runs = runs.join(part, "testbed", "left")
        return runs.sort("testbed")

    @cached_property
    def events(self) -> pl.DataFrame:
        """These testbeds' rows of `machine_events`, newest first."""
        return self._of_these_testbeds(machine_events(self._snapshot))

    @cached_property
    def calibrations(self) -> pl.DataFrame:
        """The calibration values of the selected runs, each with its machine."""
        measured = self._snapshot.calibrations.drop("hosts", "environment")
        return measured.join(self.runs.select(*RUN_COLUMNS, "machine"), RUN_COLUMNS, maintain_order="left")

    @cached_property
    def noise(self) -> pl.DataFrame:
        """Each watched series' noise from run to run on one machine, in percent; the noisiest first."""
        by_series = self._noise_by("series_index")
        names = self._snapshot.series.select(pl.col("testbed", "test_id", "metric").cast(pl.String))
        found = names[by_series["series_index"]].hstack(by_series.drop("series_index"))
        return found.sort("noise_percent", "test_id", "metric", descending=[True, False, False])

    @cached_property
    def machines(self) -> pl.DataFrame:
        """A row for each machine, the busiest of a testbed first, with its latest environment.

        `difference_percent` is how much better its results are than the busiest's: the median over the stretches of
        one level that both ran. It is null for a machine that never took turns with that one.
        """
        machines = (
            self.runs.group_by("testbed", "machine")
            .agg(pl.col("environment").drop_nulls().last(), runs=pl.len(), last_run=pl.col("start_time").max())
            .sort("testbed", "runs", "machine", descending=[False, True, False])
        )
        key = ["testbed", "machine"]
        difference = _DEVIATION - pl.col("deviation_right")
        busiest = self._machine_stretches.join(machines.unique("testbed", keep="first"), key, "semi").select(
            "stretch", "deviation"
        )
        compared = (
            self._machine_stretches.join(busiest, "stretch")
            .group_by(key)
            .agg(
                difference_percent=(100 * difference / (100 + pl.col("deviation_right"))).median(),
                series=pl.col("series_index").n_unique(),
            )
        )
        noise = self._noise_by(*key, "series_index").group_by(key).agg(pl.col("noise_percent").median())
        return machines.join(compared, key, "left", maintain_order="left").join(
            noise, key, "left", maintain_order="left"
        )

    def environments(self) -> pl.DataFrame:
        """A row for each fact of each machine's latest environment: testbed, machine, key and value."""
        rows = [
            (testbed, machine, *fact)
            for testbed, machine, text in self.machines.select("testbed", "machine", "environment").rows()
            for fact in decode(text).items()
        ]
        return pl.DataFrame(rows, dict.fromkeys(("testbed", "machine", "key", "value"), pl.String), orient="row")

    def run_deviations(self) -> pl.DataFrame:
        """The runs, with `deviation`: how much better than its trend their median series was, in percent."""
        medians = self._deviations.group_by("row").agg(_DEVIATION.median())
        return machine_runs(self._snapshot)[medians["row"]].with_columns(medians["deviation"]).sort("start_time")

    def _noise_by(self, *keys: str) -> pl.DataFrame:
        """`runs` and `noise_percent` for each group: the mean noise of its stretches, weighted by their lengths."""
        degrees_of_freedom = pl.col("runs") - 1
        pooled = (pl.col("noise") * degrees_of_freedom).sum() / degrees_of_freedom.sum()
        return (
            self._machine_stretches.filter(degrees_of_freedom > 0)
            .group_by(keys)
            .agg(pl.col("runs").sum(), noise_percent=pooled)
        )

    @cached_property
    def _deviations(self) -> pl.DataFrame:
        rows = self._of_these_testbeds(machine_runs(self._snapshot).with_row_index("row"))["row"]
        return _deviations(self._snapshot).filter(pl.col("row").is_in(rows.implode()))

    @cached_property
    def _machine_stretches(self) -> pl.DataFrame:
        """A row for each machine in each stretch of one level."""
        # Without a time range, the table that is cached for the whole snapshot will do.
        if self._selection.since or self._selection.until:
            return _machine_stretches(self._snapshot, self._deviations)
        return _all_machine_stretches(self._snapshot).filter(pl.col("testbed").is_in(self.names))

    def _of_these_testbeds(self, rows: pl.DataFrame) -> pl.DataFrame:
        return self.in_period(rows).filter(pl.col("testbed").is_in(self.names))

    def in_period(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The rows whose `start_time` is in the selection's time range."""
        since = self._selection.since
        until = self._selection.until
        time = pl.col("start_time")
        return rows.filter(time >= since if since else pl.lit(True), time < until if until else pl.lit(True))


def _machine_stretches(snapshot: Snapshot, deviations: pl.DataFrame) -> pl.DataFrame:
    """The mean deviation, the noise and the number of runs of each machine in each stretch."""
    grouped = deviations.group_by("stretch", "machine_index").agg(
        pl.col("series_index", "row").first(), _DEVIATION.mean(), noise=_NOISE, runs=pl.len()
    )
    return grouped.hstack(machine_runs(snapshot).select("testbed", "machine")[grouped["row"]])


@per_snapshot
def _all_machine_stretches(snapshot: Snapshot) -> pl.DataFrame:
    return _machine_stretches(snapshot, _deviations(snapshot))


@per_snapshot
def _deviations(snapshot: Snapshot) -> pl.DataFrame:
    """The deviation of each point of a watched series, with its stretch and its `row` in `machine_runs`."""
    stretches = snapshot.levels.hstack(snapshot.series.select("watched", "better")[snapshot.levels["series_index"]])
    stretches = stretches.filter("watched", pl.col("level") != 0, pl.col("count") >= MIN_STRETCH_RUNS)
    counts = stretches["count"].to_numpy()
    points = snapshot.points.of_spans(stretches)
    runs = machine_runs(snapshot).select(
        pl.col(RUN_COLUMNS).cast(pl.Categorical), machine_index=pl.col("machine").rank("dense")
    )
    run_of_result = snapshot.results.select(RUN_COLUMNS).join(
        runs.with_row_index("row"), RUN_COLUMNS, "left", maintain_order="left"
    )
    sign = pl.when(pl.col("better") == "higher").then(100).otherwise(-100)
    levels = stretches.select("series_index", "level", scale=sign / pl.col("level").abs()).with_row_index("stretch")
    return (
        levels[np.repeat(np.arange(len(counts)), counts)]
        .select("stretch", "series_index", deviation=(points["value"] - pl.col("level")) * pl.col("scale"))
        .hstack(run_of_result.select("row", "machine_index")[points["result_index"]])
    )
