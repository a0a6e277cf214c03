"""Which series are judged, and from what size of change: as the settings' alert rules say, like the gate of `check`."""

from typing import NamedTuple

import numpy as np
import polars as pl

from benchlake.etl.lake.schemas import DIMENSIONS
from benchlake.etl.workflows.ab.pairs_so_far import PairsSoFar
from benchlake.etl.workflows.ab.stopwatch import CPU_TIME, TIME_AT_EQUAL_CPU
from benchlake.etl.workflows.measuring.benchmarks import COMMAND_TEST_ID, FollowedMetric, matching_tests
from benchlake.models import parameters
from benchlake.models.alerts.counts import HAS_UNIT_OF_COUNT, IS_SIDE_COUNT, are_exact
from benchlake.models.alerts.watching import watch_columns
from benchlake.models.settings import Settings

_COLUMNS = pl.Schema(
    dict.fromkeys([*FollowedMetric._fields, "stream", "testbed", "parameters", "tags"], pl.String()) | DIMENSIONS
)


class Choice(NamedTuple):
    """What the user chose to judge."""

    settings: Settings
    """Its `least_alert_percent` is the least change of a series that no rule sets one for."""
    test: str | None = None
    metric: str | None = None


class Watch(NamedTuple):
    """How one series is judged."""

    least_percent: float
    is_count: bool
    is_part: bool = False
    """True for a part of a timed command's time. It is judged only to help with the whole; see `time_parts`."""
    tolerated_percent: float = 0
    """If set, it is enough to rule out a change of this size."""


def watched_series(pairs: PairsSoFar, choice: Choice) -> dict[FollowedMetric, Watch]:
    """The watched ones among the series that the base has."""
    tests = set(matching_tests(list(pairs.tests), choice.test))
    series = [each for each in pairs.base.values if each.test_id in tests]
    if not series:
        return {}
    table = pl.DataFrame([_row(each, pairs) for each in series], _COLUMNS)
    is_of_command = (pl.col("test_id") == COMMAND_TEST_ID) & (not choice.metric)
    is_part = is_of_command & pl.col("metric").is_in([CPU_TIME, TIME_AT_EQUAL_CPU])
    table = table.with_columns(
        trending=True,
        # Each part counts as a test of its own, so that it is watched unless a rule mutes it.
        test_index=pl.struct("test_id", pl.when(is_part).then("metric").alias("part")).rank("dense"),
        is_count=IS_SIDE_COUNT | HAS_UNIT_OF_COUNT,
        is_part=is_part,
    )
    is_exact = np.array([_is_exact(pairs.values.get(each, [])) for each in series])
    table = table.with_columns(watch_columns(table, choice.settings, is_exact))
    if choice.metric:
        table = table.with_columns(watched=pl.col("metric").str.to_lowercase() == choice.metric.lower())
    rules = table.select("watched", pl.col("least_change").cast(pl.Float64).round(6), "is_count", "is_part")
    return {each: Watch(*watch) for each, (watched, *watch) in zip(series, rules.rows(), strict=True) if watched}


def _row(series: FollowedMetric, pairs: PairsSoFar) -> dict[str, object]:
    result = pairs.tests[series.test_id]
    described = {"parameters": parameters.encode(result.parameters), "tags": ",".join(result.tags)}
    return result.dimensions._asdict() | series._asdict() | described


def _is_exact(values: list[tuple[float, float]]) -> bool:
    """True if the base's values repeat from run to run."""
    return bool(values) and bool(are_exact(np.array(values)[:, 0], np.array([len(values)]))[0])
