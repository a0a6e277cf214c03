"""How often `check` is wrong on simulated builds, beside a fixed threshold against the previous build."""

from collections.abc import Callable, Iterator

import numpy as np
import polars as pl

from benchlake.etl.workflows.gate.measures import judge_series
from benchlake.models.arrays import Floats
from benchlake.models.comparison import LEAST_PERCENT, WORSE
from benchmarks.bench import Bench
from benchmarks.table import Row

TESTS = 300
EARLIER_RUNS = 20
NOISE = 0.005
SLOWDOWN = 0.05
SEEDS = 400
THRESHOLD = 0.02  # the baseline's: four times NOISE, and well below SLOWDOWN
Noise = Callable[[np.random.Generator, tuple[int, int]], Floats]
NOISES: dict[str, Noise] = {
    "Gaussian": lambda rng, shape: rng.normal(size=shape),
    **{f"Student's t({n})": lambda rng, shape, n=n: rng.standard_t(n, shape) * (1 - 2 / n) ** 0.5 for n in (5, 4, 3)},
}
"""Each has a deviation of one."""


def simulated_runs(seed: int, noise: Noise) -> Floats:
    """Return rates without any change: a row for each test, and a column for each build. The last is to be judged."""
    rng = np.random.default_rng(seed)
    return rng.uniform(3e6, 2e7, (TESTS, 1)) * (1 + NOISE * noise(rng, (TESTS, EARLIER_RUNS + 1)))


def as_points(values: Floats) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the rows and the points that `judge_series` takes."""
    row, run = (each.ravel().astype(np.uint32) for each in np.indices(values.shape))
    points = pl.DataFrame({"row": row, "run_index": run, "value": values.ravel()}).with_columns(
        role=pl.when(pl.col("run_index") == run.max()).then(pl.lit("cmp")).otherwise(pl.lit("history")),
        testbed=pl.lit("simulated"),
        hosts=pl.lit(""),
    )
    rows = pl.DataFrame({"row": np.unique(row), "better": "higher", "least_percent": LEAST_PERCENT, "resolution": 0.0})
    return rows, points


def worse_tests(values: Floats) -> list[int]:
    """Return the tests that `check` calls worse in the last build."""
    return judge_series(*as_points(values), "trend", pl.DataFrame.clear).filter(verdict=WORSE)["row"].to_list()


def flagged_tests(values: Floats) -> list[int]:
    """Return the tests that `check` calls worse, or whose doubt keeps the build from passing."""
    judged = judge_series(*as_points(values), "trend", pl.DataFrame.clear)
    return judged.filter((pl.col("verdict") == WORSE) | pl.col("is_rare"))["row"].to_list()


def listed_tests(values: Floats) -> list[int]:
    """Return the tests that `check` calls worse, or lists to be run again."""
    judged = judge_series(*as_points(values), "trend", pl.DataFrame.clear)
    return judged.filter((pl.col("verdict") == WORSE) | pl.col("run_again"))["row"].to_list()


def _past_threshold(values: Floats) -> list[int]:
    """Return the tests that fell by more than THRESHOLD from the build before."""
    return [int(each) for each in np.flatnonzero(values[:, -1] < values[:, -2] * (1 - THRESHOLD))]


def error_counts(noise: Noise, seeds: int, gate: Callable[[Floats], list[int]] = worse_tests) -> tuple[int, int]:
    """Count the unchanged builds that fail, and the slowdowns of one test that are missed."""
    failed = 0
    missed = 0
    for seed in range(seeds):
        values = simulated_runs(seed, noise)
        failed += bool(gate(values))
        values[0, -1] *= 1 - SLOWDOWN
        missed += 0 not in gate(values)
    return failed, missed


def errors(bench: Bench) -> Iterator[Row]:
    """The errors of `check`."""
    baseline = f"{THRESHOLD:.0%} below the previous build"
    seeds = bench.amount(SEEDS, small=2)
    for name, noise in NOISES.items():
        ours = error_counts(noise, seeds, worse_tests)
        theirs = error_counts(noise, seeds, _past_threshold)
        works = (f"unchanged builds of {TESTS} tests that fail", f"{SLOWDOWN:.0%} slowdowns of one test missed")
        for work, own, other in zip(works, ours, theirs, strict=True):
            label = f"`check`, {name} noise: {work}, of {seeds}"
            yield Row(label, 100 * own / seeds, baseline, 100 * other / seeds, "%", under=5)


def doubts(bench: Bench) -> Iterator[Row]:
    """What `check` says of a slowdown that it cannot tell from a spike."""
    baseline = "only the verdict `worse`"
    seeds = bench.amount(SEEDS, small=1)
    for name, noise in NOISES.items():
        failed, missed = error_counts(noise, seeds, worse_tests)
        held, passed = error_counts(noise, seeds, flagged_tests)
        _, unlisted = error_counts(noise, seeds, listed_tests)
        works = {
            "slowdowns that are not listed": (unlisted, missed, 5),
            "slowdowns that pass": (passed, missed, 5),
            "unchanged builds that do not pass": (held, failed, 25),
        }
        for work, (own, other, limit) in works.items():
            label = f"`check`, {name} noise: {work}, of {seeds}"
            yield Row(label, 100 * own / seeds, baseline, 100 * other / seeds, "%", under=limit)


CASES = [errors, doubts]
