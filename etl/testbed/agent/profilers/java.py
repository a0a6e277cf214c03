"""The JVM, with its Flight Recorder."""

import os
import shutil
from pathlib import Path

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
    printer = [jfr, "print", "--json", "--events", "jdk.ExecutionSample", "--stack-depth", str(_STACK_DEPTH)]
    del execution.scope.variables["JAVA_TOOL_OPTIONS"]  # `jfr` is a JVM too
    recordings = sorted(path for path in execution.output.glob("*.jfr") if path.stat().st_size)
    return [execution.convert([*printer, str(path)], path.with_suffix(".json")) for path in recordings]
