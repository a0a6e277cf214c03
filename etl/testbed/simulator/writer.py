"""Simulate each run, and write its files as CSIT's runners upload them."""

import gzip
import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import groupby
from pathlib import Path
from random import Random

from benchlake.etl.formats.csit_model import Json, header, suite_document
from benchlake.etl.ingest.discovery.unfinished import FIRST_KEY
from benchlake.etl.testbed.simulator import lab
from benchlake.etl.testbed.simulator.forwarding import simulate_forwarding
from benchlake.etl.testbed.simulator.machines import environment_document
from benchlake.etl.testbed.simulator.results import simulate_result
from benchlake.etl.testbed.simulator.schedule import TREX_VERSION, ScheduledRun, demo_runs
from benchlake.etl.testbed.simulator.telemetry import capture_telemetry
from benchlake.etl.workers.executors import Executor

DOCUMENTATION = "Simulated by benchlake. No real system was measured."
GENERATOR_VERSIONS = {"trex": TREX_VERSION, "iperf": "3.16", "ab": "2.3", "vpp": "", "scapy": "2.5.0"}
MOST_START_JITTER_SECONDS = 240
FAILED_TEST_SECONDS = 45
RANDOM_FAILURES = (
    "RuntimeError: Interface port1 on {host} has no link after 30 retries.",
    "Setup failed:\nSSHTimeout: No answer from {host} within 120 seconds.",
    "Trial loss ratio is 1.0: the traffic generator received nothing.",
)
RUN_SETUP = timedelta(minutes=9)
SUITE_SETUP = timedelta(seconds=25)
SIDE_DELAYS = {"csit_parent/0": timedelta(minutes=30)}  # the sides of a per-patch build share one testbed


def write_lab(folder: Path, *, end: datetime, seed: int = 0, executor: Executor | None = None) -> None:
    """Write the demo's raw results, whose last night ends shortly before `end`.

    The same arguments give the same bytes.
    """
    write_runs(folder, demo_runs(), end=end, seed=seed, executor=executor)


def write_runs(
    folder: Path, runs: Iterable[ScheduledRun], *, end: datetime, seed: int, executor: Executor | None
) -> int:
    """Write the files of those runs, and return the number of results."""
    write = partial(_write_run, folder, end.astimezone(UTC), seed)
    return sum((executor or Executor()).map(write, runs))


def _write_run(folder: Path, end: datetime, seed: int, run: ScheduledRun) -> int:
    root = folder / run.job / str(run.build) / run.side
    # Each run has a seed of its own, so the order in which runs are written does not matter.
    random = Random(f"{seed}/{run.job}/{run.build}/{run.side}")
    before_end = timedelta(days=run.days_ago, seconds=random.uniform(0, MOST_START_JITTER_SECONDS))
    start = end - before_end + SIDE_DELAYS.get(run.side, timedelta())
    results = 0
    for name, document in _run_documents(run, start, random):
        path = root / f"{name.replace('.', '/')}.info.json.gz"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(json.dumps(document).encode(), 1, mtime=0))
        results += "test_id" in document
    if run.detail.has_environment and not run.side:
        (root / FIRST_KEY).write_text(json.dumps(environment_document(run, start + timedelta(minutes=1), random)))
    return results


def _run_documents(run: ScheduledRun, start: datetime, random: Random) -> Iterator[tuple[str, Json]]:
    """Yield the document of every test and suite of a run, each with its dotted name."""
    present = [
        case
        for case in lab.cases(run.testbed, run.suites)
        if not any(absence.covers(run.days_ago, run.testbed.name, case.test_id) for absence in run.story.absences)
    ]
    now = start + RUN_SETUP
    for suite, cases in groupby(sorted(present, key=lambda case: case.test_id), key=_suite_id):
        suite_start = now
        now = now + SUITE_SETUP
        for case in cases:
            document = _test_document(run, case, now, random)
            now += timedelta(seconds=document["duration"])
            yield case.test_id, document
        yield f"{suite}.suite", suite_document(suite, DOCUMENTATION, suite_start, now, list(run.machines.hosts))
    yield "tests.suite", suite_document("tests", DOCUMENTATION, start, now, "None")


def _suite_id(case: lab.Case) -> str:
    return case.test_id.rpartition(".")[0]


def _failure_message(run: ScheduledRun, case: lab.Case, random: Random) -> str:
    """Return why the test fails in that run, or "" if it passes."""
    for failure in run.story.failures:
        tonight = not failure.nights or int(run.days_ago) in failure.nights
        if tonight and failure.covers(run.days_ago, run.testbed.name, case.test_id):
            return failure.message.format(host=run.machines.hosts[0])
    if run.story.failure_rate and random.random() < run.story.failure_rate:
        return random.choice(RANDOM_FAILURES).format(host=run.machines.hosts[0])
    return ""


def _hosts_of(run: ScheduledRun, suite: lab.Suite) -> tuple[str, ...]:
    """Return the hosts that take part. TRex's own tests need no DUT, and a stream between DUTs needs no generator."""
    hosts = run.machines.hosts
    if suite.dut == "trex":
        return hosts[-1:]
    return hosts[:-1] if suite.suffix == "bps" else hosts


def _test_document(run: ScheduledRun, case: lab.Case, start: datetime, random: Random) -> Json:
    suite = case.suite
    forwarding = simulate_forwarding(run, case, random)
    outcome = simulate_result(case, forwarding, random, dense_histograms=run.detail.dense_histograms)
    if message := _failure_message(run, case, random):
        outcome = replace(outcome, result={"type": "unknown"}, seconds=FAILED_TEST_SECONDS, loads={})
    end = start + timedelta(seconds=outcome.seconds * random.uniform(0.95, 1.05))
    has_telemetry = run.detail.has_telemetry and outcome.loads and suite.dut == "vpp"
    nic_name = run.testbed.nic.model.partition("-")[2].lower()
    short_name = f"{case.short_name}-{suite.suffix}" if case.test_type == "hoststack" else case.short_name
    return header(start, end) | {
        "test_id": case.test_id,
        "test_name_long": f"{nic_name}-{case.size_and_cores}-{short_name}",
        "test_name_short": short_name,
        "test_type": case.test_type,
        "test_documentation": DOCUMENTATION,
        "tags": case.tags,
        "dut_type": suite.dut,
        "dut_version": run.version,
        "tg_type": outcome.generator,
        "tg_version": GENERATOR_VERSIONS[outcome.generator],
        "hosts": list(_hosts_of(run, suite)),
        "passed": not message,
        "message": message,
        "result": outcome.result,
        "telemetry": [capture_telemetry(run, forwarding, outcome.loads, end, random)] if has_telemetry else [],
    }
