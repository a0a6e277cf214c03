"""A TOML test plan, checked and expanded into one test for each point of its matrices."""

import itertools
import math
import os
import re
import tomllib
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
from msgspec import Meta, Struct

from benchlake.etl.formats.building import MAX_TEST_ID_LENGTH, with_parameters
from benchlake.etl.testbed.agent.parameters import Parameter, as_text, fill, fill_command
from benchlake.models import tag_expressions
from benchlake.models.credentials import redactor_for
from benchlake.models.errors import UsageError
from benchlake.models.secret_names import masked_name

MAX_PLAN_BYTES = 2**20
MAX_TESTS = 10_000

Positive = Annotated[float, Meta(gt=0, le=1e15)]
Ratio = Annotated[float, Meta(ge=0, lt=1)]
Text = Annotated[str, Meta(min_length=1)]
Command = Text | Annotated[list[str], Meta(min_length=1)]
_COMMAND_KEYS = ("command", "setup", "warmup", "reset", "teardown")
_PARAMETER_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


class _Table(Struct, forbid_unknown_fields=True, kw_only=True):
    pass


class Iperf3(_Table, tag="iperf3"):
    host: Text | None = None
    port: Annotated[int, Meta(ge=1, le=65535)] = 5201


class JsonCommand(_Table, tag="command"):
    command: Command
    name: Text = "command"
    version: str = ""


class Simulated(_Table, tag="simulated"):
    capacity: Positive
    noise: Ratio = 0.0
    seed: Annotated[int, Meta(ge=0)] | None = None


class Probe(_Table):
    command: Command
    hook: Annotated[str, Meta(pattern=r"^[\w.-]+$")] = "DUT1"


class _Test(_Table, tag_field="method", kw_only=True):
    name: Text
    description: str = ""
    tags: list[str] = []
    setup: Command | None = None
    warmup: Command | None = None
    reset: Command | None = None
    teardown: Command | None = None
    timeout: Positive = math.inf
    command_timeout: Positive = 600
    telemetry: list[Probe] = []


class Timed(_Test, tag="time", kw_only=True):
    command: Command
    runs: Annotated[int, Meta(ge=1, le=100_000)] = 10
    warmup_runs: Annotated[int, Meta(ge=0, le=100_000)] = 1


class Traffic(_Test, kw_only=True):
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


class Mrr(Traffic, tag="mrr", kw_only=True):
    trials: Annotated[int, Meta(ge=1, le=100_000)] = 10


class Search(Traffic, kw_only=True):
    width: Annotated[float, Meta(ge=1e-6, lt=1)] = 0.005
    duration_sum: Positive = 21
    exceed_ratio: Ratio = 0.5
    search_timeout: Positive = 1200


class NdrPdr(Search, tag="ndrpdr", kw_only=True):
    loss_ratio: Annotated[float, Meta(gt=0, lt=1)] = 0.005
    latency_duration: Positive = 5


class Reconf(Search, tag="reconf", kw_only=True):
    command: Command
    duration: Positive = 30


class Soak(Traffic, tag="soak", kw_only=True):
    duration: Positive = 1800
    loss_ratio: Annotated[float, Meta(gt=0, lt=1)] = 1e-7


Spec = Timed | Mrr | NdrPdr | Reconf | Soak
METHODS = {str(kind.__struct_config__.tag): kind for kind in (Timed, Mrr, NdrPdr, Reconf, Soak)}


class Settings(_Table):
    """The top of the file."""

    job: Text | None = None
    testbed: Text | None = None
    version: Text | None = None
    dut: str = ""
    hosts: list[str] = []
    setup: Command | None = None
    teardown: Command | None = None
    command_timeout: Positive = 600
    calibrate: bool = True
    calibration_tools: list[Command] = []
    defaults: dict[str, Any] = {}
    test: list[dict[str, Any]] = []


class Test(NamedTuple):
    id: str
    spec: Spec
    parameters: dict[str, str]
    """Those that the name does not spell out, and that therefore follow it in the id."""
    variables: dict[str, str]
    tags: list[str]

    @property
    def method(self) -> str:
        return str(self.spec.__struct_config__.tag)


class Plan(NamedTuple):
    path: Path
    settings: Settings
    tests: list[Test]


