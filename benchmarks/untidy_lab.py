"""Small simulated labs in memory, for planting what real labs suffer from and seeing which alerts come of it."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from benchlake.etl.analysis.alerts.identity import ALERT_IDS
from benchlake.etl.analysis.build import build_snapshot
from benchlake.etl.analysis.facts import Facts, facts_except, read_facts
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import RunId
from benchlake.etl.lake.result_ids import slot
from benchlake.etl.lake.schemas import COSTS, DIMENSIONS, TIME
from benchlake.etl.snapshot.schemas import MEASURE, distinct_rows
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.settings import Settings

FIRST_NIGHT = datetime(2026, 1, 5, tzinfo=UTC)
WEEKLY_NIGHT = 5  # the night of each seven on which the weekly tests run
MISSING_SHARE = 0.01  # of the results that are due
TESTBEDS = ("2n-icx", "2n-spr", "3n-icx")
# Each area with the node that only its tests use.
AREAS = {"ip4": "ip4-lookup", "ip6": "ip6-lookup", "l2": "l2-fwd", "crypto": "esp4-encrypt-tun"}
SHARED_NODES = ("dpdk-input", "ethernet-input", "interface-output")
EVERY_NODE = "every node"  # in place of a node's name, it spreads a change over all nodes
NEW_NODE = "new-feature"  # costs nothing until a change is planted in it
NODES = (*AREAS.values(), *SHARED_NODES, NEW_NODE)

_TESTS = pl.Schema(DIMENSIONS | dict.fromkeys(("testbed", "test_id", "kind", *MEASURE), pl.String))


def csit_tests() -> pl.DataFrame:
    """Return the tests of a lab: on each testbed, 48 daily and 12 weekly VPP tests, and two each of DPDK and TRex."""
    sizes = ("base", "scale20k", "scale2m")
    daily = product(["vpp"], AREAS, sizes, ("avf", "dpdk"), ("1c", "2c"), ["daily"], ["mrr"])
    weekly = product(["vpp"], AREAS, sizes, ["dpdk"], ["1c"], ["weekly"], ["pdr"])
    others = [(dut, dut, size, "dpdk", "1c", "weekly", "pdr") for dut in ("dpdk", "trex") for size in sizes[:2]]
    rows = [
        dict(zip(("dut", "area", "test", "driver", "cores", "kind", "metric"), row, strict=True))
        | {"testbed": testbed, "test_id": ".".join(row), "test": f"eth{row[1]}-{row[1]}{row[2]}-int-aes256gcm-policy"}
        | {"nic": "100ge2p1e810cq", "frame_size": "64b", "unit": "pps", "better": "higher"}
        for testbed, row in product(TESTBEDS, [*daily, *weekly, *others])
    ]
    return pl.DataFrame(rows, _TESTS)


def project_tests(*names: str) -> pl.DataFrame:
    """Return tests of those names that measure wall time, without any of CSIT's dimensions."""
    common = {"testbed": "default", "kind": "daily", "metric": "time", "unit": "s", "better": "lower"}
    return pl.DataFrame([common | {"test": name, "test_id": name} for name in names], _TESTS)


def version_of(night: int) -> str:
    """Return the version that was built on that night, ten commits after the one before."""
    return f"26.06-rc0~{10 * night}-g{night:09x}"


