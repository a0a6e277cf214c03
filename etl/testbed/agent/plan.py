"""A TOML test plan, checked and expanded into one test for each point of its matrices."""

import itertools
import math
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
from msgspec import Meta, Struct

from benchlake.etl.formats.building import MAX_TEST_ID_LENGTH, with_parameters
from benchlake.etl.storage.toml_files import read_toml
from benchlake.etl.testbed.agent.parameters import MatrixValue, as_text, fill, fill_command
from benchlake.etl.testbed.agent.profilers.known_profilers import check_profiler
from benchlake.etl.testbed.agent.profilers.own_command import COMMAND_PLACEHOLDER, FILE_PLACEHOLDER
from benchlake.models import tag_expressions
from benchlake.models.errors import UsageError
from benchlake.models.redaction.names import masked_name
from benchlake.models.redaction.redactor import redactor_for

MAX_TESTS = 10_000
"""A matrix multiplies, so a few lines could otherwise ask for more tests than fit in memory."""

Positive = Annotated[float, Meta(gt=0, le=1e15)]
Ratio = Annotated[float, Meta(ge=0, lt=1)]
Text = Annotated[str, Meta(min_length=1)]
CommandValue = Text | Annotated[list[str], Meta(min_length=1)]
"""A line for `sh`, or a program and its arguments. Neither may be empty."""
_COMMAND_KEYS = ("command", "setup", "warmup", "reset", "teardown")
_PARAMETER_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")  # it becomes part of a shell variable's name


class _PlanTable(Struct, forbid_unknown_fields=True, kw_only=True):
    """A table of the plan. docs/agent.md explains every key; an unknown one is an error."""


class Iperf3(_PlanTable, tag="iperf3"):
    """The generator that sends UDP with iperf3. Without a host, it starts a server on loopback."""

    host: Text | None = None
    port: Annotated[int, Meta(ge=1, le=65535)] = 5201


class JsonCommand(_PlanTable, tag="command"):
    """The generator that runs a command of the user's for each trial."""

    command: CommandValue
    name: Text = "command"
    version: str = ""


class Simulated(_PlanTable, tag="simulated"):
    """The generator that stands for a simulated device, and sends nothing."""

    capacity: Positive
    noise: Ratio = 0.0
    seed: Annotated[int, Meta(ge=0)] | None = None


class Probe(_PlanTable):
    """A command that prints telemetry. `hook` names the system that it describes."""

    command: CommandValue
    hook: Annotated[str, Meta(pattern=r"^[\w.-]+$")] = "DUT1"


class _CommonSpec(_PlanTable, tag_field="method", kw_only=True):
    """The keys that a test of any method has."""

    name: Text
    description: str = ""
    tags: list[str] = []
    setup: CommandValue | None = None
    warmup: CommandValue | None = None
    reset: CommandValue | None = None
    teardown: CommandValue | None = None
    timeout: Positive = math.inf
    command_timeout: Positive = 600
    telemetry: list[Probe] = []
    profile: bool | Text = False


class Timed(_CommonSpec, tag="time", kw_only=True):
    """A test of a command's wall time."""

    command: CommandValue
    runs: Annotated[int, Meta(ge=1, le=100_000)] = 10
    warmup_runs: Annotated[int, Meta(ge=0, le=100_000)] = 1

    def __post_init__(self) -> None:
        if isinstance(self.profile, str):
            try:
                check_profiler(self.profile)
            except UsageError as error:
                raise ValueError(str(error)) from error


class Traffic(_CommonSpec, kw_only=True):
    """The keys of every test that offers traffic. Loads are packets per second, and durations are seconds."""

    generator: Iperf3 | JsonCommand | Simulated
    max_load: Positive
    min_load: Positive = 9001
    frame_size: Annotated[float, Meta(ge=64, le=65_000)] | None = None
    trial_duration: Positive = 1
    warmup_duration: Annotated[float, Meta(ge=0, le=1e6)] = 1
    telemetry_duration: Positive = 3

    def __post_init__(self) -> None:
        if not isinstance(self, Mrr) and self.min_load >= self.max_load:
            raise ValueError(f"min_load ({self.min_load:g}) must be below max_load")
        if self.profile and not _runs_beside_traffic(self.profile):
            raise ValueError(
                "a traffic test has no command to profile; "
                f"set `profile` to a command that profiles the device and writes {FILE_PLACEHOLDER}"
            )


class Mrr(Traffic, tag="mrr", kw_only=True):
    """A test of the maximum receive rate: what arrives when `max_load` is offered."""

    trials: Annotated[int, Meta(ge=1, le=100_000)] = 10


