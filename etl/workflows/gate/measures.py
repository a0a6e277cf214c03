"""The steps that give each series its verdict. `docs/check.md` has a heading for each."""

import polars as pl

from benchlake.etl.workflows.gate.branches import excuse_inherited_regressions, note_missed_gains
from benchlake.etl.workflows.gate.noise import TrialReader
from benchlake.etl.workflows.gate.sides import ReferenceKind
from benchlake.etl.workflows.gate.trend import fit_trend
from benchlake.etl.workflows.gate.verdicts import give_verdicts


def judge_series(
    rows: pl.DataFrame,
    points: pl.DataFrame,
    against: ReferenceKind,
    read_trials: TrialReader,
    *,
    is_branch: bool = False,
) -> pl.DataFrame:
    """`rows` with the columns of `give_verdicts`, and with `inherited` and `newest_main`.

    `rows` has one row for each series and `points` has their values; `samples.comparable_series` makes both.
    The last two columns are false and null, unless a branch is judged against the main branch's trend.
    """
    trend = fit_trend(rows, points.filter(role="history"))
    judged = give_verdicts(rows, points, against, trend, read_trials).with_columns(inherited=False)
    if not (is_branch and against == "trend"):
        return judged.with_columns(newest_main=pl.lit(None, pl.Float64))
    judged = excuse_inherited_regressions(judged, rows, points, trend)
    return note_missed_gains(judged, trend)
