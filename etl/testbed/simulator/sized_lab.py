"""A simulated lab of any size, with planted changes whose truth is known. Times are days before the lab's end."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from itertools import cycle
from pathlib import Path
from random import Random

from benchlake.etl.testbed.simulator import lab
from benchlake.etl.testbed.simulator.detail import CSIT_DETAIL, FileDetail
from benchlake.etl.testbed.simulator.schedule import DPDK_VERSION, ScheduledRun, master_version
from benchlake.etl.testbed.simulator.sized_inventory import make_suites, make_testbeds
from benchlake.etl.testbed.simulator.story import CodeChange, Release, Story
from benchlake.etl.testbed.simulator.writer import write_runs
from benchlake.etl.workers.executors import Executor
from benchlake.models.errors import UsageError

# Day 0 is the last. As in CSIT, a week has five nightly runs, one day of weekly runs and one day without any.
IDLE_DAY = 4
WEEKLY_DAY = 5
START_OF_RUNS = 0.5 / 24  # after midnight, so that a nightly run of CSIT's size ends on the day that it began

NEWEST_CHANGE_DAY = 7  # leaves enough later runs to confirm it
DAYS_BETWEEN_CHANGES = 16  # far enough apart that each change is an alert of its own
QUIET_DAYS = 10  # at the start, so that the first change has a level to differ from
# Nodes that only one family of suites uses, each with the factor on its cost that moves their rates by 4% to 10%.
CHANGING_NODES = {
    "ip4-input-no-checksum": 1.9,
    "ip6-lookup": 1.35,
    "l2-fwd": 1.8,
    "esp4-encrypt-tun": 1.2,
    "memif-input": 1.4,
    "vxlan4-encap": 1.45,
}
SHARE_OF_REGRESSIONS = 2 / 3
FAILURE_RATE = 0.01

RELEASE_CYCLE_DAYS = 120  # VPP has a release every four months
RELEASES = (
    Release("2606", "26.06-release", branched=21 + RELEASE_CYCLE_DAYS, tested=16 + RELEASE_CYCLE_DAYS, repeats=10),
    Release("2610", "26.10-release", branched=21, tested=16, repeats=10),
)
NEWEST_MASTER_TAG = (27, 2)  # the year and month of the release that follows those
QUICK_TELEMETRY_LEVEL = 1


@dataclass(frozen=True)
class LabSize:
    """How large a lab is. The defaults give one night of CSIT's size, about 3,200 results."""

    days: int = 1
    testbeds: int = 14
    tests: int = 228
    """On each testbed. They run as MRR five nights a week, and as NDRPDR once a week."""
    releases: bool = False
    """Adds two releases, each tested ten times on half of the testbeds."""
    telemetry: bool = True
    quick_compression: bool = False
    """Compresses telemetry less than CSIT does. The samples are the same, and take less time to write."""

    def __post_init__(self) -> None:
        for name in ("days", "testbeds", "tests"):
            if getattr(self, name) < 1:
                raise UsageError(f"a simulated lab cannot have {getattr(self, name)} {name}; give 1 or more")


@dataclass(frozen=True)
class PlantedChange:
    """A commit that changed the speed of one graph node, on every testbed."""

    day: date
    """That of the first run with the commit."""
    node: str
    factor: float
    """What the node's speed was multiplied by: below 1 for a regression, above 1 for a progression."""


@dataclass(frozen=True)
class LabTruth:
    """What a sized lab holds."""

    results: int
    changes: tuple[PlantedChange, ...]
    """Oldest first. Nothing else changes a level."""


def write_sized_lab(
    folder: Path, size: LabSize, *, last_day: date, seed: int = 0, executor: Executor | None = None
) -> LabTruth:
    """Write the raw results of a lab of that size, and return what it holds. The same arguments give the same bytes."""
    end = datetime.combine(last_day + timedelta(days=1), time(), UTC)
    changes = _plan_changes(size.days, seed)
    story = Story(code_changes=changes, failure_rate=FAILURE_RATE)
    runs = (replace(run, story=story, detail=_detail_of(size)) for run in schedule_runs(size, seed))
    results = write_runs(folder, runs, end=end, seed=seed, executor=executor)
    planted = (PlantedChange((end - timedelta(each.since)).date(), each.node, 1 / each.clocks) for each in changes)
    return LabTruth(results, tuple(planted))


def _detail_of(size: LabSize) -> FileDetail:
    level = QUICK_TELEMETRY_LEVEL if size.quick_compression else CSIT_DETAIL.telemetry_level
    return CSIT_DETAIL._replace(has_telemetry=size.telemetry, telemetry_level=level)