class RateSearch(Traffic, kw_only=True):
    """The keys of the tests that find a rate with MLRsearch."""

    width: Annotated[float, Meta(ge=1e-6, lt=1)] = 0.005
    duration_sum: Positive = 21
    exceed_ratio: Ratio = 0.5
    search_timeout: Positive = 1200


class NdrPdr(RateSearch, tag="ndrpdr", kw_only=True):
    """A test of the highest rates with no loss (NDR) and with `loss_ratio` (PDR)."""

    loss_ratio: Annotated[float, Meta(gt=0, lt=1)] = 0.005
    latency_duration: Positive = 5


class Reconf(RateSearch, tag="reconf", kw_only=True):
    """A test of the packets that are lost at NDR while `command` reconfigures the device."""

    command: CommandValue
    duration: Positive = 30


class Soak(Traffic, tag="soak", kw_only=True):
    """A long test of the load at which the device loses `loss_ratio` on average."""

    duration: Positive = 1800
    loss_ratio: Annotated[float, Meta(gt=0, lt=1)] = 1e-7


MethodSpec = Timed | Mrr | NdrPdr | Reconf | Soak
METHODS = {str(kind.__struct_config__.tag): kind for kind in (Timed, Mrr, NdrPdr, Reconf, Soak)}


class PlanSettings(_PlanTable):
    """The top of the file."""

    job: Text | None = None
    testbed: Text | None = None
    version: Text | None = None
    dut: str = ""
    hosts: list[str] = []
    setup: CommandValue | None = None
    teardown: CommandValue | None = None
    command_timeout: Positive = 600
    calibrate: bool = True
    calibration_tools: list[CommandValue] = []
    profile: bool | Text = False
    defaults: dict[str, Any] = {}
    test: list[dict[str, Any]] = []


class PlannedTest(NamedTuple):
    """One test to run: a [[test]] table at one point of its matrix, with its parameters filled in."""

    id: str
    spec: MethodSpec
    parameters: dict[str, str]
    """Those that the name does not spell out, and that therefore follow it in the id."""
    parameters_in_name: dict[str, str]
    variables: dict[str, str]
    """Every parameter as `PARAM_name`, for the environment of the test's commands."""
    tags: list[str]

    @property
    def method(self) -> str:
        return str(self.spec.__struct_config__.tag)


class LoadedPlan(NamedTuple):
    path: Path
    settings: PlanSettings
    tests: list[PlannedTest]


def load_plan(path: Path) -> LoadedPlan:
    """Read a plan and expand its tests. Any mistake in it raises UsageError here, before anything runs."""
    settings = read_toml(path, PlanSettings, cure="give a valid TOML plan")
    try:
        return LoadedPlan(path, settings, _expand_plan(settings))
    except RecursionError as error:
        raise UsageError(f"{path}: nested too deeply; simplify it") from error
    except ValueError as error:
        raise UsageError(f"{path}: {error}") from error


def select(tests: list[PlannedTest], expression: str) -> list[PlannedTest]:
    """The tests whose tags, name, id or `parameter=value` satisfy the expression."""
    words = [_selecting_words(test) for test in tests]
    known = set().union(*words)
    parsed = tag_expressions.parse(expression, known.__contains__)
    chosen = tag_expressions.evaluate(parsed, lambda term: np.array([term in each for each in words]))
    if not chosen.any():
        tags = ", ".join(sorted({tag for test in tests for tag in test.tags}))
        raise UsageError(f"no test matches {expression[:80]!r}; the plan's tags are {tags[:400]}")
    return list(itertools.compress(tests, chosen))


def _expand_plan(settings: PlanSettings) -> list[PlannedTest]:
    """The tests of every [[test]] table. Raises ValueError with the mistake, and the name of its test."""
    if not settings.test:
        raise ValueError("has no tests; add a [[test]] table with a name and a command")
    known = {"method", "matrix"}.union(*(kind.__struct_fields__ for kind in METHODS.values()))
    if unknown := settings.defaults.keys() - known:
        raise ValueError(f"[defaults] has the unknown key `{min(unknown)}`; correct or remove it")
    defaults = {"command_timeout": settings.command_timeout, "profile": settings.profile} | settings.defaults
    tests: list[PlannedTest] = []
    for number, table in enumerate(settings.test, start=1):
        try:
            tests += _expand_test(table, defaults, len(tests))
        except ValueError as error:
            cause = str(error).replace("`$.", "`")  # msgspec writes a key as `$.key`
            raise ValueError(f"test {table.get('name', number)!r}: {cause}") from error
    ((commonest, count),) = Counter(stored_id(test) for test in tests).most_common(1)
    if count > 1:
        raise ValueError(f"{count} tests have the id {commonest!r}; give them different names or parameters")
    return tests


