"""The table of the kinds of cause, and the functions through which alerts, the gate and comparisons use them."""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from math import ceil

import polars as pl

from benchlake.etl.analysis.causes.functions import Functions
from benchlake.etl.analysis.causes.graph_nodes import GraphNodes
from benchlake.etl.analysis.causes.kind import RUNS_EACH_SIDE as RUNS_EACH_SIDE
from benchlake.etl.analysis.causes.kind import SAMPLES, SUSPECTS, BaseKind
from benchlake.etl.analysis.causes.signals import Signals
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.snapshot.schemas import conformed
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.alerts.candidates import NO_EVIDENCE, NO_SUSPECT
from benchlake.models.causes.cause import Cause

CAUSE_KINDS: tuple[BaseKind, ...] = (
    Functions(),
    GraphNodes(),
    Signals(),
)
"""A change is explained by the first kind that has evidence for it. Those that name suspects come first."""

# Evidence is read in batches of this many changes, and for so many batches at once. That bounds the memory used.
CHANGES_TOGETHER = 2000
BATCHES_AT_ONCE = 2
# Fewer changes are not split between the threads, which would then read the same files.
_FEWEST_TOGETHER = 60

Evidence = Mapping[str, pl.DataFrame]
"""What each kind's `gather` returned, by the kind's name."""


def may_have_evidence(snapshot: Snapshot, result_index: pl.Series) -> pl.Series:
    """For each of these results, whether any kind covers it."""
    return _flags(snapshot, pl.any_horizontal(kind.covers() for kind in CAUSE_KINDS), result_index)


def furthest_reach(snapshot: Snapshot) -> int:
    """How many runs away from a step any evidence that this snapshot has is looked for."""
    present = [kind for kind in CAUSE_KINDS if snapshot.results.select(kind.covers().any()).item()]
    return max((kind.reach for kind in present), default=RUNS_EACH_SIDE)


def nearest_with_evidence(snapshot: Snapshot, runs: pl.DataFrame, *, is_within_reach: bool = False) -> pl.DataFrame:
    """Of these results, the RUNS_EACH_SIDE nearest on each side that each kind covers.

    `runs` has `row`, `is_after`, `result_index` and `distance`. `is_within_reach` keeps that below the kind's `reach`.
    """
    chosen = []
    for kind in CAUSE_KINDS:
        is_covered = pl.lit(_flags(snapshot, kind.covers(), runs["result_index"]))
        if is_within_reach:
            is_covered &= pl.col("distance") < kind.reach
        distances = runs.select("row", "is_after", distance=pl.when(is_covered).then("distance"))
        chosen.append(distances.select(pl.col("distance").rank("ordinal").over("row", "is_after")).to_series())
    return runs.filter(pl.any_horizontal(rank <= RUNS_EACH_SIDE for rank in chosen))


def gather_evidence(
    lake: LakeStore,
    snapshot: Snapshot,
    samples: pl.DataFrame,
    *,
    known: Evidence | None = None,
    done: Evidence | None = None,
    only_with_suspects: bool = False,
) -> Evidence:
    """Read and compare the evidence for the changes in `samples`, which has the columns of SAMPLES.

    A change that is in `known` is not read again, and neither is any change of a kind that is in `done`.
    """
    samples = conformed(samples, SAMPLES)
    evidence = {}
    for kind in CAUSE_KINDS:
        if only_with_suspects and not kind.names_suspects:
            continue
        is_done = done is not None and kind.name in done
        earlier = ((done if is_done else known) or {}).get(kind.name, kind.schema.to_frame())
        parts = [earlier.filter(_is_among(samples))]
        if not is_done:
            parts += _compare(kind, lake, snapshot, samples.remove(_is_among(earlier)))
        # Sorted by every column, so that the same runs give the same snapshot in whatever order a kind returns rows.
        evidence[kind.name] = pl.concat(parts).sort("change", pl.exclude("change"))
        samples = samples.remove(_is_among(evidence[kind.name]))
    return evidence


