"""Carry out a plan: every test gives a result file, whatever becomes of it."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib.util import find_spec
from pathlib import Path

from benchlake.etl.ingest.context.ci import read_ci
from benchlake.etl.testbed.agent.calibration import calibrate
from benchlake.etl.testbed.agent.calibration_tools import read_tool_output
from benchlake.etl.testbed.agent.command_runner import CommandRunner, run_step
from benchlake.etl.testbed.agent.environment import git_facts
from benchlake.etl.testbed.agent.environment_file import write_environment
from benchlake.etl.testbed.agent.methods import MethodResult, measure_traffic
from benchlake.etl.testbed.agent.plan import LoadedPlan, PlannedTest, PlanSettings, RateSearch, Timed
from benchlake.etl.testbed.agent.processes import Command, ProcessScope, TestError, without_secrets
from benchlake.etl.testbed.agent.results import RunFolder, TestOutcome, write_result, write_span
from benchlake.etl.testbed.agent.timed import measure_time
from benchlake.models.errors import BenchlakeError, StorageError, UsageError

log = logging.getLogger(__name__)

_MAX_NAME_BYTES = 200  # a job or a build names a folder, and file systems allow 255


def new_run(plan: LoadedPlan, output: Path, **given: str | None) -> RunFolder:
    """Name the run and create its folder under `output`. `given` has the command's options, such as `job`.

    Each fact comes from the first to know it: the options, the plan, a CI service, the checkout.
    """
    settings = plan.settings
    ci = read_ci(os.environ)
    sources = [  # a later one overrides an earlier one
        {"job": plan.path.stem, "build": f"{datetime.now(UTC):%Y%m%d%H%M%S}"},
        git_facts(plan.path.parent),
        {name: getattr(ci, name) for name in ("job", "build", "commit", "branch", "repository")},
        {"job": settings.job, "testbed": settings.testbed, "version": settings.version},
        given,
    ]
    facts = {name: value for source in sources for name, value in source.items() if value}
    for name in ("job", "build"):
        facts[name] = _folder_name(facts[name], option=name)
    folder = output / facts["job"] / facts["build"]
    _check_machine(plan)  # so that a plan which cannot run here leaves no folder
    try:
        folder.mkdir(parents=True)  # claims the name, so that two runs that start together cannot share it
    except FileExistsError:
        raise UsageError(f"{folder} holds an earlier run; give another --build, or remove it") from None
    except OSError as error:
        raise StorageError(f"cannot write {folder}: {error.strerror}; give another --output") from error
    return RunFolder(folder, **facts)


def run_plan(plan: LoadedPlan, run: RunFolder) -> list[TestOutcome]:
    """Run every test, and write each result as it comes, so that an interrupted run keeps those it has."""
    _check_machine(plan)
    settings = plan.settings
    start = datetime.now(UTC)
    outcomes = []
    with ProcessScope(plan.path.parent) as scope:
        _record_environment(settings, run, scope)
        try:
            setup_error = _set_up(settings, scope)
            for number, test in enumerate(plan.tests, start=1):
                outcome = _run_test(test, scope, setup_error)
                write_result(run, settings, outcome)
                outcomes.append(outcome)
                log.info("%d/%d %s: %s", number, len(plan.tests), test.id, _summary(outcome))
        finally:
            _tear_down(scope, settings.teardown, settings.command_timeout)
            write_span(run, start, datetime.now(UTC))
    return outcomes


def _folder_name(text: str, option: str) -> str:
    """A job or a build as the name of one folder. Raises UsageError if it cannot be one."""
    name = text.replace("/", "-")
    if name.startswith(".") or not name.isprintable() or len(name.encode()) > _MAX_NAME_BYTES:
        raise UsageError(f"{name[:80]!r} cannot name a folder; give another --{option}")
    return name


def _check_machine(plan: LoadedPlan) -> None:
    """Raise UsageError if this machine lacks something that the plan needs."""
    if sys.platform != "linux":
        raise UsageError("plans run on Linux only; elsewhere, ingest the output of a tool such as hyperfine")
    if any(isinstance(test.spec, RateSearch) for test in plan.tests) and not find_spec("MLRsearch"):
        raise UsageError(f"{plan.path}: ndrpdr and reconf need MLRsearch; install benchlake[mlrsearch]")


def _record_environment(settings: PlanSettings, run: RunFolder, scope: ProcessScope) -> None:
    """Calibrate, and write the environment file. Call it before the set-up, while the machine is at rest."""
    measurements = calibrate() if settings.calibrate else []
    for command in settings.calibration_tools:
        try:
            with scope.inner() as own:
                measurements += read_tool_output(own.run(command, settings.command_timeout, capture=True))
        except BenchlakeError as error:
            log.warning("calibration tool %s: %s", command, error)
    write_environment(run.folder, run.facts() | {"hosts": settings.hosts}, measurements)


def _set_up(settings: PlanSettings, scope: ProcessScope) -> str:
    """Run the plan's `setup`. Returns its error, with which every test then fails, or an empty text."""
    try:
        run_step(scope, "the plan's setup", settings.setup, settings.command_timeout)
    except TestError as error:
        return str(error)
    return ""


def _run_test(test: PlannedTest, outer: ProcessScope, setup_error: str) -> TestOutcome:
    start = datetime.now(UTC)
    measured = None
    message = setup_error
    if not setup_error:
        try:
            measured = _measure(test, outer)
        except BenchlakeError as error:
            message = str(error)
        except Exception as error:  # one test's surprise must not cost the night's other results
            message = without_secrets(f"{type(error).__name__}: {error}")
    return TestOutcome(test, start, datetime.now(UTC), measured, message)


def _measure(test: PlannedTest, outer: ProcessScope) -> MethodResult:
    spec = test.spec
    with _prepared(test, outer) as commands:
        return measure_time(spec, commands) if isinstance(spec, Timed) else measure_traffic(spec, commands)


@contextmanager
def _prepared(test: PlannedTest, outer: ProcessScope) -> Iterator[CommandRunner]:
    """Set up and warm up a test, and tear it down afterwards, also after a failure.

    There are two scopes: what the set-up starts lives until after the tear-down, but a hung command of the test is
    gone before the tear-down begins.
    """
    spec = test.spec
    with outer.inner(test.variables) as setup_scope:
        try:
            with setup_scope.inner() as scope:
                commands = CommandRunner(spec, scope)
                run_step(setup_scope, "setup", spec.setup, commands.time_limit())
                commands.run_step("warmup", spec.warmup)
                yield commands
        finally:
            _tear_down(setup_scope, spec.teardown, spec.command_timeout)


def _tear_down(scope: ProcessScope, command: Command | None, timeout: float) -> None:
    """Run a `teardown` command. Its failure is only a warning, because what was measured stays true."""
    try:
        run_step(scope, "teardown", command, timeout)
    except TestError as error:
        log.warning("%s", error)


def _summary(outcome: TestOutcome) -> str:
    """The test's main figure, or its failure, for the log."""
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
