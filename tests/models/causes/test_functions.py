"""Naming the function behind the difference between profiles of simulated programs."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from benchlake.models.causes.functions import explain_and_scale, explain_profiles
from tests.models.causes.programs import SERVER, profile_of, renamed, scaled

DEARER = SERVER | {"main;render;escape": 19}
WITH_MEMCPY = SERVER | {"main;store;memcpy": 3, "main;parse;memcpy": 3}
INLINED = {stack: cost for stack, cost in SERVER.items() if "escape" not in stack} | {"main;render": 19}


def explain(before, after, cost_ratio=None, samples=8000, seed=0):
    return explain_profiles([profile_of(before, samples, seed)], [profile_of(after, samples, seed + 1000)], cost_ratio)


def with_calls(profile, **calls):
    counts = pl.col("name").replace_strict(calls, default=1, return_dtype=pl.Float64)
    return replace(profile, functions=profile.functions.with_columns(calls=counts))


def test_the_sentence_has_both_shares_and_the_share_of_the_change():
    cause = explain(SERVER, SERVER | {"main;render;escape": 45}, samples=None)
    assert cause.text == (
        "escape went from 9% to 33% of the time, 100% of the change. "
        "Samples cannot tell whether it became dearer or is called more by render."
    )
    assert (cause.suspect, cause.callers) == ("escape", ("render",))
    first = cause.breakdown.table.row(0, named=True)
    assert (first["function"], first["cost_before"], first["cost_after"]) == pytest.approx(("escape", 9, 45))


@pytest.mark.parametrize(
    ("before", "after", "suspect", "words"),
    [
        (SERVER, SERVER | {"main;render": 25}, "render", "Its own code became dearer"),
        (SERVER, scaled(SERVER, "main;render;layout", 1.8), "layout", "probably called more by render"),
        (SERVER, SERVER | {"main;store;copy": 21}, "copy", "It is called more by store"),
        (SERVER, SERVER | {"main;store;copy": 14, "main;parse;scan;copy": 12}, "copy", "under more than one caller"),
        (SERVER, SERVER | {"main;store;copy": 100, "main;parse;scan;copy": 18}, "copy", "under more than one caller"),
        (SERVER, SERVER | {"main;store;check": 10}, "check", "It is new, and is called by store"),
        (SERVER | {"main;store;check": 10}, SERVER, "check", "It is gone"),
        (SERVER | {"main;render": 30}, SERVER, "render", "Its own code became cheaper"),
        (SERVER, renamed(DEARER, "escape", "quote"), "quote", "It takes the place of escape"),
        (SERVER, SERVER | {"main;render;escape": 600}, "escape", "from 9% to 8"),
        (SERVER, SERVER | {"main;render;escape": 29, "main;store;checksum": 18}, "escape", "Also, checksum went"),
        (WITH_MEMCPY, WITH_MEMCPY | {"main;store;memcpy": 15}, "store", "calls to library code: memcpy"),
        (
            WITH_MEMCPY,
            WITH_MEMCPY | {"main;store;memcpy": 12, "main;parse;memcpy": 9},
            "memcpy",
            "reaches it through store and parse",
        ),
    ],
)
def test_it_says_how_the_function_changed(before, after, suspect, words):
    for cost_ratio in (None, sum(after.values()) / sum(before.values())):
        cause = explain(before, after, cost_ratio)
        assert cause.suspect == cause.breakdown.table["function"][0] == suspect
        assert words in cause.text


MOVES = {
    "a leaf renamed": renamed(SERVER, "escape", "quote"),
    "a caller renamed": renamed(SERVER, "render", "draw"),
    "a subtree renamed": renamed(renamed(renamed(SERVER, "render", "draw"), "layout", "place"), "measure", "size"),
    "inlined": INLINED,
    "extracted": SERVER | {"main;parse;scan": 3, "main;parse;scan;skip": 12},
    "wrapped": {stack.replace("main;render", "main;cached;render"): cost for stack, cost in SERVER.items()},
    "given to a sibling": SERVER | {"main;render;layout": 2, "main;render;escape": 21},
}


@pytest.mark.parametrize("move", MOVES)
def test_cost_that_only_moved_is_no_cause_and_hides_none(move):
    after = MOVES[move]
    for samples in (8000, None):
        cause = explain(SERVER, after, samples=samples)
        assert cause.suspect is None
        assert "only moved" in cause.text
        assert explain(SERVER, after | {"main;store;checksum": 14}, samples=samples).suspect == "checksum"
    assert explain(SERVER, after, cost_ratio=1.2).suspect is None


def test_the_scale_comes_from_the_steady_functions_whatever_the_totals_do():
    _, scale = explain_and_scale([profile_of(SERVER, 30_000)], [profile_of(DEARER, 20_000, seed=1)])
    assert scale == pytest.approx(1.1, abs=0.01)


def test_a_slower_machine_blames_no_function():
    cause = explain(SERVER, SERVER, cost_ratio=1.5)
    assert cause.suspect is None
    assert "spread over the functions" in cause.text
    cause = explain(SERVER, DEARER, cost_ratio=3)
    assert cause.suspect is None
    assert "explain little" in cause.text


def test_the_measured_cost_tells_a_rise_from_a_fall_of_all_the_rest():
    before = {"main;a": 50, "main;b": 50}
    after = {"main;a": 100, "main;b": 50}
    assert [explain(before, after, ratio).suspect for ratio in (1.5, 0.75)] == ["a", "b"]


def test_a_function_that_is_the_whole_benchmark_is_blamed_only_for_a_measured_change():
    before = {"BenchmarkSum;sum": 99, "BenchmarkSum": 1}
    after = before | {"BenchmarkSum;sum": 699}
    assert explain(before, after, samples=100).suspect is None
    cause = explain(before, after, cost_ratio=7, samples=100)
    assert cause.suspect == "sum"
    assert "machine's speed would look the same" in cause.text
    steady_shares = {"BenchmarkSum;sum": 92, "BenchmarkSum": 8}
    assert explain(steady_shares, steady_shares, cost_ratio=2).suspect is None


def test_few_samples_say_that_they_cannot_tell_and_several_runs_are_pooled():
    def of_runs(count):
        sides = [
            [profile_of(each, 150, seed + run) for run in range(count)] for each, seed in ((SERVER, 0), (DEARER, 50))
        ]
        return explain_profiles(*sides)

    assert of_runs(1).suspect is None
    assert "noise of 150 samples" in of_runs(1).text
    assert of_runs(10).suspect == "escape"


def test_a_function_that_varies_between_runs_of_one_side_needs_a_larger_move():
    def side(*costs):
        return [profile_of(SERVER | {"main;render;escape": cost}, 3000, seed=cost) for cost in costs]

    assert explain_profiles(side(9, 10, 11), side(17, 18, 19)).suspect == "escape"
    assert explain_profiles(side(2, 8, 20), side(5, 17, 32)).suspect is None


@pytest.mark.parametrize(
    ("calls", "words"),
    [(200, "called more often by render (+100%), at about the same cost a call"), (100, "call became dearer (+100%)")],
)
def test_call_counts_tell_more_calls_from_dearer_ones_even_in_a_longer_run(calls, words):
    before = with_calls(profile_of(SERVER, None, unit="instructions"), escape=100)
    longer = scaled(SERVER | {"main;render;escape": 18}, "main", 3)
    cause = explain_profiles([before], [with_calls(profile_of(longer, None, unit="instructions"), escape=3 * calls)])
    assert words in cause.text
    assert "of the instructions" in cause.text


def test_exact_counts_show_half_a_percent():
    assert explain(SERVER, SERVER | {"main;render;escape": 9.5}, samples=None).suspect == "escape"


def test_namesakes_are_told_apart_by_file_and_a_binary_may_change_its_name():
    def program(binary, cost):
        return {f"main@{binary};run@a.c": 30, f"main@{binary};run@b.c": cost, f"main@{binary};sum@{binary}": 40}

    cause = explain(program("old", 30), program("new", 60))
    assert (cause.suspect, cause.file) == ("run", "b.c")
    assert len(cause.breakdown.table) == 4


def test_profiles_that_cannot_be_compared_say_so():
    time = profile_of(SERVER)
    assert "cannot be compared" in explain_profiles([time], [profile_of(DEARER, unit="B")]).text
    assert "no samples" in explain_profiles([time], []).text
    assert explain_profiles([time], [profile_of(DEARER, unit="s")], cost_ratio=float("nan")).suspect == "escape"


def random_program(random):
    """A call tree with a few costly functions and many cheap ones."""
    stacks = ["main"]
    for number in range(30):
        stacks.append(f"{stacks[random.integers(len(stacks))]};f{number}")
    costs = random.dirichlet(np.full(len(stacks), 0.8))
    return dict(zip(stacks, 100 * costs, strict=True))


def test_in_random_programs_a_planted_function_is_named_and_noise_is_not():
    random = np.random.default_rng(0)
    named = 0
    blamed = 0
    for seed in range(40):
        program = random_program(random)
        stack = list(program)[random.integers(1, len(program))]
        cause = explain(program, program | {stack: program[stack] + 10}, samples=2000, seed=seed)
        named += cause.suspect == stack.rpartition(";")[2]
        blamed += explain(program, program, samples=2000, seed=seed).suspect is not None
    assert named >= 38
    assert blamed <= 1


def test_any_small_profiles_with_recursion_get_an_answer_that_holds_together():
    random = np.random.default_rng(1)
    names = ["main", "a", "b", "memcpy", "<listcomp>", "runtime.gc"]

    def profile():
        stacks = {
            ";".join(random.choice(names, random.integers(1, 5))): 1 + 9 * random.random()
            for _ in range(random.integers(1, 6))
        }
        return profile_of(stacks, [1, 50, 5000, None][random.integers(4)])

    def sampled_names(profiles):
        return {name for each in profiles for name in each.functions["name"].gather(each.flat_stacks().frames)}

    for _ in range(60):
        before, after = [profile(), profile()], [profile()]
        cause = explain_profiles(before, after, [None, 0.5, 1, 3][random.integers(4)])
        shared = sampled_names(before) & sampled_names(after)
        if cause.breakdown is None:
            assert shared <= {"<listcomp>"}  # which is a part of its caller
            assert cause.suspect is None
            continue
        assert shared
        table = cause.breakdown.table
        assert table.select(pl.col("self_before", "self_after").sum()).row(0) == pytest.approx((100, 100))
        assert cause.suspect in (None, table["function"][0])
        assert "nan" not in cause.text


def test_the_root_is_not_blamed_when_only_the_little_outside_it_shrinks():
    for seed in range(10):
        cause = explain(SERVER | {"parse;scan": 2, "render": 1, "store;copy": 2}, SERVER, samples=1500, seed=seed)
        assert cause.suspect != "main"


def test_a_function_with_nearly_all_the_time_is_blamed_for_a_library_call_that_is_new():
    before = {"main;match": 40, "main;match;step": 58, "main": 2}
    assert explain(before, before | {"main;match;memcpy": 10}).suspect == "match"


def test_a_move_to_the_caller_that_is_barely_beyond_noise_is_seldom_blamed():
    after = SERVER | {"main;render;escape": 4, "main;render": SERVER["main;render"] + 5}
    assert sum(explain(SERVER, after, samples=1500, seed=seed).suspect is not None for seed in range(40)) <= 8


def test_time_that_v8_splits_between_an_inlined_function_and_its_caller_is_blamed_on_the_function():
    def in_javascript(program):
        return {";".join(f"{frame}@app.js" for frame in stack.split(";")): cost for stack, cost in program.items()}

    before = in_javascript(SERVER)
    for own, callers in ((3, 7), (6, 6)):
        after = in_javascript(SERVER | {"main;render;escape": 9 + own, "main;render": 10 + callers})
        assert explain(before, after, samples=20_000).suspect == "escape"
    assert explain(before, in_javascript(scaled(SERVER, "main;render", 1.4)), samples=20_000).suspect == "render"


def test_profiles_of_different_programs_are_not_compared():
    cause = explain(SERVER, {"Bench.main;Bench.escape": 60, "Bench.main;Bench.layout": 40})
    assert (cause.suspect, cause.breakdown) == (None, None)
    assert "no function in common" in cause.text


def test_functions_without_a_cost_of_their_own_come_last_in_the_table():
    before = {"launch;main;escape": 25, "launch;main;layout": 75}
    for ratio in (1.7, 1.8):
        table = explain(before, before | {"launch;main;escape": 100}, ratio).breakdown.table
        assert table["function"][:2].to_list() == ["escape", "layout"]
