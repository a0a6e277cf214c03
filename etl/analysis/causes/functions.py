"""Profiles as a kind of cause: which function's cost moved with a change."""

import json
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import polars as pl

from benchlake.etl.analysis.causes.kind import BaseKind
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.profiles import read_profiles
from benchlake.etl.snapshot.schemas import conformed
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.causes.cause import Cause
from benchlake.models.causes.functions import ProfileSides, evidence, explain_and_scale
from benchlake.models.causes.functions.benchmark_frames import frames_of_tests
from benchlake.models.causes.functions.evidence import FUNCTION_SCHEMA, Compared
from benchlake.models.causes.functions.parts import can_explain, cost_measured, cost_name, part_of
from benchlake.models.profiles.profile import Profile

# Joins a profile's digest and its job into one text. A digest has none.
_SEPARATOR = "/"
_PROFILE_KEY = pl.concat_str("profile", "job", separator=_SEPARATOR)


class ProfileSource(NamedTuple):
    """Which profiles a change was explained by, and which part of them."""

    before: list[str]
    after: list[str]
    frames: list[str]
    """The functions whose stacks were cut out. None were if this is empty."""
    is_shared: bool


class Functions(BaseKind):
    name = "functions"
    schema = FUNCTION_SCHEMA
    names_suspects = True
    # Some teams profile only some runs, and `backfill` only the later runs of a commit.
    reach = 12

    def covers(self) -> pl.Expr:
        return pl.col("has_profile")

    def gather(self, lake: LakeStore, snapshot: Snapshot, samples: pl.DataFrame) -> pl.DataFrame:
        changes = _changes(snapshot, samples)
        shared = snapshot.results.filter("shares_profile").select("stored_test_id", key=_PROFILE_KEY)
        found = [FUNCTION_SCHEMA.to_frame()]
        # Changes with the same profiles are taken together, so that those are read once and only a few are held.
        for own in changes.partition_by("before", "after"):
            before, after = own.select("before", "after").row(0)
            sharers = shared.filter(pl.col("key").is_in([*before, *after]))["stored_test_id"].unique().to_list()
            found += _evidence(lake, ProfileSource(before, after, [], bool(sharers)), sharers, own)
        return pl.concat(conformed(each, FUNCTION_SCHEMA) for each in found)

    def describe(self, compared: pl.DataFrame, changes: pl.DataFrame) -> Cause:
        return evidence.find_cause(compared, changes)

    def lone_suspects(self, compared: pl.DataFrame, changes: pl.DataFrame) -> pl.DataFrame:
        return evidence.lone_suspects(compared, changes)


def compared_profiles(lake: LakeStore, kept: Mapping[str, pl.DataFrame], changes: pl.DataFrame) -> ProfileSides | None:
    """The profiles that the cause of these changes speaks of. `kept` is the evidence of each kind, by its name."""
    own = kept.get(Functions.name, FUNCTION_SCHEMA.to_frame()).join(changes, "change", "semi")
    if own.is_empty():
        return None
    first = evidence.leading_change(own, changes).row(0, named=True)
    source = ProfileSource(*json.loads(first["source"]))
    sides = _read(lake, source)
    lost = len(source.before) + len(source.after) - sum(map(len, sides))
    before, after = _parts(sides, source)
    return ProfileSides(before, after, first["scale"], first["test_id"], lost) if before and after else None


def _changes(snapshot: Snapshot, samples: pl.DataFrame) -> pl.DataFrame:
    """A row for each change whose metric is a cost: its test, its profiles on each side, and its `cost_ratio`."""
    rows = _with_values(snapshot, samples)
    is_after = pl.col("is_after")
    ratio = pl.col("value").filter(is_after).median() / pl.col("value").filter(~is_after).median()
    changes = rows.group_by("change").agg(
        pl.col("test_id", "stored_test_id", "measured").sort_by("is_after", "result_index").last(),
        # Repeats of a test may share a profile, which is still one run's worth of samples.
        before=pl.col("key").filter(~is_after).unique().sort(),
        after=pl.col("key").filter(is_after).unique().sort(),
        cost_ratio=pl.when(pl.col("better").first() == "higher").then(1 / ratio).otherwise(ratio),
    )
    cost_ratio = pl.col("cost_ratio")
    return changes.filter(pl.col("before").list.len() > 0, pl.col("after").list.len() > 0).with_columns(
        cost_ratio=pl.when(cost_ratio.is_finite() & (cost_ratio > 0)).then(cost_ratio)
    )