def _is_nightly(day: int) -> bool:
    return day % 7 not in (IDLE_DAY, WEEKLY_DAY)


def _plan_changes(days: int, seed: int) -> tuple[CodeChange, ...]:
    """Return the commits that change a node's cost, oldest first. Each lands at the midnight before a nightly run."""
    random = Random(f"{seed}/changes")
    nodes = random.sample(list(CHANGING_NODES), len(CHANGING_NODES))
    due_days = range(NEWEST_CHANGE_DAY, days - QUIET_DAYS, DAYS_BETWEEN_CHANGES)
    costs: dict[str, float] = {}  # of each node that has changed, relative to its first cost
    changes = []
    for due, node in zip(reversed(due_days), cycle(nodes)):
        day = next(day for day in range(due, 0, -1) if _is_nightly(day))
        # A later change of a node goes back towards its first cost, so that no rate drifts away in a long lab.
        is_regression = costs[node] < 1 if node in costs else random.random() < SHARE_OF_REGRESSIONS
        strength = CHANGING_NODES[node] ** random.uniform(0.9, 1.1)
        factor = strength if is_regression else 1 / strength
        costs[node] = costs.get(node, 1) * factor
        changes.append(CodeChange(since=day + 1, node=node, clocks=factor, instructions=factor))
    return tuple(changes)


def schedule_runs(size: LabSize, seed: int) -> Iterator[ScheduledRun]:
    """Yield every run of the lab that has tests."""
    testbeds = make_testbeds(size.testbeds)
    suites = make_suites(size.tests, seed)
    yield from _trending_runs(size.days, testbeds, suites)
    if size.releases:
        yield from _release_runs(testbeds[: math.ceil(len(testbeds) / 2)], suites)


def _trending_runs(days: int, testbeds: list[lab.Testbed], suites: tuple[lab.Suite, ...]) -> Iterator[ScheduledRun]:
    nightly = {"csit-vpp-perf-mrr-daily": suites, "csit-vpp-perf-hoststack-daily": lab.HOSTSTACK}
    weekly = {
        "csit-vpp-perf-ndrpdr-weekly": lab.with_suffix("ndrpdr", *suites),
        "csit-vpp-perf-soak-weekly": lab.SOAK,
        "csit-dpdk-perf-mrr-weekly": lab.DPDK,
    }
    tags = _master_tags(days)
    for day in range(days):
        if day % 7 == IDLE_DAY:
            continue
        start = day + 1 - START_OF_RUNS
        for job, selected in (nightly if _is_nightly(day) else weekly).items():
            version = DPDK_VERSION if selected is lab.DPDK else master_version(start, tags)
            for testbed in testbeds:
                # Host stack tests run on only some testbeds.
                if any(suite.runs_on(testbed) for suite in selected):
                    yield ScheduledRun(f"{job}-master-{testbed.name}", testbed, selected, start, start, version, day)


def _master_tags(days: int) -> list[tuple[str, float]]:
    """Return the tags that master's versions count from, oldest first, with their age. Each release starts one."""
    year, month = NEWEST_MASTER_TAG
    tags = []
    for cycles_ago in reversed(range(days // RELEASE_CYCLE_DAYS + 2)):
        tag_year, tag_month = divmod(12 * year + month - 4 * cycles_ago, 12)
        age = RELEASES[-1].branched + cycles_ago * RELEASE_CYCLE_DAYS
        tags.append((f"{tag_year:02}.{tag_month:02}-rc0", age))
    return tags


def _release_runs(testbeds: list[lab.Testbed], suites: tuple[lab.Suite, ...]) -> Iterator[ScheduledRun]:
    searches = lab.with_suffix("ndrpdr", *(replace(suite, cores=(1,)) for suite in suites))
    iterative = suites + searches + lab.SOAK + lab.HOSTSTACK + lab.RELEASE_ONLY + (lab.GSO,)
    coverage = tuple(replace(suite, frames=("imix", "9000b")) for suite in searches)
    for release in RELEASES:
        first_start = release.tested + 1 - START_OF_RUNS
        for testbed in testbeds:
            job = f"csit-vpp-perf-report-iterative-{release.name}-{testbed.name}"
            first = ScheduledRun(job, testbed, iterative, first_start, release.branched, release.version)
            for repeat in range(release.repeats):
                yield replace(first, days_ago=first_start - repeat, turn=repeat)
            yield replace(first, job=job.replace("iterative", "coverage"), suites=coverage)
