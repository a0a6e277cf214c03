"""How often findings are right, on simulated releases with planted causes and on halves of one release."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from benchlake.etl.queries.findings.finding import Finding
from benchlake.models.comparison import LEAST_PERCENT, SIGNIFICANCE
from benchmarks.bench import Bench
from benchmarks.planted_releases import CAUSES, findings_of, library_tests, network_tests, plant, score, two_releases
from benchmarks.table import Row

FIRST_SEED = 10_000
"""The rules were worked out on seeds below this."""
MOST_OTHERS = 2
_LABS = {"1,152 network tests with telemetry": network_tests, "288 library tests without": library_tests}


def planted_causes(bench: Bench) -> Iterator[Row]:
    """Findings of releases with planted causes."""
    seeds = range(FIRST_SEED, FIRST_SEED + bench.amount(100, small=1))

    def misses(tests: pl.DataFrame, seed: int, causes: Sequence[str]) -> list[bool]:
        lab = two_releases(bench.new_folder(), seed, tests)
        plants = [plant(lab, cause) for cause in causes]
        comparison, findings = findings_of(lab)
        without_nodes = [each._replace(node=None) for each in plants]
        scores = score(lab, plants, findings), score(lab, without_nodes, _by_area(comparison.rows))
        return [found < len(causes) or others > MOST_OTHERS for found, others in scores]

    for name, make_tests in _LABS.items():
        tests = make_tests()
        trials = {
            "One planted cause": [misses(tests, seed, [CAUSES[seed % len(CAUSES)]]) for seed in seeds],
            "Five overlapping causes": [misses(tests, seed, CAUSES) for seed in seeds],
        }
        for what, missed in trials.items():
            ours, theirs = 100 * np.mean(missed, axis=0)
            yield Row(f"{what}, {name}: releases with a wrong answer", ours, "A finding for each area", theirs, "%")


def _by_area(rows: pl.DataFrame) -> list[Finding]:
    parts = rows.filter(pl.col("verdict").is_in(["worse", "better"])).partition_by("verdict", "area", "suite")
    return [Finding(verdict=own["verdict"][0], title="", anchors=own, tests=len(own), rows=own) for own in parts]


def halves(bench: Bench) -> Iterator[Row]:
    """Findings of two halves of one release."""
    seeds = range(FIRST_SEED, FIRST_SEED + bench.amount(300, small=1))

    def alarms(tests: pl.DataFrame, seed: int, runs: int) -> tuple[bool, bool]:
        comparison, findings = findings_of(two_releases(bench.new_folder(), seed, tests, runs))
        is_alarm = (pl.col("p_value") < SIGNIFICANCE) & (pl.col("change_percent").abs() >= LEAST_PERCENT)
        return bool(findings), comparison.rows.select(is_alarm.any()).item()

    for name, make_tests in _LABS.items():
        tests = make_tests()
        for runs in (5, 1):
            ours, theirs = 100 * np.mean([alarms(tests, seed, runs) for seed in seeds], axis=0)
            work = f"Halves with {runs} run{'s' * (runs > 1)} each, {name}: releases with any finding"
            yield Row(work, ours, "Each row's own p-value", theirs, "%", under=5)


CASES = [planted_causes, halves]
