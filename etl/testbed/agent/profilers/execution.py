"""What a profiler is given to run the benchmark's command once."""

import os
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchlake.etl.testbed.agent.processes import Command, ProcessScope, RunningCommand, TestError


@dataclass(frozen=True)
class Execution:
    """One execution of a command under a profiler."""

    command: Command
    scope: ProcessScope
    timeout: float
    output: Path
    """An empty folder for the profiler's files, outside the user's tree."""

    def start(self, launcher: Sequence[str] = (), variables: Mapping[str, str] | None = None) -> RunningCommand:
        """Start the command, with `launcher` in front of it and `variables` in its environment."""
        self.scope.variables.update(variables or {})
        return self.scope.start(self.command, capture=True, launcher=launcher)

    def run(self, launcher: Sequence[str] = (), variables: Mapping[str, str] | None = None) -> None:
        """As `start`, and wait for the end. Raises CommandError."""
        running = self.start(launcher, variables)
        running.await_end(running.process.pid, self.timeout)

    def convert(self, converter: Sequence[str], target: Path) -> Path:
        """Write what `converter` prints to `target`, and return that. It may be more than a scope can capture."""
        self.scope.start(converter, launcher=("sh", "-c", 'exec "$@" >"$0"', str(target))).wait(self.timeout)
        return target

    def variable(self, name: str) -> str:
        """The variable's value in the command's environment, or an empty text."""
        return self.scope.variables.get(name, os.environ.get(name, ""))

    def write(self, name: str, text: str) -> Path:
        """Write a file, which may be a script, into the output folder, and return its path."""
        path = self.output / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
        path.chmod(0o700)
        return path

    def find_program(self, name: str, cure: str, beside: Iterable[str | None] = ()) -> str:
        """The path of a program on PATH, or in the folder of a program in `beside`. Raises TestError with `cure`."""
        folders = [*(str(Path(other).parent) for other in beside if other), self.variable("PATH")]
        if path := shutil.which(name, path=os.pathsep.join(folders)):
            return path
        raise TestError(f"{name} is not installed; {cure}")


Recorder = Callable[[Execution], list[Path]]
"""Runs the command once, and returns the files that `read_profile` can read. Raises TestError."""
