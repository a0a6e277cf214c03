"""The kinds of event in a simulated lab, and the demo's own events.

Times are days before the lab's end; night 0 is the last night.
"""

import math
from dataclasses import dataclass

TAG = "SIMULATED"  # on every result, so that none is taken for a measurement
NIGHTS = 60
COMMITS_PER_DAY = 8


@dataclass(frozen=True, kw_only=True)
class StoryEvent:
    """Something that holds from `since` days ago to `until` days ago, on a testbed or all, for some tests or all."""

    since: float = math.inf
    until: float = -math.inf
    testbed: str = ""
    tests: str = ""  # a part of the test id

    @property
    def first_night(self) -> int:
        """The oldest night on which it holds."""
        return int(self.since)

    def covers(self, days_ago: float, testbed: str, test_id: str = "") -> bool:
        """True if it holds at that time, on that testbed and for that test."""
        return self.until < days_ago <= self.since and self.testbed in ("", testbed) and self.tests in test_id


@dataclass(frozen=True, kw_only=True)
class CodeChange(StoryEvent):
    """A commit that multiplies one graph node's counters per packet. It follows the version, not the calendar."""

    node: str
    clocks: float
    instructions: float
    misses: float = 1.0
    subject: str = ""
    file: str = ""  # which registers the node


@dataclass(frozen=True, kw_only=True)
class Fault(StoryEvent):
    """Trouble with a machine. It slows every node alike, so no node is to blame."""

    speed: float
    environment: tuple[tuple[str, str], ...] = ()  # what the agent records differently meanwhile


@dataclass(frozen=True, kw_only=True)
class Failure(StoryEvent):
    """Tests that fail with a message, in which `{host}` stands for the first host."""

    message: str
    nights: tuple[int, ...] = ()  # every night when empty


@dataclass(frozen=True)
class Release:
    """One version under release testing: `repeats` iterative builds of the same code."""

    name: str
    version: str
    branched: float  # the age of its code
    tested: float  # the start of its first build
    repeats: int

    @property
    def final(self) -> bool:
        """True unless it is a release candidate."""
        return self.version.endswith("-release")


@dataclass(frozen=True)
class Story:
    """Every event of one lab."""

    code_changes: tuple[CodeChange, ...] = ()
    faults: tuple[Fault, ...] = ()
    failures: tuple[Failure, ...] = ()
    absences: tuple[StoryEvent, ...] = ()
    """While one of these holds, its tests leave no file."""
    failure_rate: float = 0.0
    """The share of results that fail at random."""


REGRESSION = CodeChange(
    since=8.75,
    node="ip6-lookup",
    clocks=1.55,
    instructions=1.3,
    misses=3.5,
    subject="ip6: look up the longest prefix first",
    file="src/vnet/ip/ip6_forward.c",
)
PROGRESSION = CodeChange(
    since=32.5,
    node="esp4-encrypt-tun",
    clocks=0.72,
    instructions=0.7,
    subject="ipsec: encrypt four packets at a time",
    file="src/vnet/ipsec/esp_encrypt.c",
)
LAST_NIGHT_DROP = CodeChange(
    since=0.5,
    node="l2-learn",
    clocks=1.9,
    instructions=1.8,
    subject="l2: refresh the age of an entry for each packet",
    file="src/vnet/l2/l2_learn.c",
)
# These two fall outside the nightly runs, so only a comparison of releases shows them.
RELEASE_REGRESSION = CodeChange(since=90, node="memif-input", clocks=1.35, instructions=1.3, misses=1.4)
CANDIDATE_REGRESSION = CodeChange(since=25.75, until=25.25, node="ip4-rewrite", clocks=1.4, instructions=1.4)
CODE_CHANGES = (REGRESSION, PROGRESSION, LAST_NIGHT_DROP, RELEASE_REGRESSION, CANDIDATE_REGRESSION)

TRANSIENT_FAULT = Fault(since=21.3, until=16.3, testbed="3n-icx", speed=0.92, environment=(("governor", "powersave"),))
SPIKE = Fault(since=41.3, until=40.9, testbed="2n-spr", tests=".ip4.", speed=0.8)
FAULTS = (TRANSIENT_FAULT, SPIKE)

SIBLINGS_TESTBED = "2n-icx"
SLOWER_SIBLING_SPEED = 0.975

FLAKY_TEST = Failure(
    testbed="2n-icx",
    tests="64b-1c-eth-l2xcbase-eth-2memif-1dcr-mrr",
    nights=(0, 3, 4, 9, 13, 19, 26, 27, 35, 44, 52),
    message="RuntimeError: Memif interface memif1/1 on {host} is not up after 15 retries.",
)
BROKEN_TEST = Failure(
    since=12.5,
    testbed="3n-icx",
    tests="ipsec10000tnlsw",
    message="Setup failed:\nFailed to add IPsec tunnel interfaces on host {host}: retval -9",
)
BROKEN_DEVICE_TEST = Failure(since=60, tests="nat44ed-scapy", message="RuntimeError: TCP packet Rx timeout")
FAILURES = (FLAKY_TEST, BROKEN_TEST, BROKEN_DEVICE_TEST)

STOPPED_SUITE = StoryEvent(since=4.5, testbed="2n-spr", tests="nat44ed")
NEW_TESTS = StoryEvent(until=80, tests="geneve")
VANISHED_TESTS = StoryEvent(since=80, tests="lispip4")
ABSENCES = (STOPPED_SUITE, NEW_TESTS, VANISHED_TESTS)

DEMO = Story(CODE_CHANGES, FAULTS, FAILURES, ABSENCES)

# This job stops running after that night.
SILENT_JOB = "csit-vpp-perf-hoststack-daily-master-2n-spr"
SILENT_JOB_LAST_NIGHT = 6

OLD_RELEASE = Release("2606", "26.06-release", branched=125, tested=118, repeats=5)
RELEASE_CANDIDATE = Release("2610", "26.10-rc1", branched=25.5, tested=24.7, repeats=2)
NEW_RELEASE = Release("2610", "26.10-release", branched=25.125, tested=14.7, repeats=5)
RELEASES = (OLD_RELEASE, RELEASE_CANDIDATE, NEW_RELEASE)
# The tags that master's versions count from, oldest first, with their age.
MASTER_TAGS = (("26.10-rc0", 125.0), ("27.02-rc0", 25.0))

# Someone tests the commit of REGRESSION against its parent.
PER_PATCH_JOB = "vpp-csit-verify-perf-master-ubuntu2404-x86_64-3n-icx"
PER_PATCH_DAYS_AGO = 2.7
