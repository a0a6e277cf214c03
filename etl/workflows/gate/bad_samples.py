"""Watched values that rest on only some of their samples, because the others were NaN, infinite or unreadable."""

import polars as pl

from benchlake.etl.formats.building import BAD_SAMPLES_NOTE
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import RunId
from benchlake.etl.workflows.gate.sides import TEST, BuildSides

_RESULT = ["testbed", "stored_test_id", "side", "repeat"]


def find_bad_samples(lake: LakeStore, sides: BuildSides, series: pl.DataFrame) -> tuple[list[str], list[str]]:
    """A line for each value of `series` with bad samples, in two lists: new in this build, and in the reference too."""
    watched = series.select(pl.col(*TEST, "metric").cast(pl.String))
    found = _read_damage(lake, sides.cmp.join(series, TEST, "semi"))
    concerns_all_metrics = pl.col("metric").is_null()
    found = pl.concat([found.filter(concerns_all_metrics), found.join(watched, [*TEST, "metric"], "semi")])
    if found.is_empty():
        return [], []
    before = _read_damage(lake, sides.ref)
    new = found.join(before, [*TEST, "metric"], "anti", nulls_equal=True)
    old = found.join(before, [*TEST, "metric"], "semi", nulls_equal=True)
    return _lines(new, "."), _lines(old, ", as in the reference.")


def _read_damage(lake: LakeStore, results: pl.DataFrame) -> pl.DataFrame:
    """TEST, damage and metric, for each note of bad samples that the lake has on these results.

    The metric is null where whole runs of a benchmark were unreadable.
    """
    found = [pl.DataFrame(schema=dict.fromkeys([*TEST, "damage"], pl.String))]
    as_text = pl.col(pl.Categorical).cast(pl.String)
    for (job, build), own in results.select("job", "build", "test_id", *_RESULT).group_by("job", "build"):
        stored = lake.read_run(RunId(str(job), str(build)), [*TEST, "side", "repeat", "damage"]).results
        stored = stored.filter(pl.col("damage").list.len() > 0).rename({"test_id": "stored_test_id"})
        joined = own.with_columns(as_text).join(stored, _RESULT, nulls_equal=True)
        found.append(joined.select(*TEST, "damage").explode("damage"))
    damage = pl.col("damage")
    notes = pl.concat(found).filter(damage.str.contains(BAD_SAMPLES_NOTE))
    return notes.with_columns(metric=damage.str.extract(BAD_SAMPLES_NOTE))


def _lines(found: pl.DataFrame, ending: str) -> list[str]:
    rows = found.select(*TEST, "damage").unique().sort(pl.all()).rows()
    return [f"{test_id} on {testbed}: {damage}{ending}" for testbed, test_id, damage in rows]
