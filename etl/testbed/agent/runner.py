"""Carry out a plan: every test gives a result file, whatever becomes of it."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib.util import find_spec
from pathlib import Path

from benchlake.etl.ingest.ci import read_ci
from benchlake.etl.testbed.agent.bench import Bench, run_step
from benchlake.etl.testbed.agent.calibration import calibrate
from benchlake.etl.testbed.agent.calibration_tools import read_tool_output
from benchlake.etl.testbed.agent.environment import git_facts
from benchlake.etl.testbed.agent.environment_file import write_environment
from benchlake.etl.testbed.agent.methods import Measured, measure_traffic
from benchlake.etl.testbed.agent.plan import Plan, Search, Settings, Test, Timed
from benchlake.etl.testbed.agent.processes import Command, Scope, TestError, without_secrets
from benchlake.etl.testbed.agent.results import Outcome, Run, write_result, write_span
from benchlake.etl.testbed.agent.timed import measure_time
from benchlake.models.errors import BenchlakeError, StorageError, UsageError

log = logging.getLogger(__name__)


def new_run(plan: Plan, output: Path, **given: str | None) -> Run:
    """Each fact comes from the first to know it: the options, the plan, a CI service, the checkout."""
    settings = plan.settings
    ci = read_ci(os.environ)
    sources = [
        {"job": plan.path.stem, "build": f"{datetime.now(UTC):%Y%m%d%H%M%S}"},
        git_facts(plan.path.parent),
        {name: getattr(ci, name) for name in ("job", "build", "commit", "branch", "repository")},
        {"job": settings.job, "testbed": settings.testbed, "version": settings.version},
        given,
    ]
    facts = {name: value for source in sources for name, value in source.items() if value}
    for name in ("job", "build"):
        facts[name] = facts[name].replace("/", "-")
        if facts[name].startswith(".") or not facts[name].isprintable() or len(facts[name].encode()) > 200:
            raise UsageError(f"{facts[name][:80]!r} cannot name a folder; give another --{name}")
    folder = output / facts["job"] / facts["build"]
    _check_machine(plan)  # so that a plan which cannot run here leaves no folder
    try:
        folder.mkdir(parents=True)  # claims the name, so that two runs that start together cannot share it
    except FileExistsError:
        raise UsageError(f"{folder} holds an earlier run; give another --build, or remove it") from None
    except OSError as error:
        raise StorageError(f"cannot write {folder}: {error.strerror}; give another --output") from error
    return Run(folder, **facts)


def run_plan(plan: Plan, run: Run) -> list[Outcome]:
    """Results are written as they come, so an interrupted run keeps those it has."""
    _check_machine(plan)
    settings = plan.settings
    start = datetime.now(UTC)
    outcomes = []
    with Scope(plan.path.parent) as scope:
        _record_environment(settings, run, scope)
        try:
            obstacle = _set_up(settings, scope)
            for number, test in enumerate(plan.tests, start=1):
                outcome = _run_test(test, scope, obstacle)
                write_result(run, settings, outcome)
                outcomes.append(outcome)
                log.info("%d/%d %s: %s", number, len(plan.tests), test.id, _summary(outcome))
        finally:
            _tear_down(scope, settings.teardown, settings.command_timeout)
            write_span(run, start, datetime.now(UTC))
    return outcomes


def _check_machine(plan: Plan) -> None:
    if sys.platform != "linux":
        raise UsageError("plans run on Linux only; elsewhere, ingest the output of a tool such as hyperfine")
    if any(isinstance(test.spec, Search) for test in plan.tests) and not find_spec("MLRsearch"):
        raise UsageError(f"{plan.path}: ndrpdr and reconf need MLRsearch; install benchlake[mlrsearch]")


def _record_environment(settings: Settings, run: Run, scope: Scope) -> None:
    """Before the set-up, while the machine is at rest."""
    measurements = calibrate() if settings.calibrate else []
    for command in settings.calibration_tools:
        try:
            with scope.inner() as own:
                measurements += read_tool_output(own.run(command, settings.command_timeout, capture=True))
        except BenchlakeError as error:
            log.warning("calibration tool %s: %s", command, error)
    write_environment(run.folder, run.facts() | {"hosts": settings.hosts}, measurements)


def _set_up(settings: Settings, scope: Scope) -> str:
    """Why no test can run, if none can."""
    try:
        run_step(scope, "the plan's setup", settings.setup, settings.command_timeout)
    except TestError as error:
        return str(error)
    return ""


def _run_test(test: Test, outer: Scope, obstacle: str) -> Outcome:
    start = datetime.now(UTC)
    measured = None
    message = obstacle
    if not obstacle:
        try:
            measured = _measure(test, outer)
        except BenchlakeError as error:
            message = str(error)
        except Exception as error:  # one test's surprise must not cost the night's other results
            message = without_secrets(f"{type(error).__name__}: {error}")
    return Outcome(test, start, datetime.now(UTC), measured, message)


def _measure(test: Test, outer: Scope) -> Measured:
    spec = test.spec
    with _prepared(test, outer) as bench:
        return measure_time(spec, bench) if isinstance(spec, Timed) else measure_traffic(spec, bench)


@contextmanager
def _prepared(test: Test, outer: Scope) -> Iterator[Bench]:
    """What the set-up starts lives until after the tear-down. A hung command is gone before the tear-down begins."""
    spec = test.spec
    with outer.inner(test.variables) as lasting:
        try:
            with lasting.inner() as scope:
                bench = Bench(spec, scope)
                run_step(lasting, "setup", spec.setup, bench.patience())
                bench.step("warmup", spec.warmup)
                yield bench
        finally:
            _tear_down(lasting, spec.teardown, spec.command_timeout)


def _tear_down(scope: Scope, command: Command | None, timeout: float) -> None:
    """What was measured stays true if this fails."""
    try:
        run_step(scope, "teardown", command, timeout)
    except TestError as error:
        log.warning("%s", error)


def _summary(outcome: Outcome) -> str:
    if not outcome.measured:
        return f"FAILED: {outcome.message}"
    result = outcome.measured.result
    match result.get("type"):
        case "mrr":
            return f"MRR {result['receive_rate']['rate']['avg']:,.0f} pps"
        case "ndrpdr":
            return ", ".join(
                f"{name.upper()} {result[name]['lower']['rate']['value']:,.0f} pps" for name in ("ndr", "pdr")
            )
        case "soak":
            return " to ".join(f"{bound['rate']['value']:,.0f}" for bound in result["critical_rate"].values()) + " pps"
        case "reconf":
            return f"{result['loss']['packet']['value']:,} packets lost, {result['loss']['time']['value']:.4g} s"
    return f"{sum(result['samples']) / len(result['samples']):.4g} s"
