"""Which job ran when, on which machines and with which version."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

from benchlake.etl.testbed.simulator import lab, story

NIGHTLY_START = 2 / 24  # days before the lab's end
WEEKLY_NIGHTS = range(1, story.NIGHTS, 7)
TREX_VERSION = "v3.06"
DPDK_VERSION = "26.07.0"
# Job name, suites, testbeds, and the start in days before that week's night.
WEEKLY_JOBS = (
    ("csit-vpp-perf-ndrpdr-weekly-master", lab.NDRPDR, lab.TESTBEDS, 0.55),
    ("csit-vpp-perf-soak-weekly-master", lab.SOAK, (lab.SPR2,), 0.35),
    ("csit-dpdk-perf-mrr-weekly-master", lab.DPDK, (lab.ICX3, lab.SPR2), 0.7),
    ("csit-trex-perf-ndrpdr-weekly-master", lab.TREX, (lab.ICX2, lab.SPR2), 0.8),
)


@dataclass(frozen=True)
class Run:
    """One tree of results: a build, or one side of a per-patch build."""

    job: str
    testbed: lab.Testbed
    suites: tuple[lab.Suite, ...]
    days_ago: float
    code_age: float
    version: str
    turn: int = 0
    side: str = ""

    @property
    def build(self) -> int:
        """A GitHub Actions run id: too large for 32 bits, and shared by the testbeds of one workflow."""
        return 24_000_000_000 - round(self.days_ago * 3_141_593)

    @property
    def machines(self) -> lab.Machines:
        # Siblings mostly take turns, and now and then one of them runs twice.
        return self.testbed.siblings[(self.turn + self.turn // 5) % len(self.testbed.siblings)]


def master_version(days_ago: float) -> str:
    """The version at the head of master at that time, as `git describe` counts it."""
    tag, tagged = next(entry for entry in reversed(story.MASTER_TAGS) if entry[1] >= days_ago)
    count = int((tagged - days_ago) * story.COMMITS_PER_DAY)
    return f"{tag}~{count}-g{hashlib.sha256(f'{tag}~{count}'.encode()).hexdigest()[:9]}"


def runs() -> list[Run]:
    return [*_nightly(), *_weekly(), *_releases(), *_per_patch()]


def _of_master(job: str, testbed: lab.Testbed, suites: tuple[lab.Suite, ...], days_ago: float, turn: int) -> Run:
    version = {"vpp": master_version(days_ago), "dpdk": DPDK_VERSION, "trex": TREX_VERSION}[suites[0].dut]
    return Run(f"{job}-{testbed.name}", testbed, suites, days_ago, days_ago, version, turn)


def _nightly() -> Iterator[Run]:
    for night in range(story.NIGHTS):
        start = night + NIGHTLY_START
        for testbed in lab.TESTBEDS:
            yield _of_master("csit-vpp-perf-mrr-daily-master", testbed, lab.DAILY, start, night)
        for testbed in (lab.ICX3, lab.SPR2):
            run = _of_master("csit-vpp-perf-hoststack-daily-master", testbed, lab.HOSTSTACK, start + 0.03, night)
            if run.job != story.SILENT_JOB or night >= story.SILENT_JOB_LAST_NIGHT:
                yield run


def _weekly() -> Iterator[Run]:
    for job, suites, testbeds, start in WEEKLY_JOBS:
        for week, night in enumerate(WEEKLY_NIGHTS):
            for testbed in testbeds:
                yield _of_master(job, testbed, suites, night + start, week)


def _releases() -> Iterator[Run]:
    for release in story.RELEASES:
        for testbed in lab.TESTBEDS:
            job = f"csit-vpp-perf-report-iterative-{release.name}-{testbed.name}"
            first = Run(job, testbed, lab.ITERATIVE, release.tested, release.branched, release.version)
            for repeat in range(release.repeats):
                yield replace(first, days_ago=release.tested - repeat / 2, turn=repeat)
            if release.final:
                job = job.replace("iterative", "coverage")
                yield replace(first, job=job, suites=lab.COVERAGE, days_ago=release.tested - 3.2)
        if release.final:
            job = f"csit-vpp-device-report-coverage-{release.name}-ubuntu2404-{lab.SPR1.name}"
            yield Run(job, lab.SPR1, lab.DEVICE, release.tested - 1.1, release.branched, release.version)


def _per_patch() -> Iterator[Run]:
    commit = story.REGRESSION.since
    for side, age in (("csit_parent/0", commit + 1 / story.COMMITS_PER_DAY), ("csit_current/0", commit)):
        version = master_version(age)
        yield Run(story.PER_PATCH_JOB, lab.ICX3, lab.PER_PATCH, story.PER_PATCH_DAYS_AGO, age, version, side=side)
