import random
from dataclasses import replace

import polars as pl
import pytest

from benchlake.models.errors import BenchlakeError
from benchlake.models.profiles.profile import FUNCTIONS, STACKS, Function, Profile, merged


def weights_of(profile):
    functions = profile.functions.select("name", "file").rows()
    return {tuple(functions[row] for row in stack): weight for stack, weight in profile.stacks.rows()}


@pytest.mark.parametrize("seed", range(5))
def test_merging_equals_reading_all_the_stacks_together(seed):
    rng = random.Random(seed)
    functions = [Function(name, file) for name in "abc" for file in (None, "x.c")]
    runs = [
        [(rng.choices(functions, k=rng.randint(0, 3)), rng.randint(0, 9)) for _ in range(size)] for size in (30, 0, 20)
    ]
    total = merged([Profile.from_stacks(stacks, "s", 10, "folded") for stacks in runs])
    expected = Profile.from_stacks([stack for stacks in runs for stack in stacks], "s", 30, "folded")
    assert weights_of(total) == weights_of(expected)
    assert (len(total.stacks), len(total.functions)) == (len(expected.stacks), len(expected.functions))
    assert (total.samples, total.functions.schema, total.stacks.schema) == (30, FUNCTIONS, STACKS)


def test_merging_adds_calls_and_keeps_counts_exact():
    profile = Profile.from_stacks([([Function("main"), Function("parse")], 5)], "instructions", None, "callgrind")
    profile = replace(profile, functions=profile.functions.with_columns(calls=pl.Series([None, 3.0])))
    total = merged([profile, profile])
    assert (total.functions["calls"].to_list(), total.samples) == ([None, 6], None)


def test_different_units_are_not_added_up():
    profile = Profile.from_stacks([([Function("main")], 5)], "s", 5, "pprof")
    with pytest.raises(BenchlakeError, match="in bytes and in s"):
        merged([profile, replace(profile, unit="bytes")])
