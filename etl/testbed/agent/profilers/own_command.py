"""A profiler's command line of the user's own."""

import shlex
from dataclasses import replace
from pathlib import Path

from benchlake.etl.testbed.agent.parameters import fill, fill_command
from benchlake.etl.testbed.agent.processes import TestError
from benchlake.etl.testbed.agent.profilers.execution import Execution

FILE_PLACEHOLDER = "{profile}"
COMMAND_PLACEHOLDER = "{command}"


def record_with_own_command(line: str, execution: Execution) -> list[Path]:
    """Run a line for `sh` that writes `{profile}`, and return that file. `{command}` in it is the benchmark's."""
    target = execution.output / "profile"
    command = execution.command
    words = ["sh", "-c", command] if isinstance(command, str) else command
    replace(execution, command=fill(writing_to(line, target), {"command": shlex.join(words)})).run()
    return [written_file(target)]


def writing_to(line: str, target: Path) -> str:
    """The line with `target` for `{profile}`, inside quotes or not."""
    # Under another name, because a plan may have a parameter `profile`, whose variable the benchmark needs.
    filled = fill_command(fill(line, {"profile": "{profile_file}"}), {"profile_file": str(target)})
    return f"PARAM_profile_file={shlex.quote(str(target))}; {filled}" if "PARAM_profile_file" in filled else filled


def written_file(target: Path) -> Path:
    """`target`, once the line has run. Raises TestError if it is not there."""
    if not target.is_file():
        raise TestError(f"no file was written; make the command write its profile to {FILE_PLACEHOLDER}")
    return target
