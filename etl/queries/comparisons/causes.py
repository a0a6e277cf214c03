"""Why one row of a comparison is better or worse."""

import polars as pl

from benchlake.etl.analysis.causes.functions import compared_profiles
from benchlake.etl.analysis.causes.kinds import Evidence, explain, nearest_with_evidence
from benchlake.etl.analysis.causes.of_sides import evidence_of_sides
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.queries.comparisons.engine import Comparison
from benchlake.models.causes.cause import Cause
from benchlake.models.causes.functions import ProfileSides
from benchlake.models.comparison import BETTER, WORSE


def cause_of_row(lake: LakeStore, comparison: Comparison, row: pl.DataFrame) -> Cause | None:
    """What the evidence of each side's newest runs says of one row of `comparison.rows`.

    None if the row has no clear change or no evidence, or if its values are normalised: the evidence is not.
    """
    found = _evidence_of_row(lake, comparison, row)
    return explain(*found) if found else None


def profiles_of_row(lake: LakeStore, comparison: Comparison, row: pl.DataFrame) -> ProfileSides | None:
    """The profiles that `cause_of_row` speaks of, or None if it speaks of none."""
    found = _evidence_of_row(lake, comparison, row)
    return compared_profiles(lake, *found) if found else None


def _evidence_of_row(
    lake: LakeStore, comparison: Comparison, row: pl.DataFrame
) -> tuple[Evidence, pl.DataFrame] | None:
    verdict = row["verdict"].item()
    if verdict not in (BETTER, WORSE) or comparison.question.normalise:
        return None
    snapshot = comparison.snapshot
    runs = []
    for name, side in zip(("ref", "cmp"), comparison.sides, strict=True):
        series = row[f"{name}_series"].item()
        own = side.values.filter(~pl.col("outlier"), series_index=series).select("result_index")
        runs.append(own.with_columns(row=0, is_after=name == "cmp", metric=pl.lit(snapshot.series["metric"][series])))
    newest = nearest_with_evidence(snapshot, pl.concat(runs).with_columns(distance=-pl.col("result_index").cast(int)))
    return evidence_of_sides(lake, snapshot, row.with_columns(row=0), newest, are_worse=verdict == WORSE)