def _expand_test(table: dict[str, Any], defaults: dict[str, Any], earlier: int) -> Iterator[PlannedTest]:
    """A test for each point of the table's matrix. `earlier` is the number of tests that the plan has so far."""
    method = table.get("method", defaults.get("method", "time"))
    if not isinstance(method, str) or method not in METHODS:
        raise ValueError(f"the method {method!r} is not known; use one of {', '.join(METHODS)}")
    applicable = {key: value for key, value in defaults.items() if key in METHODS[method].__struct_fields__}
    if issubclass(METHODS[method], Traffic) and not _runs_beside_traffic(applicable["profile"]):
        del applicable["profile"]
    merged = applicable | table | {"method": method}
    matrix = _read_matrix(merged.pop("matrix", defaults.get("matrix", {})))
    if earlier + math.prod(map(len, matrix.values())) > MAX_TESTS:
        raise ValueError(f"the plan has more than the limit of {MAX_TESTS:,} tests; split it")
    for values in itertools.product(*matrix.values()):
        yield _planned_test(merged, METHODS[method], dict(zip(matrix, map(as_text, values), strict=True)))


def _runs_beside_traffic(profile: object) -> bool:
    """True if this value of `profile` is a profiler's command that needs no command of the test."""
    return isinstance(profile, str) and FILE_PLACEHOLDER in profile and COMMAND_PLACEHOLDER not in profile


def _read_matrix(table: object) -> dict[str, list[MatrixValue]]:
    """The values of each parameter. A single value counts as a list of one."""
    try:
        given = msgspec.convert(table, dict[str, MatrixValue | Annotated[list[MatrixValue], Meta(min_length=1)]])
    except msgspec.ValidationError as error:
        raise ValueError("matrix must give each parameter its values, as in { size = [64, 1518] }") from error
    for name in given:
        if not _PARAMETER_NAME.fullmatch(name):
            raise ValueError(f"the parameter {name!r} needs a name of letters, digits and _")
    return {name: values if isinstance(values, list) else [values] for name, values in given.items()}


def _planned_test(table: dict[str, Any], kind: type[MethodSpec], parameters: dict[str, str]) -> PlannedTest:
    # Not strict, so that `frame_size = "{size}"` gives a number.
    spec = msgspec.convert(_filled(table, parameters), kind, strict=False)
    in_name = {name: value for name, value in parameters.items() if f"{{{name}}}" in table["name"]}
    trailing = {name: value for name, value in sorted(parameters.items()) if name not in in_name}
    test_id = with_parameters(spec.name, trailing)
    if len(test_id) > MAX_TEST_ID_LENGTH:
        raise ValueError(f"its id is longer than the limit of {MAX_TEST_ID_LENGTH} characters; shorten it")
    simulated = isinstance(spec, Traffic) and isinstance(spec.generator, Simulated)
    tags = [*spec.tags, table["method"].upper(), *(["SIMULATED"] if simulated else [])]
    variables = {f"PARAM_{name}": value for name, value in parameters.items()}
    return PlannedTest(test_id, spec, trailing, in_name, variables, list(dict.fromkeys(tags)))


def _filled(value: Any, parameters: Mapping[str, str], key: str = "") -> Any:
    """A copy of a TOML value with the parameters filled into every text. `key` tells whether a text is a shell line."""
    if isinstance(value, dict):
        return {name: _filled(item, parameters, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_filled(item, parameters) for item in value]
    if isinstance(value, str) and key == "profile":
        placeholders = (FILE_PLACEHOLDER, COMMAND_PLACEHOLDER)  # these win over parameters of the same names
        others = {name: text for name, text in parameters.items() if f"{{{name}}}" not in placeholders}
        return fill_command(value, others)
    if isinstance(value, str):
        return fill_command(value, parameters) if key in _COMMAND_KEYS else fill(value, parameters)
    return value


def _selecting_words(test: PlannedTest) -> set[str]:
    """The terms of a tag expression that match this test."""
    pairs = [f"{name}={value}" for name, value in test.parameters.items()]
    return {word.casefold() for word in (*test.tags, test.id, test.spec.name, *pairs)}


def stored_id(test: PlannedTest) -> str:
    """The test's id as a lake will have it, without secrets."""
    return masked_name(test.id, redactor_for(os.environ))
