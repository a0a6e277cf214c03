"""hyperfine's `--export-json`."""

from collections import Counter
from datetime import datetime

from benchlake.etl.formats.building import measure, new_result, with_parameters
from benchlake.etl.formats.name_parts import NameParts
from benchlake.etl.formats.shapes import Shape, convert_to, read_time, source_of
from benchlake.models.records import Origin, Record, Result


class HyperfineCommand(Shape):
    command: str
    mean: float | None
    stddev: float | None = None
    user: float | None = None
    system: float | None = None
    times: list[float | None] | None = None
    memory_usage_byte: list[float | None] | None = None
    exit_codes: list[int | None] | None = None
    parameters: dict[str, str] | None = None


class HyperfineDocument(Shape):
    results: list[HyperfineCommand]


def recognises(document: object) -> bool:
    results = document.get("results") if isinstance(document, dict) else None
    return isinstance(results, list) and bool(results) and isinstance(results[0], dict) and "command" in results[0]


def read(document: object, origin: Origin) -> list[Record]:
    time = read_time(None, origin.time)
    seen = Counter[str]()
    results: list[Record] = []
    for command in convert_to(document, HyperfineDocument).results:
        name = with_parameters(command.command, command.parameters or {})
        seen[name] += 1
        if seen[name] > 1:  # The same command again, as with another --prepare.
            command.command += f" #{seen[name]}"
            name = with_parameters(command.command, command.parameters or {})
        results.append(_result(name, command, time))
    return results


def _result(name: str, command: HyperfineCommand, time: datetime) -> Result:
    result = new_result(
        name,
        time,
        source_of(HyperfineDocument([command])),
        _failure(command.exit_codes or []),
        NameParts(command.parameters or {}),
    )
    if result.passed:
        measure(result, "time", "s", "lower", command.mean, command.times or (), command.stddev)
        if command.user is not None and command.system is not None:
            measure(result, "user_time", "s", "lower", command.user)
            measure(result, "system_time", "s", "lower", command.system)
        if command.memory_usage_byte and any(command.memory_usage_byte):
            measure(result, "peak_memory", "B", "lower", None, command.memory_usage_byte)
    return result


def _failure(codes: list[int | None]) -> str | None:
    """Why the command failed, or None if every run exited with 0. A run that a signal ended has no code."""
    if codes.count(0) == len(codes):
        return None
    bad = [code for code in codes if code != 0]
    cause = "Ended by a signal" if bad[0] is None else f"Exit status {bad[0]}"
    return f"{cause} in {len(bad)} of {len(codes)} runs"
