"""Which job ran when, on which machines and with which version: a run, and the demo's runs."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from benchlake.etl.testbed.simulator import lab, story
from benchlake.etl.testbed.simulator.detail import DEMO_DETAIL, FileDetail
from benchlake.etl.testbed.simulator.story import DEMO, Story

NIGHTLY_START = 2 / 24  # days before the lab's end
WEEKLY_NIGHTS = range(1, story.NIGHTS, 7)
HOSTSTACK_LEAD = 0.03  # days before the night's MRR run
NEWEST_BUILD = 24_000_000_000
BUILDS_PER_DAY = 3_141_593  # GitHub counts the runs of all its users, so a job's ids lie far apart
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
class ScheduledRun:
    """One tree of results: a build, or one side of a per-patch build."""

    job: str
    testbed: lab.Testbed
    suites: tuple[lab.Suite, ...]
    days_ago: float
    code_age: float
    """How many days before the lab's end the code under test was at the head of master."""
    version: str
    turn: int = 0
    """Counts the job's runs, to choose among the testbed's sets of machines."""
    side: str = ""
    """The folder of one side of a per-patch build."""
    story: Story = DEMO
    detail: FileDetail = DEMO_DETAIL

    @property
    def build(self) -> int:
        """A GitHub Actions run id: too large for 32 bits, and shared by the testbeds of one workflow."""
        return NEWEST_BUILD - round(self.days_ago * BUILDS_PER_DAY)

    @property
    def machines(self) -> lab.Machines:
        # Siblings mostly take turns, and now and then one of them runs twice.
        return self.testbed.siblings[(self.turn + self.turn // 5) % len(self.testbed.siblings)]


def master_version(days_ago: float, tags: Sequence[tuple[str, float]] = story.MASTER_TAGS) -> str:
    """Return master's version at that time, as `git describe` counts it. `tags` has names and ages, oldest first."""
    place = master_place(days_ago, tags)
    return f"{place}-g{simulated_hash(place)[:9]}"


def master_place(days_ago: float, tags: Sequence[tuple[str, float]] = story.MASTER_TAGS) -> str:
    """Return master's last tag and its count of commits since, such as `27.02-rc0~130`."""
    tag, tagged = next(entry for entry in reversed(tags) if entry[1] >= days_ago)
    return f"{tag}~{int((tagged - days_ago) * story.COMMITS_PER_DAY)}"


def simulated_hash(name: str) -> str:
    """Return a commit's hash that depends on the name alone."""
    return hashlib.sha256(name.encode()).hexdigest()[:40]


def demo_runs() -> list[ScheduledRun]:
    return [*_nightly_runs(), *_weekly_runs(), *_release_runs(), *_per_patch_runs()]


def _run_of_master(
    job: str, testbed: lab.Testbed, suites: tuple[lab.Suite, ...], days_ago: float, turn: int
) -> ScheduledRun:
    version = {"vpp": master_version(days_ago), "dpdk": DPDK_VERSION, "trex": TREX_VERSION}[suites[0].dut]
    return ScheduledRun(f"{job}-{testbed.name}", testbed, suites, days_ago, days_ago, version, turn)


def _nightly_runs() -> Iterator[ScheduledRun]:
    for night in range(story.NIGHTS):
        start = night + NIGHTLY_START
        for testbed in lab.TESTBEDS:
            yield _run_of_master("csit-vpp-perf-mrr-daily-master", testbed, lab.DAILY, start, night)
        for testbed in (lab.ICX3, lab.SPR2):
            run = _run_of_master(
                "csit-vpp-perf-hoststack-daily-master", testbed, lab.HOSTSTACK, start + HOSTSTACK_LEAD, night
            )
            if run.job != story.SILENT_JOB or night >= story.SILENT_JOB_LAST_NIGHT:
                yield run


def _weekly_runs() -> Iterator[ScheduledRun]:
    for job, suites, testbeds, start in WEEKLY_JOBS:
        for week, night in enumerate(WEEKLY_NIGHTS):
            for testbed in testbeds:
                yield _run_of_master(job, testbed, suites, night + start, week)


def _release_runs() -> Iterator[ScheduledRun]:
    """Yield each version's iterative builds, half a day apart, and a final release's coverage builds."""
    for release in story.RELEASES:
        for testbed in lab.TESTBEDS:
            job = f"csit-vpp-perf-report-iterative-{release.name}-{testbed.name}"
            first = ScheduledRun(job, testbed, lab.ITERATIVE, release.tested, release.branched, release.version)
            for repeat in range(release.repeats):
                yield replace(first, days_ago=release.tested - repeat / 2, turn=repeat)
            if release.final:
                job = job.replace("iterative", "coverage")
                yield replace(first, job=job, suites=lab.COVERAGE, days_ago=release.tested - 3.2)
        if release.final:
            job = f"csit-vpp-device-report-coverage-{release.name}-ubuntu2404-{lab.SPR1.name}"
            yield ScheduledRun(job, lab.SPR1, lab.DEVICE, release.tested - 1.1, release.branched, release.version)


def _per_patch_runs() -> Iterator[ScheduledRun]:
    """Yield both sides of the build that tests the regression's commit against its parent."""
    commit = story.REGRESSION.since
    for side, age in (("csit_parent/0", commit + 1 / story.COMMITS_PER_DAY), ("csit_current/0", commit)):
        version = master_version(age)
        yield ScheduledRun(
            story.PER_PATCH_JOB, lab.ICX3, lab.PER_PATCH, story.PER_PATCH_DAYS_AGO, age, version, side=side
        )
