"""Play each run and write its files as CSIT's runners upload them."""

import gzip
import json
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import groupby
from pathlib import Path
from random import Random

from benchlake.etl.formats.csit_model import Json, header, suite_document
from benchlake.etl.ingest.unfinished import FIRST_KEY
from benchlake.etl.testbed.simulator import lab, story, telemetry
from benchlake.etl.testbed.simulator.forwarding import forward
from benchlake.etl.testbed.simulator.machines import environment_document
from benchlake.etl.testbed.simulator.results import RESULTS
from benchlake.etl.testbed.simulator.schedule import TREX_VERSION, Run, runs
from benchlake.etl.workers.executors import Executor

DOCUMENTATION = "Simulated by benchlake. No real system was measured."
GENERATOR_VERSIONS = {"trex": TREX_VERSION, "iperf": "3.16", "ab": "2.3", "vpp": "", "scapy": "2.5.0"}
RUN_SETUP = timedelta(minutes=9)
SUITE_SETUP = timedelta(seconds=25)
SIDE_DELAYS = {"csit_parent/0": timedelta(minutes=30)}  # the sides of a per-patch build share one testbed


def write_lab(folder: Path, *, end: datetime, seed: int = 0, executor: Executor | None = None) -> None:
    """Write the lab's raw results, whose last night ends shortly before `end`. The same arguments, the same bytes."""
    write = partial(_write_run, folder, end.astimezone(UTC), seed)
    list((executor or Executor()).map(write, runs()))


def _write_run(folder: Path, end: datetime, seed: int, run: Run) -> None:
    root = folder / run.job / str(run.build) / run.side
    random = Random(f"{seed}/{run.job}/{run.build}/{run.side}")
    start = end - timedelta(days=run.days_ago, seconds=random.uniform(0, 240)) + SIDE_DELAYS.get(run.side, timedelta())
    for name, document in _play(run, start, random):
        path = root / f"{name.replace('.', '/')}.info.json.gz"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(json.dumps(document).encode(), 1, mtime=0))
    if not run.side:
        (root / FIRST_KEY).write_text(json.dumps(environment_document(run, start + timedelta(minutes=1), random)))


def _play(run: Run, start: datetime, random: Random) -> Iterator[tuple[str, Json]]:
    """Every document of a run, by its dotted name."""
    present = [
        case
        for case in lab.cases(run.testbed, run.suites)
        if not any(absence.covers(run.days_ago, run.testbed.name, case.test_id) for absence in story.ABSENCES)
    ]
    now = start + RUN_SETUP
    for suite, cases in groupby(sorted(present, key=lambda case: case.test_id), key=_suite_id):
        suite_start = now
        now = now + SUITE_SETUP
        for case in cases:
            document = _test(run, case, now, random)
            now += timedelta(seconds=document["duration"])
            yield case.test_id, document
        yield f"{suite}.suite", suite_document(suite, DOCUMENTATION, suite_start, now, list(run.machines.hosts))
    yield "tests.suite", suite_document("tests", DOCUMENTATION, start, now, "None")


def _suite_id(case: lab.Case) -> str:
    return case.test_id.rpartition(".")[0]


def _failure_message(run: Run, case: lab.Case) -> str:
    for failure in story.FAILURES:
        tonight = not failure.nights or int(run.days_ago) in failure.nights
        if tonight and failure.covers(run.days_ago, run.testbed.name, case.test_id):
            return failure.message.format(host=run.machines.hosts[0])
    return ""


def _test(run: Run, case: lab.Case, start: datetime, random: Random) -> Json:
    suite = case.suite
    hosts = run.machines.hosts
    forwarding = forward(run, case, random)
    outcome = RESULTS[suite.result or suite.suffix](case, forwarding, random)
    if message := _failure_message(run, case):
        outcome = replace(outcome, result={"type": "unknown"}, seconds=45, loads={})
    end = start + timedelta(seconds=outcome.seconds * random.uniform(0.95, 1.05))
    captured = outcome.loads and suite.dut == "vpp"
    if suite.dut == "trex":
        hosts = hosts[-1:]
    elif suite.suffix == "bps":
        hosts = hosts[:-1]
    short_name = f"{case.short_name}-{suite.suffix}" if case.test_type == "hoststack" else case.short_name
    return header(start, end) | {
        "test_id": case.test_id,
        "test_name_long": f"{run.testbed.nic.model.partition('-')[2].lower()}-{case.size_and_cores}-{short_name}",
        "test_name_short": short_name,
        "test_type": case.test_type,
        "test_documentation": DOCUMENTATION,
        "tags": case.tags,
        "dut_type": suite.dut,
        "dut_version": run.version,
        "tg_type": outcome.generator,
        "tg_version": GENERATOR_VERSIONS[outcome.generator],
        "hosts": list(hosts),
        "passed": not message,
        "message": message,
        "result": outcome.result,
        "telemetry": [telemetry.capture(forwarding, outcome.loads, run.machines, end, random)] if captured else [],
    }
