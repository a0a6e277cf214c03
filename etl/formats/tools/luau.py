"""What `bench.py`, the benchmark runner of the Luau language, prints."""

import re
from typing import NamedTuple

from benchlake.etl.formats.building import measure, new_result, with_parameters
from benchlake.etl.formats.name_parts import NameParts, split_bracketed_pairs
from benchlake.etl.formats.shapes import read_time
from benchlake.etl.formats.tools.logs import NUMBER, log_has, log_lines, read_number, text_source
from benchlake.etl.formats.tools.namesakes import distinct_ids
from benchlake.models.errors import UnreadableFileError
from benchlake.models.records import Origin, Record

_SUCCESS = re.compile(rf"^SUCCESS: (.+): *+({NUMBER})ms \+/- *+{NUMBER}% on (.+)", re.MULTILINE)
_FAILURE = re.compile(r"^FAILED:  '([^'\n]++)' on '([^'\n]++)'", re.MULTILINE)
_SIGN = re.compile(f"{_SUCCESS.pattern}|{_FAILURE.pattern}", re.MULTILINE)


class _LuauRun(NamedTuple):
    name: str
    vm: str
    milliseconds: str | None
    """None if it failed."""


def recognises(content: bytes) -> bool:
    return log_has(content, ("ms +/-", "' on '"), _SIGN)


def read(content: bytes, origin: Origin) -> list[Record]:
    time = read_time(None, origin.time)
    runs = [run for number, line in enumerate(log_lines(content), start=1) if (run := _read_line(line, number))]
    # With `--compare`, each test runs on several virtual machines.
    ids = distinct_ids([run.name for run in runs], [with_parameters(run.name, {"vm": run.vm}) for run in runs])
    results: list[Record] = []
    for test_id, run in zip(ids, runs, strict=True):
        parts = NameParts(split_bracketed_pairs(test_id)[1])
        if run.milliseconds is None:
            result = new_result(test_id, time, text_source(f"FAILED:  '{test_id}' on '{run.vm}'"), "failed", parts)
        else:
            source = text_source(f"SUCCESS: {test_id}: {run.milliseconds}ms +/- 0% on {run.vm}")
            result = new_result(test_id, time, source, parts=parts)
            measure(result, "time", "ms", "lower", read_number(run.milliseconds))
        results.append(result)
    return results


def _read_line(line: str, number: int) -> _LuauRun | None:
    if success := _SUCCESS.match(line):
        # A comparison adds its verdict in parentheses.
        return _LuauRun(success[1].strip(), success[3].partition(" (")[0].strip() or "luau", success[2])
    if failure := _FAILURE.match(line):
        return _LuauRun(failure[1], re.split(r"[/\\]", failure[2])[-1] or failure[2], None)
    if line.startswith("SUCCESS: "):
        raise UnreadableFileError(f"the result on line {number} is truncated or damaged")
    return None
