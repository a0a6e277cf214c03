"""One file of asv's results folder, `<machine>/<commit>-<environment>.json`, in version 1 or 2.

The file repeats what `machine.json` said when it was written. Units and the names of parameters are only in
`benchmarks.json`, which lies beside the machines' folders.
"""

import math
import re
from collections.abc import Iterator, Mapping
from itertools import product, repeat

from msgspec.structs import replace

from benchlake.etl.formats import expansion
from benchlake.etl.formats.archives import mark_archived, read_milliseconds
from benchlake.etl.formats.asv_files import AsvDescription, AsvFile, AsvRow, rows_of, testbed_of
from benchlake.etl.formats.building import known_facts, measure, new_result, with_parameters
from benchlake.etl.formats.fields import Document
from benchlake.etl.formats.name_parts import NameParts
from benchlake.etl.formats.shapes import convert_to, source_of
from benchlake.models.errors import UnreadableFileError
from benchlake.models.metric_directions import usual_direction
from benchlake.models.metrics import main_metric
from benchlake.models.records import Origin, Record, Result
from benchlake.models.redaction.mail_addresses import without_mail_addresses

JOB = "asv"
FAILURE = "asv has no value: the benchmark failed or timed out, or the commit did not build"
_DESCRIPTIONS = "../benchmarks.json"
_NEWEST_VERSION = 2
# The version of a benchmark is by default a hash of its code. So many digits tell two apart.
_VERSION_DIGITS = 12
# asv tells the kind of a benchmark by how its name starts. Each has a metric and a unit, but for `track`.
_KIND = re.compile(r"(time|mem|peakmem)(?:raw)?_|(Time|Mem|PeakMem)(?:raw)?[A-Z_]")
_UNITS = {"time": "s", "mem": "B", "peakmem": "B"}
_UNSTATED_UNIT = "unit"
_QUOTED = re.compile(r"""u?(['"])(.*)\1""", re.DOTALL)
_MEMORY_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
# The memory that Linux reports differs by a few kilobytes after each boot, so only these digits are kept.
_MEMORY_DIGITS = 3
_FACTS = {"cpu": "cpu", "num_cpu": "cores", "arch": "architecture", "os": "os", "ram": "memory"}


def recognises(document: object) -> bool:
    return isinstance(document, dict) and {"commit_hash", "results", "params"} <= document.keys()


def read(document: Document, origin: Origin) -> list[Record]:
    file = convert_to(document, AsvFile)
    if file.version > _NEWEST_VERSION:
        raise UnreadableFileError(f"it has version {file.version} of asv's results; upgrade benchlake")
    descriptions = file.benchmarks if file.benchmarks is not None else _descriptions(origin)
    known = {key: without_mail_addresses(str(file.params[key])) for key in _FACTS if file.params.get(key)}
    # What every stored source begins with. It says all that was learnt from other files.
    header = AsvFile(file.commit_hash, file.date, known, {}, python=file.python, testbed=testbed_of(file, origin))
    results: list[Record] = []
    for name, row in rows_of(file):
        description = convert_to(descriptions.get(name) or {}, AsvDescription)
        for single in _single_rows(name, row):
            results.append(_result(header, name, single, description))
    return results


def _descriptions(origin: Origin) -> Mapping[str, object]:
    """What `benchmarks.json` says of each benchmark. It is empty if there is no such file."""
    found = origin.folder.document(_DESCRIPTIONS) if origin.folder else None
    return found if isinstance(found, dict) else {}


def _single_rows(name: str, row: AsvRow) -> Iterator[AsvRow]:
    """Yield a row for each combination of the parameters, but for those that the benchmark skipped."""
    combinations = math.prod(map(len, row.params))
    expansion.require_room(expansion.BYTES_PER_RESULT * combinations)
    if row.result is not None and len(row.result) != combinations:
        raise UnreadableFileError(f"{name[:80]!r} has {len(row.result)} values for {combinations} sets of parameters")
    samples = row.samples if row.samples and len(row.samples) == combinations else repeat(None)
    # A benchmark of several parameters has one duration for all.
    duration = row.duration if combinations == 1 else None
    texts = [_value_texts(values) for values in row.params]
    for combination, value, own in zip(product(*texts), row.result or repeat(None), samples, strict=False):
        if value is None or not math.isnan(value):
            params = [[text] for text in combination]
            yield replace(row, result=[value], params=params, samples=own and [own], duration=duration)


def _value_texts(values: list[str]) -> list[str]:
    """A parameter's values, without what differs from run to run. Those that are then equal get their position."""
    texts = [_MEMORY_ADDRESS.sub("", value) for value in values]
    if len({_unquoted(text) for text in texts}) == len(texts):
        return texts
    return [f"{text} ({position})" for position, text in enumerate(texts)]


def _unquoted(value: str) -> str:
    """`lz4` for `'lz4'`: asv writes each value as Python's `repr` does."""
    quoted = _QUOTED.fullmatch(value)
    return quoted[2] if quoted else value


def _result(header: AsvFile, name: str, row: AsvRow, description: AsvDescription) -> Result:
    """The result of a row that has one combination."""
    names = description.param_names
    if len(set(names)) != len(row.params) or len(names) != len(row.params):
        names = [f"param{position}" for position in range(1, len(row.params) + 1)]  # as asv calls unnamed ones
    parameters = {key: _unquoted(values[0]) for key, values in zip(names, row.params, strict=True)}
    value = (row.result or [None])[0]
    source = source_of(replace(header, results={name: row}, benchmarks={name: description}))
    committed = read_milliseconds(header.date)
    started = read_milliseconds(row.started_at) if row.started_at else committed
    parts = NameParts(parameters, name.rpartition(".")[0] or None)
    result = new_result(with_parameters(name, parameters), started, source, FAILURE if value is None else None, parts)
    result.commit_time = committed
    result.duration = row.duration
    facts = {_FACTS[key]: fact for key, fact in header.params.items()}
    if (memory := str(facts.get("memory"))).isdecimal():
        facts["memory"] = str(round(int(memory), _MEMORY_DIGITS - len(memory)))
    version = row.version and row.version[:_VERSION_DIGITS]
    result.environment = known_facts(**facts, python=header.python, benchmark_version=version)
    mark_archived(result, JOB, header.testbed or "", header.commit_hash)
    if value is not None:
        _measure(result, name.rpartition(".")[2], description, value, (row.samples or [None])[0] or [])
    return result


def _measure(
    result: Result, function: str, description: AsvDescription, value: float, samples: list[float | None]
) -> None:
    """Add the value under the name of its kind. Whatever `track` does not describe is a cost, as it is to asv."""
    found = _KIND.match(function)
    kind = (found[1] or found[2]).lower() if found else None
    if kind:
        measure(result, kind, _UNITS[kind], "lower", value, samples)
        return
    unit = "" if description.unit == _UNSTATED_UNIT else description.unit
    measure(result, main_metric(unit), unit, usual_direction(function, unit) or "lower", value, samples)