class UntidyLab(LakeStore):
    """A lake whose node costs come from memory. The arrays are indexed [test, night], and may be changed at will."""

    def __init__(self, folder: Path, seed: int, nights: int = 60, tests: pl.DataFrame | None = None) -> None:
        super().__init__(str(folder))
        self.tests = csit_tests() if tests is None else tests
        self.rng = np.random.default_rng(seed)
        shape = (len(self.tests), nights)
        night = np.arange(nights)
        self.level = self.rng.uniform(3e6, 2e7, (shape[0], 1)) * np.ones(shape)
        self.spread = self.rng.uniform(0.002, 0.012, (shape[0], 1))
        """Each test's relative deviation, by which `noise` is multiplied."""
        self.noise = self.rng.standard_normal(shape)
        self.ran = (self.where(kind="daily")[:, None] | (night % 7 == WEEKLY_NIGHT)) & (
            self.rng.random(shape) > MISSING_SHARE
        )
        self.version = np.tile(night, (shape[0], 1))
        """The night on which the software under test was built."""
        self.releases: list[str | None] = [None] * nights
        """The release that each night's results belong to."""
        self.hosts = np.zeros(shape, int)
        """Which of the testbed's sets of machines ran the test."""
        self.generator = np.zeros(shape, int)
        """The minor version of the traffic generator."""
        self.has_telemetry = self.where(dut="vpp")
        self.vector_size = np.full(shape, 256.0)
        self.imbalance = np.ones(shape)
        uses = [self.where(area=area) for area in AREAS] + [self.where()] * len(SHARED_NODES) + [~self.where()]
        clocks = self.rng.uniform(20, 60, (shape[0], len(NODES))) * np.transpose(uses)
        self.clocks = np.repeat(clocks[:, None], nights, axis=1)
        """[test, night, node]"""
        self._jitter = self.rng.normal(1, 0.01, self.clocks.shape)
        job = pl.format("csit-lab-perf-{}_{}-{}-master-{}", "kind", pl.col("dut").fill_null(""), "kind", "testbed")
        self._jobs = self.tests.select(job).to_series().to_numpy()
        slots = [slot(test_id, (testbed, None, None)) for test_id, testbed in self.tests["test_id", "testbed"].rows()]
        self._slots = pl.Series(slots)

    def where(self, **wanted: str | Sequence[str]) -> NDArray[np.bool_]:
        """Return a flag for each test: whether each named column has the value, or one of the values."""
        flags = np.ones(len(self.tests), bool)
        for name, values in wanted.items():
            flags &= self.tests[name].is_in([values] if isinstance(values, str) else values).fill_null(False).to_numpy()
        return flags

    def commit(
        self, tests: NDArray[np.bool_], night: int, percent: float, node: str | None = None, over: int = 1
    ) -> None:
        """Plant a change in the software, which each testbed meets when it gets that night's version.

        With `over`, the change grows evenly over that many nights.
        """
        progress = np.clip((self.version - night + 1) / over, 0, 1)
        self.scale(1 + percent / 100 * progress * tests[:, None], node)

    def fault(self, tests: NDArray[np.bool_], nights: slice, percent: float, node: str | None = None) -> None:
        """Plant a change in the lab on those nights, whatever the version."""
        factor = np.ones(self.level.shape)
        factor[tests, nights] += percent / 100
        self.scale(factor, node)

    def scale(self, factor: NDArray[np.float64], node: str | None = None) -> None:
        """Multiply the levels by `factor`, and put the whole change in cost into `node`.

        Without a node, telemetry does not show the change.
        """
        self.level *= factor
        if node == EVERY_NODE:
            self.clocks /= factor[..., None]
        elif node:
            self.clocks[..., NODES.index(node)] += self.clocks.sum(axis=2) * (1 / factor - 1)

    def snapshot(
        self, settings: Settings | None = None, *, until: int | None = None, previous: Snapshot | None = None
    ) -> Snapshot:
        """Return what ingest gives after the nights before `until`, from scratch or on top of an earlier snapshot."""
        since = (previous.runs["start_time"][-1] - FIRST_NIGHT).days + 1 if previous else 0
        parts = [*([facts_except(previous, [])] if previous else []), self._facts(slice(since, until))]
        known = previous.evidence if previous else None
        snapshot, new_ids, _ = build_snapshot(self, parts, settings or Settings(), known)
        ALERT_IDS.append(self, new_ids)
        return snapshot

    def read_rows(
        self, table: str, run: RunId, test_ids: Collection[str] | None = None, columns: Sequence[str] | None = None
    ) -> pl.DataFrame:
        """Return the node costs of a run from the arrays, whichever table is asked for. Its build is its night."""
        night = int(run.build)
        test, node = np.nonzero((self.clocks[:, night] > 1e-6) & (self._jobs == run.job)[:, None])
        clocks = (self.clocks[:, night] * self._jitter[:, night])[test, node]
        known = {"result_id": self._slots.gather(test), "node_name": pl.Series(NODES).gather(node), "clocks": clocks}
        known |= {"vector_size": self.vector_size[test, night], "imbalance": self.imbalance[test, night]}
        known |= {"instructions": 3 * clocks}
        blank = {name: pl.Series(dtype=COSTS[name]).clear(len(test)) for name in columns or COSTS}
        return pl.DataFrame(
            {name: known.get(name, blank[name]) for name in blank}, {name: COSTS[name] for name in blank}
        )

    def _facts(self, nights: slice) -> Facts:
        """Return the runs, results and points of those nights, as analysis would read them from a lake."""
        is_wanted = np.zeros(self.ran.shape, bool)
        is_wanted[:, nights] = True
        cells = np.nonzero(self.ran & is_wanted)
        test, night = cells
        job_number = np.unique(self._jobs, return_inverse=True)[1]
        # A night's jobs start ten minutes apart.
        seconds = int(FIRST_NIGHT.timestamp()) + 86400 * night + 600 * job_number[test]
        results = self.tests[test].with_columns(
            *(
                pl.lit(None, pl.String).alias(name)
                for name in ("side", "branch", "pull_request", "commit", "repository", "tags", "environment")
            ),
            job=pl.Series(self._jobs, dtype=pl.String).gather(test),
            release=pl.Series(self.releases, dtype=pl.String).gather(night),
            build=pl.Series(night).cast(pl.String),
            start_time=pl.Series(seconds * 10**6).cast(TIME),
            commit_time=pl.lit(None, TIME),
            stored_measures=pl.lit(None, pl.String),
            passed=True,
            stored_test_id="test_id",
            repeat=pl.lit(None, pl.Int32),
            dut_version=pl.Series(map(version_of, range(self.ran.shape[1]))).gather(self.version[cells]),
            hosts=pl.col("testbed") + "-s" + pl.Series(self.hosts[cells]).cast(pl.String),
            tg_version="v3." + pl.Series(self.generator[cells]).cast(pl.String),
            has_telemetry=self.has_telemetry[test],
        )
        runs = (
            results.select("job", "build", "kind", "release", "start_time")
            .unique()
            .with_columns(revision="build", withdrawn=pl.lit(None, pl.String), duration=600.0, rejected=None)
            .with_columns(file="build", written=0, row=0)
        )
        results = results.with_columns(pl.col(pl.String).cast(pl.Categorical))
        measures, measure_index = distinct_rows(results.select(MEASURE))
        values = (self.level * (1 + self.spread * self.noise))[cells]
        points = pl.DataFrame({"value": values, "measure_index": measure_index}).with_row_index("result_index")
        empty = read_facts(self, [])[0]
        results = pl.concat([empty.results, results], how="diagonal_relaxed")  # the other columns are null
        schema = empty.runs.schema
        return Facts(
            runs.select(schema.names()).cast(schema), results.drop(MEASURE), measures, points, empty.calibrations
        )