def load_plan(path: Path) -> Plan:
    """Every mistake is found here, before anything runs."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_PLAN_BYTES + 1)
        if len(content) > MAX_PLAN_BYTES:
            raise ValueError(f"larger than the limit of {MAX_PLAN_BYTES >> 20} MB; split it")
        settings = msgspec.convert(tomllib.loads(content.decode("utf-8-sig")), Settings)
        return Plan(path, settings, _tests(settings))
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}; give the path of a TOML plan") from error
    except RecursionError as error:
        raise UsageError(f"{path}: nested too deeply; simplify it") from error
    except ValueError as error:
        raise UsageError(f"{path}: {error}") from error


def select(tests: list[Test], expression: str) -> list[Test]:
    """The tests whose tags, name, id or `parameter=value` satisfy the expression."""
    words = [
        {word.casefold() for word in (*test.tags, test.id, test.spec.name, *_pairs(test.parameters))} for test in tests
    ]
    known = set().union(*words)
    parsed = tag_expressions.parse(expression, known.__contains__)
    chosen = tag_expressions.evaluate(parsed, lambda term: np.array([term in each for each in words]))
    if not chosen.any():
        tags = ", ".join(sorted({tag for test in tests for tag in test.tags}))
        raise UsageError(f"no test matches {expression[:80]!r}; the plan's tags are {tags[:400]}")
    return list(itertools.compress(tests, chosen))


def _tests(settings: Settings) -> list[Test]:
    if not settings.test:
        raise ValueError("has no tests; add a [[test]] table with a name and a command")
    known = {"method", "matrix"}.union(*(kind.__struct_fields__ for kind in METHODS.values()))
    if unknown := settings.defaults.keys() - known:
        raise ValueError(f"[defaults] has the unknown key `{min(unknown)}`; correct or remove it")
    tests: list[Test] = []
    for number, table in enumerate(settings.test, start=1):
        try:
            tests += _expand(table, {"command_timeout": settings.command_timeout} | settings.defaults, len(tests))
        except ValueError as error:
            raise ValueError(f"test {table.get('name', number)!r}: {str(error).replace('`$.', '`')}") from error
    ((commonest, count),) = Counter(stored_id(test) for test in tests).most_common(1)
    if count > 1:
        raise ValueError(f"{count} tests have the id {commonest!r}; give them different names or parameters")
    return tests


def _expand(table: dict[str, Any], defaults: dict[str, Any], earlier: int) -> Iterator[Test]:
    method = table.get("method", defaults.get("method", "time"))
    if not isinstance(method, str) or method not in METHODS:
        raise ValueError(f"the method {method!r} is not known; use one of {', '.join(METHODS)}")
    applicable = {key: value for key, value in defaults.items() if key in METHODS[method].__struct_fields__}
    merged = applicable | table | {"method": method}
    matrix = _matrix(merged.pop("matrix", defaults.get("matrix", {})))
    if earlier + math.prod(map(len, matrix.values())) > MAX_TESTS:
        raise ValueError(f"the plan has more than the limit of {MAX_TESTS:,} tests; split it")
    for values in itertools.product(*matrix.values()):
        yield _test(merged, METHODS[method], dict(zip(matrix, map(as_text, values), strict=True)))


def _matrix(table: object) -> dict[str, list[Parameter]]:
    try:
        given = msgspec.convert(table, dict[str, Parameter | Annotated[list[Parameter], Meta(min_length=1)]])
    except msgspec.ValidationError as error:
        raise ValueError("matrix must give each parameter its values, as in { size = [64, 1518] }") from error
    for name in given:
        if not _PARAMETER_NAME.fullmatch(name):
            raise ValueError(f"the parameter {name!r} needs a name of letters, digits and _")
    return {name: values if isinstance(values, list) else [values] for name, values in given.items()}


def _test(table: dict[str, Any], kind: type[Spec], parameters: dict[str, str]) -> Test:
    spec = msgspec.convert(_filled(table, parameters), kind, strict=False)
    trailing = {name: value for name, value in sorted(parameters.items()) if f"{{{name}}}" not in table["name"]}
    test_id = with_parameters(spec.name, trailing)
    if len(test_id) > MAX_TEST_ID_LENGTH:
        raise ValueError(f"its id is longer than the limit of {MAX_TEST_ID_LENGTH} characters; shorten it")
    simulated = isinstance(spec, Traffic) and isinstance(spec.generator, Simulated)
    tags = [*spec.tags, table["method"].upper(), *(["SIMULATED"] if simulated else [])]
    variables = {f"PARAM_{name}": value for name, value in parameters.items()}
    return Test(test_id, spec, trailing, variables, list(dict.fromkeys(tags)))


def _filled(value: Any, parameters: Mapping[str, str], key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _filled(item, parameters, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_filled(item, parameters) for item in value]
    if isinstance(value, str):
        return fill_command(value, parameters) if key in _COMMAND_KEYS else fill(value, parameters)
    return value


def _pairs(parameters: Mapping[str, str]) -> list[str]:
    return [f"{name}={value}" for name, value in parameters.items()]


def stored_id(test: Test) -> str:
    """The test's id as a lake will have it, without secrets."""
    return masked_name(test.id, redactor_for(os.environ))