def _with_values(snapshot: Snapshot, samples: pl.DataFrame) -> pl.DataFrame:
    """The samples whose metric is a cost, with what that is `measured` in, their values, and their profiles' keys."""
    results = snapshot.results[samples["result_index"]]
    rows = samples.hstack(results.select("test_index", "test_id", "stored_test_id", key=_PROFILE_KEY))
    series = snapshot.series.select("series_index", "test_index", "metric", "unit", "better")
    series = series.join(rows, ["test_index", "metric"], "semi")
    measured = [cost_measured(*each) for each in series.select("metric", "unit", "better").rows()]
    series = series.with_columns(measured=pl.Series(measured, dtype=pl.String)).drop_nulls("measured")
    is_sample = snapshot.results["result_index"].is_in(rows["result_index"].implode()).to_numpy()
    points = snapshot.points.of_results(is_sample, series["series_index"].to_numpy())
    return rows.join(series, ["test_index", "metric"]).join(points, ["series_index", "result_index"])


def _read(lake: LakeStore, source: ProfileSource) -> tuple[list[Profile], list[Profile]]:
    """The profiles of each side, less any whose file is lost."""
    keys = [key.split(_SEPARATOR, 1) for key in (*source.before, *source.after)]
    found = read_profiles(lake, pl.DataFrame(keys, ["profile", "job"], orient="row").with_row_index("result_index"))
    before = [profile for place, profile in found.items() if place < len(source.before)]
    return before, [profile for place, profile in found.items() if place >= len(source.before)]


def _parts(sides: tuple[list[Profile], list[Profile]], source: ProfileSource) -> tuple[list[Profile], list[Profile]]:
    before, after = (
        [part_of(each, source.frames, keeps_other_threads=not source.is_shared) for each in side] for side in sides
    )
    return [each for each in before if len(each.stacks)], [each for each in after if len(each.stacks)]


def _evidence(
    lake: LakeStore, whole: ProfileSource, sharers: list[str], changes: pl.DataFrame
) -> Iterator[pl.DataFrame]:
    """The evidence of some changes with the same profiles. `sharers` are the tests that those hold, if several."""
    sides = _read(lake, whole)
    profiles = [*sides[0], *sides[1]]
    names = {name for profile in profiles for name in profile.functions["name"]}
    frames = frames_of_tests(sharers or changes["stored_test_id"].unique(), names)
    done: dict[tuple[frozenset[str], float | None], Compared | None] = {}
    for change in changes.iter_rows(named=True):
        own = frames.get(change["stored_test_id"], frozenset())
        is_absent = not own and any(frames.values())
        if is_absent or not all(can_explain(profile, change["measured"]) for profile in profiles):
            continue
        tests = sum(frames[test] == own for test in sharers)
        # One test's change is no scale for stacks that hold other tests too.
        cost_ratio = None if tests > 1 else change["cost_ratio"]
        if (own, cost_ratio) not in done:
            done[own, cost_ratio] = _compare(sides, whole._replace(frames=sorted(own)), cost_ratio)
        if compared := done[own, cost_ratio]:
            if tests > 1:
                compared = evidence.for_one_of_several(compared, tests, change["cost_ratio"])
            yield evidence.as_evidence(change["change"], change["test_id"], compared)


def _compare(
    sides: tuple[list[Profile], list[Profile]], source: ProfileSource, cost_ratio: float | None
) -> Compared | None:
    before, after = _parts(sides, source)
    cause, scale = explain_and_scale(before, after, cost_ratio)
    return None if scale is None else Compared(cause, scale, cost_name(before[0]), json.dumps(source))