def explain(evidence: Evidence, changes: pl.DataFrame) -> Cause | None:
    """The cause of these changes together, or None if none has evidence. BaseKind describes `changes`."""
    for kind, compared in _by_kind(evidence):
        own = compared.filter(_is_among(changes))
        if len(own):
            return kind.describe(own, changes)
    return None


def explain_groups(evidence: Evidence, changes: pl.DataFrame) -> dict[int, Cause]:
    """`explain` for each value of the column `group` in `changes`. A group without evidence is left out."""
    causes: dict[int, Cause] = {}
    for kind, compared in _by_kind(evidence):
        left = changes.remove(pl.col("group").is_in(list(causes)))
        if len(own := compared.filter(_is_among(left))):
            causes |= kind.describe_groups(own, left)
    return causes


def _is_among(rows: pl.DataFrame) -> pl.Expr:
    """True for the changes that these rows have. On tables this small it is quicker than a join."""
    return pl.col("change").is_in(rows["change"].implode())


def lone_suspects(evidence: Evidence, changes: pl.DataFrame) -> pl.DataFrame:
    """SUSPECTS, for each of these changes that one thing explains by itself."""
    found = [conformed(kind.lone_suspects(compared, changes), SUSPECTS) for kind, compared in _by_kind(evidence)]
    return pl.concat([SUSPECTS.to_frame(), *found])


def with_suspects(rows: pl.DataFrame, evidence: Evidence, changes: pl.DataFrame) -> pl.DataFrame:
    """Rows that have a `change`, with the column `suspect` as Candidates takes it. BaseKind describes `changes`."""
    numbered = lone_suspects(evidence, changes).with_columns(pl.col("suspect").rank("dense").cast(pl.Int64))
    has_evidence = pl.col("change").is_in(covered_changes(evidence).implode()).fill_null(False)
    unnamed = pl.when(has_evidence).then(NO_SUSPECT).otherwise(NO_EVIDENCE)
    return rows.join(numbered, "change", "left", maintain_order="left").with_columns(
        pl.col("suspect").fill_null(unnamed)
    )


def covered_changes(evidence: Evidence) -> pl.Series:
    """The changes for which there is evidence."""
    return pl.concat([SAMPLES.to_frame()["change"], *(compared["change"].unique() for compared in evidence.values())])


def _by_kind(evidence: Evidence) -> list[tuple[BaseKind, pl.DataFrame]]:
    return [(kind, evidence[kind.name]) for kind in CAUSE_KINDS if kind.name in evidence]


def _compare(kind: BaseKind, lake: LakeStore, snapshot: Snapshot, samples: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Rows of the kind's schema, for the changes that it covers on both sides, some changes at a time."""
    covered = samples.filter(_flags(snapshot, kind.covers(), samples["result_index"]))
    wanted = covered.filter(pl.col("is_after").n_unique().over("change") == 2)
    # Changes of one job and time share their runs, so they go in one batch.
    wanted = wanted.with_columns(batch=pl.col("result_index").min().over("change"))
    job = pl.lit(snapshot.results["job"].gather(wanted["batch"]).to_physical())
    together = min(CHANGES_TOGETHER, max(_FEWEST_TOGETHER, ceil(wanted["change"].n_unique() / BATCHES_AT_ONCE)))
    wanted = wanted.with_columns(batch=(pl.struct(job, "batch", "change").rank("dense") - 1) // together)

    def compare(batch: pl.DataFrame) -> pl.DataFrame:
        return conformed(kind.gather(lake, snapshot, batch), kind.schema)

    with ThreadPoolExecutor(BATCHES_AT_ONCE) as threads:
        yield from threads.map(compare, wanted.partition_by("batch", include_key=False))


def _flags(snapshot: Snapshot, condition: pl.Expr, result_index: pl.Series) -> pl.Series:
    return snapshot.results.select(condition.fill_null(False)).to_series().gather(result_index)
