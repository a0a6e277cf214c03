"""How often `why` names a function that was made dearer, and how often it blames one where nothing changed.

The programs are real library code under real profilers; see `benchmarks.profiled`. The profiles are kept in the work
folder. Delete `function-profiles` there to record new ones.
"""

import itertools
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from statistics import median
from typing import NamedTuple

from benchlake.models.causes.functions import explain_profiles
from benchlake.models.causes.functions.noise import Noise
from benchlake.models.causes.functions.stacks import Stacks
from benchmarks.bench import Bench, expect
from benchmarks.profiled.languages import LANGUAGES
from benchmarks.profiled.programs import PROGRAMS
from benchmarks.profiled.recording import PLANTED_SHARE, Amounts, Recorded, Run, recorded
from benchmarks.table import Row

FULL = Amounts(samples=1000, unchanged_runs=6, plants=4, planted_runs=3)
SMALL = Amounts(samples=100, unchanged_runs=2, plants=1, planted_runs=1)
PROGRAMS_AT_ONCE = 2
BASELINE = "largest rise in a function's own share"
# The baseline blames its function from this rise on: about half of what the slowdown adds to a share.
BASELINE_RISE = 0.04


class Pair(NamedTuple):
    before: Sequence[Run]
    after: Sequence[Run]
    planted: str | None


class Answer(NamedTuple):
    first: str
    is_blamed: bool


def pairs_of(program: Recorded, runs: int) -> Iterator[Pair]:
    """Pairs of sides with so many runs each. They share runs, so they are not independent."""
    unchanged = program.unchanged
    for before in itertools.combinations(range(len(unchanged)), runs):
        others = [run for place, run in enumerate(unchanged) if place not in before]
        for after in itertools.combinations(others, runs):
            yield Pair([unchanged[place] for place in before], after, None)
    for function, planted in program.planted.items():
        for sides in itertools.product(_groups(unchanged, runs), _groups(planted, runs)):
            yield Pair(*sides, function)


def _groups(runs: list[Run], size: int) -> list[list[Run]]:
    return [runs[start : start + size] for start in range(0, len(runs) - size + 1, size)]


def our_answer(pair: Pair) -> Answer:
    cause = explain_profiles([run.profile for run in pair.before], [run.profile for run in pair.after])
    return Answer(cause.breakdown.table["function"][0] if cause.breakdown else "", cause.suspect is not None)


def baseline_answer(pair: Pair) -> Answer:
    stacks = Stacks.of([run.profile for run in pair.before], [run.profile for run in pair.after])
    before, after = Noise.of(stacks).shares(stacks.cost_by(stacks.leaves))
    rises = after - before
    return Answer(stacks.name(int(rises.argmax())), bool(rises.max() >= BASELINE_RISE))


def _rows(label: str, answered: list[tuple[Pair, Answer, Answer]]) -> Iterator[Row]:
    """The percentages of errors, ours and the baseline's."""
    planted = [(pair.planted, answers) for pair, *answers in answered if pair.planted]
    errors = {
        "planted pairs in which the function is not first": (
            [[each.first != function for each in answers] for function, answers in planted],
            5,
        ),
        "planted pairs in which it is not the suspect": (
            [[each != (function, True) for each in answers] for function, answers in planted],
            None,
        ),
        "unchanged pairs with a suspect": (
            [[each.is_blamed for each in answers] for pair, *answers in answered if not pair.planted],
            2,
        ),
    }
    for work, (flags, target) in errors.items():
        if flags:
            ours, theirs = (100 * sum(column) / len(flags) for column in zip(*flags, strict=True))
            yield Row(f"`why`, {label}: {work}, of {len(flags)}", ours, BASELINE, theirs, "%", under=target)


def planted_functions(bench: Bench) -> Iterator[Row]:
    """Naming a function that was made dearer."""
    is_full = bench.amount(1, small=0)
    amounts = FULL if is_full else SMALL
    programs = PROGRAMS if is_full else PROGRAMS[1:2]
    kept = bench.work / "function-profiles"
    with ThreadPoolExecutor(PROGRAMS_AT_ONCE) as threads:
        found = list(threads.map(lambda each: recorded(each, amounts, kept, bench.scratch), programs))
    slowed = {each.program.language for each in found if each.planted}
    expect("the languages with a slowdown", slowed, {program.language for program in programs})
    for runs in sorted({1, amounts.planted_runs}):
        answered = {
            each.program: [(pair, our_answer(pair), baseline_answer(pair)) for pair in pairs_of(each, runs)]
            for each in found
        }
        groups = {
            f"{PLANTED_SHARE:.0%} dearer": found,
            "held-out programs": [each for each in found if each.program.is_held_out],
        }
        for name, language in LANGUAGES.items() if runs == 1 else ():
            groups[f"{name} under {language.profiler}"] = [each for each in found if each.program.language == name]
        for name, members in groups.items():
            if members:
                samples = median(run.profile.samples or 0 for each in members for run in each.unchanged)
                label = f"{name}, {runs} a side of {samples:,.0f} samples"
                yield from _rows(label, [row for each in members for row in answered[each.program]])


CASES = [planted_functions]
