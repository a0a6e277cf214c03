import random
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

from benchlake.etl.formats.profiles import read_profile
from benchlake.etl.formats.profiles.call_graph import MAX_FURTHER_PATHS, stacks_of_graph
from benchlake.models.errors import UnreadableFileError
from tests.etl.formats.profiles.profile_files import (
    column_of,
    stacks_of,
)


def read(text):
    return read_profile(text.replace("|", "\n").encode())


def test_a_shared_functions_cost_is_split_among_its_callers():
    profile = read(
        "positions: instr line|events: Dr Ir|ob=(1) /ci/app|fl=(1) /ci/app.c"
        "|fn=(1) main|0x10 3 9 20|cfn=(2) parse|calls=1 0x20 5|+1 * 9 400"
        "|cfi=(2) /ci/io.c|cfn=(3) read|calls=3 0 0|* * 9 400"
        "|fn=(2)|+9 +2 9 60|fi=(3) /ci/inline.h|+1 7 9 40|jcnd=1/2 +8 +3|* *|fe=(1)"
        "|cfi=(2)|cfn=(3)|calls=2 0 0|* * 9 300"
        "|fl=(2)|fn=(3)|-4 1 9 700|+1 * 9"
    )
    assert stacks_of(profile) == pytest.approx(
        {"main": 20, "main;parse": 100, "main;parse;read": 300, "main;read": 400}
    )
    assert column_of(profile, "calls") == {"main": None, "parse": 1, "read": 5}
    assert column_of(profile, "file") == {"main": "app.c", "parse": "app.c", "read": "io.c"}


def test_levels_of_recursion_are_one_function():
    profile = read(
        "events: Ir|fn=main|cfn=walk(int)|calls=1 0|0 100"
        "|fn=walk(int)|0 10|cfn=walk(int)'2|calls=2 0|0 90"
        "|fn=walk(int)'2|0 90|cfn=walk(int)'2|calls=16 0|0 500"
    )
    assert stacks_of(profile) == {"main;walk": 10, "main;walk;walk": 90}
    assert column_of(profile, "calls")["walk"] == 19


def test_system_libraries_and_code_without_sources_are_known_by_their_binary():
    profile = read(
        "events: Ir|ob=/ci/app|fl=???|fn=main|0 1|fn=0x0000000000001920|0 1"
        "|ob=/usr/lib/x86_64-linux-gnu/libc.so.6|fl=./stdlib/strtol.c|fn=strtol@@GLIBC_2.2.5|0 1"
    )
    assert column_of(profile, "file") == {"main": "app", "[app]": "app", "strtol": "/usr/lib/libc.so"}


def test_cachegrind_gives_stacks_of_one_frame():
    profile = read("desc: I1 cache: 32768 B|cmd: ./app|events: Ir Dr|fl=a.c|fn=f|1 5 2|2 . 1|fn=g|9 7|summary: 12 3")
    assert (stacks_of(profile), profile.samples) == ({"f": 5, "g": 7}, None)


def test_times_are_not_taken_for_exact_counts():
    profile = read("events: Time_(10ns) Memory_(bytes)|fl=a.php|fn=f|1 50000000 -64")
    assert (profile.unit, profile.total, profile.samples) == ("s", 0.5, 500)


@pytest.mark.parametrize("line", ["fn=(7)", "3 many", "3 -5", "calls="])
def test_a_bad_line_is_named(line):
    with pytest.raises(UnreadableFileError, match="line 3 "):
        read(f"events: Ir|fn=main|{line}")


def listed(stacks):
    return zip(np.split(stacks.frames, np.cumsum(stacks.depths)[:-1]), stacks.weights, strict=True)


@pytest.mark.parametrize("seed", range(10))
def test_in_any_graph_each_function_keeps_its_cost_and_each_step_is_a_call(seed):
    rng = random.Random(seed)
    own_costs = {function: rng.randint(1, 1000) for function in range(14)}
    calls = {(rng.randrange(16), rng.randrange(16)): 10 ** rng.uniform(0, 6) for _ in range(40)}
    found = Counter()
    for stack, weight in listed(stacks_of_graph(own_costs, calls)):
        assert calls.keys() >= set(pairwise(stack))
        assert len(set(stack)) == len(stack)
        found[stack[-1]] += weight
    assert found == pytest.approx(own_costs)


def test_exponentially_many_paths_are_bounded_and_direct_callers_stay_exact():
    layers = 40
    calls = {(2 * layer + a, 2 * layer + 2 + b): 1.0 for layer in range(layers) for a in (0, 1) for b in (0, 1)}
    leaf = 2 * layers + 2
    calls |= {(leaf - 2, leaf): 3.0, (leaf - 1, leaf): 1.0}
    stacks = stacks_of_graph({leaf: 4.0}, calls)
    assert 2 < len(stacks.depths) <= MAX_FURTHER_PATHS + len(calls)
    by_caller = Counter()
    for stack, weight in listed(stacks):
        by_caller[stack[-2]] += weight
    assert by_caller == pytest.approx({leaf - 2: 3, leaf - 1: 1})
