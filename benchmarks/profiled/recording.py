"""Recording a program as it is, and with each of a few functions made dearer. The profiles are kept for reuse."""

import json
import random
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchlake.etl.formats.profiles import read_profile_file
from benchlake.models.causes.functions.noise import Noise
from benchlake.models.causes.functions.stacks import Stacks
from benchlake.models.profiles.profile import Profile
from benchmarks.profiled.languages import LANGUAGES
from benchmarks.profiled.programs import Program

PLANTED_SHARE = 0.1
# A compiler may optimise the changed program otherwise. If the slowdown is then off by this factor, it is drawn again.
_MOST_OFF = 2
# A function is drawn from those with at least this share of the time, with their callees.
_LEAST_SHARE = 0.01
# With fewer steps a call, rounding would spoil the planted size.
_FEWEST_STEPS = 3
# Every so-manieth slowdown is a call to the standard library, whose step takes about so many times as long.
_LIBRARY_EVERY = 3
_LIBRARY_STEP = 25
_CALIBRATION_SECONDS = 0.4
_NEAR_SHARE = 0.25
_NOT_COPIED = shutil.ignore_patterns("*_test.go", "testdata", "__pycache__", "syntax")


class Amounts(NamedTuple):
    samples: int
    """Of each profile, on an idle machine."""
    unchanged_runs: int
    plants: int
    planted_runs: int


class Run(NamedTuple):
    profile: Profile
    seconds: float
    """The CPU time of a round of the work."""


class Recorded(NamedTuple):
    program: Program
    unchanged: list[Run]
    planted: dict[str, list[Run]]
    """By the profiler's name for the function that was made dearer."""


def recorded(program: Program, amounts: Amounts, kept: Path, scratch: Path) -> Recorded:
    """Return the program's profiles, which are recorded into `kept` unless they are there."""
    folder = kept / f"{program.language}-{program.name}"
    index = folder / "functions.json"
    if not index.exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        index.write_text(json.dumps(_record(program, amounts, folder, scratch / folder.name)))
    planted = {name: _runs(folder, str(number)) for number, name in enumerate(json.loads(index.read_text()))}
    return Recorded(program, _runs(folder, "unchanged"), planted)


def _runs(folder: Path, label: str) -> list[Run]:
    paths = sorted(folder.glob(f"{label}-*.profile"))
    return [Run(read_profile_file(path), _report(path.with_suffix(".txt"))[1]) for path in paths]


def _report(path: Path) -> list[float]:
    return list(map(float, path.read_text().split()))


def _record(program: Program, amounts: Amounts, kept: Path, scratch: Path) -> list[str]:
    """Record every profile, and return the functions that were made dearer."""
    language = LANGUAGES[program.language]

    def profile(build: Path, label: str, runs: int, steps: float) -> None:
        for number in range(runs):
            path = kept / f"{label}-{number}.profile"
            language.execute(
                build, [str(amounts.samples / language.samples_a_second), path.with_suffix(".txt"), str(steps)], path
            )

    original = _copy(program, scratch / "unchanged")
    language.build(original, program.work)
    profile(original, "unchanged", amounts.unchanged_runs, 0)
    unchanged = _runs(kept, "unchanged")
    planted: list[str] = []
    for number, function in enumerate(_drawn_functions(program, unchanged)):
        build = _copy(program, scratch / str(number))
        calls_library = (len(planted) + 1) % _LIBRARY_EVERY == 0
        if not _plant(program, build, function, language.library_loop if calls_library else language.loop):
            continue
        language.build(build, program.work)
        if steps := _calibrated(program, build, unchanged[0].seconds, _LIBRARY_STEP if calls_library else 1):
            label = str(len(planted))
            profile(build, label, amounts.planted_runs, steps)
            added = _seconds(_runs(kept, label)) / _seconds(unchanged) - 1
            if PLANTED_SHARE / _MOST_OFF <= added <= PLANTED_SHARE * _MOST_OFF:
                planted.append(function)
        if len(planted) == amounts.plants:
            break
    return planted


def _seconds(runs: list[Run]) -> float:
    return median(run.seconds for run in runs)


def _copy(program: Program, folder: Path) -> Path:
    language = LANGUAGES[program.language]
    folder.mkdir(parents=True)
    for name in program.sources:
        source = language.libraries() / name
        target = folder / f"{language.copy_prefix}{source.name}"
        if source.is_dir():
            shutil.copytree(source, target, ignore=_NOT_COPIED, copy_function=shutil.copyfile)
        else:
            shutil.copyfile(source, target)
    return folder


def _drawn_functions(program: Program, runs: list[Run]) -> Iterator[str]:
    """The program's own functions that the profiler saw, in a random order."""
    stacks = Stacks.of([run.profile for run in runs], [runs[0].profile])
    shares, _ = Noise.of(stacks).shares(stacks.inclusive_costs())
    names = sorted(set(stacks.functions["name"].filter(stacks.is_own & (shares >= _LEAST_SHARE))))
    random.Random(program.name).shuffle(names)
    yield from names


def _plant(program: Program, folder: Path, function: str, statement: str) -> bool:
    """Put the statement first in the function. Return False unless the copy defines the function exactly once."""
    language = LANGUAGES[program.language]
    pattern = re.compile(language.definition(function))
    found = [
        (path, each) for path in folder.rglob(f"*{language.suffix}") for each in pattern.finditer(path.read_text())
    ]
    if len(found) != 1:
        return False
    path, match = found[0]
    text = match.string
    path.write_text(text[: match.end()] + statement.format(indent=match["indent"]) + text[match.end() :])
    return True


def _calibrated(program: Program, build: Path, round_seconds: float, step_size: int) -> float | None:
    """The steps of a round that add PLANTED_SHARE to it, from rounds with and without in turn. None if too few."""
    report = build / "calibration.txt"
    language = LANGUAGES[program.language]
    steps = round_seconds / language.step_seconds / step_size
    # A step of a short loop is cheaper than one of a long loop, so the second pass is near the final length.
    for share in (_NEAR_SHARE, PLANTED_SHARE):
        language.execute(build, [str(_CALIBRATION_SECONDS), report, "0", str(steps)], None)
        calls, without, with_steps = _report(report)
        if not calls or with_steps <= without:
            return None
        steps *= share * without / (with_steps - without)
        if steps * PLANTED_SHARE / share < calls * max(_FEWEST_STEPS, language.fewest_steps / step_size):
            return None
    return steps
