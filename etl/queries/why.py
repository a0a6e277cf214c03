"""The functions or graph nodes behind a change, as a table: for an alert, or for profiles that are in no lake."""

import logging
import math
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from benchlake.etl.analysis.alerts.identity import ALERT_IDS
from benchlake.etl.analysis.alerts.summary import alert_direction, counted_changes
from benchlake.etl.analysis.causes.of_changes import cause_of
from benchlake.etl.formats.profiles import read_profile_file
from benchlake.etl.lake.prunings import read_pruned
from benchlake.etl.queries.dropped_alerts import dropped_alert
from benchlake.etl.queries.table.context import ReadContext
from benchlake.etl.snapshot.schemas import conformed
from benchlake.models.causes.cause import Cause
from benchlake.models.causes.functions import cost_name, explain_profiles
from benchlake.models.errors import BenchlakeError, UnknownFormatError, UsageError
from benchlake.models.profiles.profile import Profile

WHY = pl.Schema(
    {
        "name": pl.String(),
        "ref_share": pl.Float64(),
        "cmp_share": pl.Float64(),
        "share_of_change": pl.Float64(),
        "is_suspect": pl.Boolean(),
        "file": pl.String(),
        "callers": pl.String(),
        "ref_calls": pl.Float64(),
        "cmp_calls": pl.Float64(),
        "cause": pl.String(),
    }
)
"""docs/why.md describes the columns."""
# More runs say little more, and all of them are held in memory.
MOST_PROFILES = 100

log = logging.getLogger(__name__)


def cause_of_files(ref: Sequence[Path], cmp: Sequence[Path], cost_ratio: float | None = None) -> Cause:
    """What the profiles at these paths say. A folder stands for the profiles in it, each of which is one run."""
    if cost_ratio is not None and not 0 < cost_ratio < math.inf:
        raise UsageError(f"the cost ratio {cost_ratio} is not above zero; give after / before, such as 1.25")
    before = _read_side(ref)
    after = _read_side(cmp)
    costs = {cost_name(profile): path for path, profile in [*before.items(), *after.items()]}
    if len(costs) > 1:
        weighed = " and ".join(f"{path} weighs {cost}" for cost, path in costs.items())
        raise BenchlakeError(f"{weighed}, so they cannot be compared; record them in the same way")
    return explain_profiles(list(before.values()), list(after.values()), cost_ratio)


def cause_of_alert(context: ReadContext, alert_id: str) -> Cause:
    """An alert's cause, in the alert's own words."""
    triaged = context.triaged
    is_missing = triaged.find(alert_id) is None
    if is_missing and (dropped := dropped_alert(context.snapshot, ALERT_IDS.read(context.lake), alert_id)):
        raise UsageError(dropped.explanation)
    alert = triaged.require(alert_id)
    changes = counted_changes(triaged.changes_of(alert), is_confirmed=alert.confirmed)
    cause = cause_of(context.snapshot, changes.filter(direction=alert_direction(changes)))
    text = alert.cause
    pruned = read_pruned(context.lake)
    beside = context.snapshot.results[pl.concat([changes["previous_result_index"], changes["result_index"]])]
    if cause.breakdown is None and (pruned.took_profile(beside) or pruned.telemetry_notice(beside)):
        text += " `benchlake prune` had dropped its runs' profiles or raw telemetry before it was found."
    elif cause.breakdown is None:
        text += " It has no profiles or graph nodes on both sides; `ingest --profile` attaches a profile to results."
    return cause._replace(suspect=alert.suspect, text=text.strip())


def why_table(cause: Cause) -> pl.DataFrame:
    """WHY: a row for each part of the cause's breakdown, the likeliest first."""
    if (breakdown := cause.breakdown) is None:
        return WHY.to_frame()
    table = breakdown.table
    is_first = pl.int_range(pl.len()) == 0
    is_suspect = is_first & pl.col(breakdown.part).cast(pl.String).eq_missing(cause.suspect)

    def column(name: str) -> pl.Expr:
        return pl.col(name) if name in table else pl.lit(None)

    def share(side: str) -> pl.Expr:
        cost = pl.col(f"{breakdown.cost}_{side}").cast(pl.Float64)
        return pl.coalesce(column(f"weight_{side}"), cost / cost.sum())

    rows = table.select(
        name=breakdown.part,
        ref_share=share("before"),
        cmp_share=share("after"),
        share_of_change="share",
        is_suspect=is_suspect,
        file=column("file"),
        callers=pl.when(is_suspect).then(pl.lit(", ".join(cause.callers) or None)),
        ref_calls=column("calls_before"),
        cmp_calls=column("calls_after"),
        cause=pl.when(is_first).then(pl.lit(cause.text)),
    )
    return conformed(rows, WHY)


def _read_side(paths: Sequence[Path]) -> dict[Path, Profile]:
    """The profiles of one side. A file that is named twice is still one run."""
    found: dict[Path, tuple[Path, Profile]] = {}
    for given in paths:
        for path, profile in _read_folder(given) if given.is_dir() else [(given, read_profile_file(given))]:
            found[path.resolve()] = (path, profile)
    return dict(found.values())


def _read_folder(folder: Path) -> list[tuple[Path, Profile]]:
    """The profiles in a folder and below it. Hidden files and files of other kinds are passed over."""
    profiles = []
    for path in sorted(folder.rglob("*")):
        if not path.is_file() or any(part.startswith(".") for part in path.relative_to(folder).parts):
            continue
        try:
            profiles.append((path, read_profile_file(path)))
        except UnknownFormatError:
            log.info("%s is no profile, and is left out", path)
        if len(profiles) > MOST_PROFILES:
            raise UsageError(f"{folder} has over {MOST_PROFILES} profiles; name a few runs of one benchmark")
    if not profiles:
        raise BenchlakeError(f"{folder} has no profile; name a profiler's file, or a folder of them")
    return profiles
