"""Go's benchmarks, with the profiler that is in every test binary."""

import re
import shlex
from dataclasses import replace
from pathlib import Path

from benchlake.etl.testbed.agent.processes import Command
from benchlake.etl.testbed.agent.profilers.execution import Execution
from benchlake.etl.testbed.agent.profilers.variables import with_text_in_front

# `go test -cpuprofile` refuses several packages, and leaves the test binary in the tree. With `-exec`, Go starts each
# test binary through this script instead. `go run` uses `-exec` too, and its programs have no such option.
_WRAPPER = """#!/bin/sh
program=$1
shift
case $program in
*.test) exec "$program" -test.cpuprofile="${0%/*}/$$.pprof" "$@" ;;
*) exec "$program" "$@" ;;
esac
"""
_BENCH_OPTION = re.compile(r"(?<!\S)--?test\.bench(?![^\s=])")


def runs_test_binary(command: Command) -> bool:
    """True if the command itself gives `-test.bench` to a program, as made by `go test -c`."""
    if isinstance(command, str):
        return bool(_BENCH_OPTION.search(command))
    return any(map(_BENCH_OPTION.match, command))


def record_with_pprof(execution: Execution) -> list[Path]:
    """Run the command, and return a pprof file for each test binary that it ran."""
    if runs_test_binary(execution.command):
        replace(execution, command=_with_profile_option(execution.command, execution.output)).run()
    else:
        go = execution.find_program("go", "put it on PATH")
        wrapper = execution.write("run-test-binary", _WRAPPER)
        # The variable hides the flags that `go env -w` has stored, so Go is asked for them.
        execution.scope.variables["GOFLAGS"] = execution.scope.run(
            [go, "env", "GOFLAGS"], execution.timeout, capture=True
        )
        execution.run(variables=with_text_in_front(execution, "GOFLAGS", f"\"-exec='{wrapper}'\"", ["go"]))
    return sorted(execution.output.glob("*.pprof"))


def _with_profile_option(command: Command, output: Path) -> Command:
    """The command with `-test.cpuprofile` before each `-test.bench`."""

    def option(place: int) -> str:
        return f"-test.cpuprofile={output}/{place}.pprof"

    if isinstance(command, str):
        return _BENCH_OPTION.sub(lambda found: f"{shlex.quote(option(found.start()))} {found[0]}", command)
    place = next(place for place, word in enumerate(command) if _BENCH_OPTION.match(word))
    return [*command[:place], option(place), *command[place:]]
