"""Why one row of a comparison is better or worse."""

import polars as pl

from benchlake.etl.analysis.causes.kinds import RUNS_EACH_SIDE, may_have_evidence
from benchlake.etl.analysis.causes.of_sides import explain_sides
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.queries.comparisons.engine import Comparison
from benchlake.models.causes.cause import Cause
from benchlake.models.comparison import BETTER, WORSE


def cause_of_row(lake: LakeStore, comparison: Comparison, row: pl.DataFrame) -> Cause | None:
    """What the evidence of each side's newest runs says of one row of `comparison.rows`.

    None if the row has no clear change or no evidence, or if its values are normalised: the evidence is not.
    """
    verdict = row["verdict"].item()
    if verdict not in (BETTER, WORSE) or comparison.question.normalise:
        return None
    snapshot = comparison.snapshot
    runs = []
    for name, side in zip(("ref", "cmp"), comparison.sides, strict=True):
        series = row[f"{name}_series"].item()
        own = side.values.filter(~pl.col("outlier"), series_index=series).select("result_index")
        newest = own.filter(may_have_evidence(snapshot, own["result_index"])).top_k(RUNS_EACH_SIDE, by="result_index")
        runs.append(
            newest.with_columns(row=0, is_after=name == "cmp", metric=pl.lit(snapshot.series["metric"][series]))
        )
    return explain_sides(lake, snapshot, row.with_columns(row=0), pl.concat(runs), are_worse=verdict == WORSE).cause
