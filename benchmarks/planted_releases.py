"""Two simulated releases in memory, with causes planted in the second, and a score for the findings made of them."""

import json
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from benchlake.etl.queries.comparisons import Comparison, compare, default_question
from benchlake.etl.queries.findings.changes import changed_findings
from benchlake.etl.queries.findings.finding import Finding
from benchlake.models.settings import Settings
from benchmarks.untidy_lab import AREAS, EVERY_NODE, NEW_NODE, SHARED_NODES, UntidyLab, project_tests

TESTBEDS = ("2n-icx", "2n-spr", "3n-icx", "3n-alt")
CAUSES = ("area", "driver", "parameter", "testbed", "test")
LEAST_RIGHT = 0.9
"""A finding has the right rows if this share of them are the cause's, and it has this share of those it alone moved."""


class Plant(NamedTuple):
    tests: NDArray[np.bool_]
    percent: float
    node: str | None
    """The node that should be blamed."""


class Score(NamedTuple):
    found: int
    """How many plants are one finding with the right rows and node."""
    others: int
    """How many findings are no plant's."""


def network_tests() -> pl.DataFrame:
    """Return 288 tests with CSIT's dimensions on each testbed."""
    names = ("area", "test", "driver", "frame_size", "cores", "testbed")
    variants = product(AREAS, ("base", "scale20k", "scale2m", "acl"), ("avf", "dpdk", "mlx5"), ("64b", "1518b"))
    rows = [
        dict(zip(names, (area, f"eth{area}-{area}{size}", driver, frame, cores, testbed), strict=True))
        for (area, size, driver, frame), cores, testbed in product(variants, ("1c", "2c", "4c"), TESTBEDS)
    ]
    common = {"dut": "vpp", "kind": "daily", "metric": "mrr", "unit": "pps", "better": "higher"}
    tests = pl.DataFrame([row | common for row in rows]).with_columns(test_id=pl.concat_str(names[:-1], separator="."))
    return pl.concat([project_tests(), tests], how="diagonal")


def library_tests() -> pl.DataFrame:
    """Return 96 timed tests with suites and parameters on each of three testbeds. They have no telemetry."""
    cases = product(("io", "text", "hash", "net"), ("read", "write"), ("lz4", "zstd", "gzip"), (8, 64, 512, 4096))
    rows = [
        {"suite": suite, "test": name, "test_id": name, "parameters": json.dumps({"codec": codec, "size": str(size)})}
        for suite, verb, codec, size in cases
        for name in [f"{suite}::{verb}_{suite}[{codec}-{size}]"]
    ]
    common = project_tests("").drop("suite", "test", "test_id", "testbed", "parameters", strict=False)
    testbeds = pl.DataFrame({"testbed": ["linux", "macos", "arm"]})
    return pl.DataFrame(rows).join(testbeds, how="cross").join(common, how="cross")


def two_releases(folder: Path, seed: int, tests: pl.DataFrame, runs: int = 5) -> UntidyLab:
    """Return a lab in which the releases 1 and 2 each ran so many times, and nothing differs between them."""
    lab = UntidyLab(folder, seed, nights=2 * runs, tests=tests)
    lab.releases = ["1"] * runs + ["2"] * runs
    lab.version[:] = np.repeat([0, runs], runs)
    return lab


def plant(lab: UntidyLab, cause: str) -> Plant:
    """Plant one of CAUSES in the second release, in tests and of a size that the lab's seed draws."""
    is_network = bool(lab.tests["area"].count())

    def one_value(column: pl.Series) -> NDArray[np.bool_]:
        return (column == lab.rng.choice(column.unique().sort().to_list())).to_numpy()

    if cause == "test":
        tests = np.arange(len(lab.tests)) == lab.rng.integers(len(lab.tests))
    elif is_network:
        tests = one_value(lab.tests[{"parameter": "cores"}.get(cause, cause)])
    elif key := {"driver": "codec", "parameter": "size"}.get(cause):
        tests = one_value(lab.tests["parameters"].str.json_path_match(f"$.{key}"))
    else:
        tests = one_value(lab.tests[{"area": "suite"}.get(cause, cause)])
    nodes = {"driver": SHARED_NODES[0], "parameter": SHARED_NODES[1], "testbed": EVERY_NODE, "test": NEW_NODE}
    node = nodes.get(cause) or AREAS.get(lab.tests["area"][int(tests.argmax())]) if is_network else None
    loss = lab.rng.uniform(30, 50) if cause == "test" else lab.rng.uniform(4, 12)
    is_gain = cause != "test" and lab.rng.random() < 0.25
    percent = loss if is_gain == is_network else -loss
    lab.commit(tests, len(lab.releases) // 2, percent if is_network else 100 / (1 - percent / 100) - 100, node)
    return Plant(tests, loss if is_gain else -loss, None if node == EVERY_NODE else node)


def findings_of(lab: UntidyLab) -> tuple[Comparison, list[Finding]]:
    snapshot = lab.snapshot()
    comparison = compare(snapshot, default_question(snapshot), Settings())
    return comparison, changed_findings(lab, comparison)[0]


def score(lab: UntidyLab, plants: Sequence[Plant], findings: Sequence[Finding]) -> Score:
    """Match findings to plants. A test with several causes may be in the finding of any of them."""
    places = {names: place for place, names in enumerate(lab.tests["testbed", "test_id"].rows())}
    members = [{places[names] for names in each.rows["testbed", "test_id"].rows()} for each in findings]
    causes = np.sum([each.tests for each in plants], axis=0)
    matched = set()
    for each in plants:
        own = set(np.flatnonzero(each.tests))
        verdict = "worse" if each.percent < 0 else "better"
        alike = [number for number, finding in enumerate(findings) if finding.verdict == verdict]
        moved = set().union(*(members[number] for number in alike))
        only_own = (set(np.flatnonzero(each.tests & (causes == 1))) or own) & moved
        matched |= {
            number
            for number in alike
            if len(members[number] & own) >= LEAST_RIGHT * len(members[number])
            and len(members[number] & only_own) >= max(1, LEAST_RIGHT * len(only_own))
            and findings[number].suspect == each.node
            and not findings[number].is_scattered
        }
    return Score(len(matched), len(findings) - len(matched))
