"""The JVM, with its Flight Recorder."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from benchlake.etl.formats.profiles.jfr import ExecutionSample, JavaClass, JavaFrame, JavaMethod, StackTrace
from benchlake.etl.testbed.agent.profilers.execution import Execution

# Only this event is recorded. The JDK's own settings also record environment variables and command lines.
_SETTINGS = """<?xml version="1.0" encoding="UTF-8"?>
<configuration version="2.0">
  <event name="jdk.ExecutionSample">
    <setting name="enabled">true</setting>
    <setting name="period">10 ms</setting>
  </event>
</configuration>
"""
_STACK_DEPTH = 64  # as many frames as the JVM records; `jfr print` would show five
_PRINTED_FRAME = re.compile(r"    (?P<type>[^(]+)\.(?P<method>[^.(]+)\(")  # such as `    a.Bench.count(int) line: 4`


def record_with_jfr(execution: Execution) -> list[Path]:
    """Run the command, and return JFR's JSON for each JVM that it ran, such as JMH's forks."""
    home = execution.variable("JAVA_HOME")
    java = shutil.which("java", path=execution.variable("PATH"))
    jfr = execution.find_program(
        "jfr", "install a JDK, 17 or later", beside=[home and f"{home}/bin/java", java and os.path.realpath(java)]
    )
    settings = execution.write("samples.jfc", _SETTINGS)
    options = [
        execution.variable("JAVA_TOOL_OPTIONS"),
        f'"-XX:StartFlightRecording=settings={settings},filename={execution.output},dumponexit=true"',
        # Without these, the time of an inlined method goes to the nearest safepoint.
        "-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints",
    ]
    execution.run(variables={"JAVA_TOOL_OPTIONS": " ".join(options)})
    printer = [jfr, "print", "--stack-depth", str(_STACK_DEPTH)]
    del execution.scope.variables["JAVA_TOOL_OPTIONS"]  # `jfr` is a JVM too
    recordings = sorted(path for path in execution.output.glob("*.jfr") if path.stat().st_size)
    return [_as_json(execution.convert([*printer, str(path)], path.with_suffix(".txt"))) for path in recordings]


def _as_json(printed: Path) -> Path:
    """Write JFR's JSON with only the methods' names, from the text of `jfr print`, and return its path.

    `jfr print --json` takes over 1 kB a frame, so one fork of JMH would pass the limit of a profile's size.
    """
    with printed.open(errors="replace") as lines:
        events = [{"type": "jdk.ExecutionSample", "values": ExecutionSample(trace)} for trace in _stack_traces(lines)]
    target = printed.with_suffix(".json")
    target.write_bytes(msgspec.json.encode({"recording": {"events": events}}))
    return target


def _stack_traces(lines: Iterable[str]) -> Iterator[StackTrace]:
    frames = []
    for line in lines:
        if found := _PRINTED_FRAME.match(line):
            frames.append(JavaFrame(JavaMethod(JavaClass(found["type"]), found["method"])))
        elif frames:
            yield StackTrace(frames)
            frames = []
