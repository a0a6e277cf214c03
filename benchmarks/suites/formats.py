"""The whole `benchlake ingest` command on other tools' output. Those with few results, such as k6, are left out."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np

from benchmarks.bench import Bench, expect
from benchmarks.processes import baseline, benchlake, run
from benchmarks.table import Row
from benchmarks.tool_outputs import WRITERS

RUNS = 200
TESTS = 500
SAMPLES = 5
TARGET_SECONDS = 2


def every_format(bench: Bench) -> Iterator[Row]:
    """100,000 results in each format."""
    for name in WRITERS:
        yield _measure_format(bench, name)


def _measure_format(bench: Bench, name: str) -> Row:
    runs = bench.amount(RUNS, small=2)
    raw = write_runs(bench.new_folder(), name, runs)

    def ours() -> float:
        seconds, output = run(benchlake("ingest", raw, "--lake", bench.new_folder(), "--job", "simulated", "--json"))
        expect("runs and results", [json.loads(output)[key] for key in ("runs", "results")], [runs, runs * TESTS])
        return seconds

    def pandas() -> float:
        seconds, output = run(baseline("pandas_tools", raw, bench.new_folder()))
        expect("the baseline's count", int(output), runs * TESTS)
        return seconds

    figure, theirs = bench.medians(ours, pandas)
    work = f"{runs * TESTS:,} results in {runs} runs, {name}"
    return Row(work, figure, "pandas, only flattening to Parquet", theirs, under=TARGET_SECONDS)


def write_runs(folder: Path, name: str, runs: int) -> Path:
    """Write one file a day in the format of that name, and return the folder."""
    rng = np.random.default_rng(0)
    levels = rng.uniform(1e-6, 1e-2, (TESTS, 1))
    for number in range(runs):
        seconds = (levels * rng.normal(1, 0.02, (TESTS, SAMPLES))).tolist()
        time = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=number)
        timings = {f"Case{test}": samples for test, samples in enumerate(seconds)}
        suffix = {"plain CSV": "csv", "Go": "txt", "Criterion": "txt", "Catch2": "xml"}.get(name, "json")
        (folder / f"{number}.{suffix}").write_text(WRITERS[name](timings, time.isoformat()))
    return folder


CASES = [every_format]
