"""Ingesting simulated profiles, from the start of the command to the end of its analysis, and what they take stored."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from benchlake import Lake
from benchmarks.bench import Bench, expect
from benchmarks.processes import baseline, benchlake, run
from benchmarks.simulated_profiles import SimulatedProgram, as_folded, as_pprof
from benchmarks.table import Row

TARGET_SECONDS = 10
BASELINE = "pandas, only a Parquet file for each file of folded stacks"
WRITERS = {"folded": as_folded, "pprof": as_pprof}
# The second half of the profiles has one function dearer by this share of the total, so that the analysis has a cause
# to find in a history.
SLOWDOWN = 0.1
NOISE = 0.005
FIRST_RUN_SECONDS = 1_750_000_000


class ProfileFolder(NamedTuple):
    """A folder with the same profiles in each format."""

    folder: Path
    count: int
    stacks: int
    """Of each profile."""


def ingesting(bench: Bench) -> Iterator[Row]:
    """Profiles as one run of many tests and as many runs of one test, in each format."""
    inputs = write_profiles(bench.new_folder(), bench.amount(100, small=2), bench.amount(10_000, small=50))
    lakes: dict[str, Path] = {}

    def ours(ending: str, *, is_history: bool) -> float:
        lake = lakes[ending] = bench.new_folder()
        file = write_results(inputs, ending, is_history=is_history)
        seconds, output = run(benchlake("ingest", file, "--lake", lake, "--json"))
        expect("profiles", json.loads(output)["profiles"], inputs.count)
        stacks = pl.scan_parquet(lake / "profiles").select(pl.col("stacks").list.len().sum()).collect().item()
        expect("stored stacks", stacks, inputs.count * inputs.stacks)
        if is_history and inputs.count > 2:
            expect("alerts with a suspect", Lake(lake).query("alerts")["suspect"].count(), 1)
        return seconds

    def pandas() -> float:
        lakes["pandas"] = bench.new_folder()
        seconds, output = run(baseline("pandas_profiles", inputs.folder, lakes["pandas"]))
        expect("the baseline's stacks", int(output), inputs.count * inputs.stacks)
        return seconds

    cases = [(ending, is_history) for ending in WRITERS for is_history in (False, True)]
    *figures, theirs = bench.medians(*(partial(ours, ending, is_history=each) for ending, each in cases), pandas)
    profiles = f"{inputs.count} profiles of {inputs.stacks:,} stacks"
    for (ending, is_history), figure in zip(cases, figures, strict=True):
        shape = f"{inputs.count} runs, to an alert's suspect" if is_history else f"one run of {inputs.count} tests"
        yield Row(f"Ingest {profiles}, {ending}: {shape}", figure, BASELINE, theirs, under=TARGET_SECONDS)
    for ending in WRITERS:
        stored = _megabytes(lakes[ending] / "profiles", "parquet")
        yield Row(f"{profiles} in the lake", stored, f"The {ending} files", _megabytes(inputs.folder, ending), "MB")
    stored = _megabytes(lakes["folded"] / "profiles", "parquet")
    yield Row(f"{profiles} in the lake", stored, BASELINE, _megabytes(lakes["pandas"], "parquet"), "MB")


def write_profiles(folder: Path, count: int, stacks: int) -> ProfileFolder:
    """Write so many profiles of one simulated program in each format. The later half has the slowdown."""
    program = SimulatedProgram.of_size(stacks)
    for number in range(count):
        profile = program.profile(number, program.hottest if number >= count // 2 else None, SLOWDOWN)
        for ending, write in WRITERS.items():
            (folder / f"{number}.{ending}").write_bytes(write(profile))
    return ProfileFolder(folder, count, stacks)


def write_results(inputs: ProfileFolder, ending: str, *, is_history: bool) -> Path:
    """A file of plain JSON with a result for each profile."""
    noise = np.random.default_rng(0).normal(1, NOISE, inputs.count)
    results = [
        {
            "test": "serve" if is_history else f"serve-{number}",
            "build": number if is_history else 1,
            "time": FIRST_RUN_SECONDS + 3600 * number,
            "value": noise[number] * (1 + SLOWDOWN * (number >= inputs.count // 2)),
            "unit": "s",
            "profile": f"{number}.{ending}",
        }
        for number in range(inputs.count)
    ]
    file = inputs.folder / "results.json"
    file.write_text(json.dumps({"benchlake": 1, "results": results}))
    return file


def _megabytes(folder: Path, ending: str) -> float:
    return sum(path.stat().st_size for path in folder.rglob(f"*.{ending}")) / 1e6


CASES = [ingesting]
