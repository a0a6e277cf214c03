"""hyperfine's `--export-json`."""

from collections import Counter
from datetime import datetime

from benchlake.etl.formats.building import measure, new_result, with_parameters
from benchlake.etl.formats.name_parts import NameParts
from benchlake.etl.formats.shapes import Shape, moment, shaped, source_of
from benchlake.models.records import Origin, Record, Result


class Command(Shape):
    command: str
    mean: float | None
    stddev: float | None = None
    user: float | None = None
    system: float | None = None
    times: list[float | None] | None = None
    memory_usage_byte: list[float | None] | None = None
    exit_codes: list[int | None] | None = None
    parameters: dict[str, str] | None = None


class File(Shape):
    results: list[Command]


def recognises(document: object) -> bool:
    results = document.get("results") if isinstance(document, dict) else None
    return isinstance(results, list) and bool(results) and isinstance(results[0], dict) and "command" in results[0]


def read(document: object, origin: Origin) -> list[Record]:
    time = moment(None, origin.time)
    seen = Counter[str]()
    results: list[Record] = []
    for run in shaped(document, File).results:
        name = with_parameters(run.command, run.parameters or {})
        seen[name] += 1
        if seen[name] > 1:  # The same command again, as with another --prepare.
            run.command += f" #{seen[name]}"
            name = with_parameters(run.command, run.parameters or {})
        results.append(_result(name, run, time))
    return results


def _result(name: str, run: Command, time: datetime) -> Result:
    result = new_result(
        name, time, source_of(File([run])), _failure(run.exit_codes or []), NameParts(run.parameters or {})
    )
    if result.passed:
        measure(result, "time", "s", "lower", run.mean, run.times or (), run.stddev)
        if run.user is not None and run.system is not None:
            measure(result, "user_time", "s", "lower", run.user)
            measure(result, "system_time", "s", "lower", run.system)
        if run.memory_usage_byte and any(run.memory_usage_byte):
            measure(result, "peak_memory", "B", "lower", None, run.memory_usage_byte)
    return result


def _failure(codes: list[int | None]) -> str | None:
    if codes.count(0) == len(codes):
        return None
    bad = [code for code in codes if code != 0]
    return f"{'Ended by a signal' if bad[0] is None else f'Exit status {bad[0]}'} in {len(bad)} of {len(codes)} runs"
