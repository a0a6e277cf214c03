"""Running one test's commands within its time limits."""

import time

from benchlake.etl.testbed.agent.plan import MethodSpec
from benchlake.etl.testbed.agent.processes import Command, ProcessScope, RunningCommand, TestError

LEAD_IN_SHARE = 1 / 3
"""How far into a trial a command that runs beside it starts: after the traffic has begun, with most of it to come."""
# A launcher: sleeps for its first argument, in seconds, and then becomes the command that follows.
_AFTER_A_DELAY = ("sh", "-c", 'sleep "$0" && exec "$@"')


class CommandRunner:
    """Runs one test's commands in `scope`, and keeps track of the time that the test has left."""

    def __init__(self, spec: MethodSpec, scope: ProcessScope) -> None:
        self.spec = spec
        self.scope = scope
        self._deadline = time.monotonic() + spec.timeout

    def time_limit(self, expected: float = 0) -> float:
        """How many seconds to wait for a command that is meant to take `expected`. Raises if the test has none left."""
        left = self._deadline - time.monotonic()
        if left <= 0:
            raise TestError(f"the test timed out after {self.spec.timeout:g} s")
        return min(left, expected + self.spec.command_timeout)

    def run_step(self, name: str, command: Command | None) -> None:
        """Run one of the test's optional commands, such as its warm-up."""
        run_step(self.scope, name, command, self.time_limit())

    def reset(self) -> None:
        self.run_step("reset", self.spec.reset)

    def start_later(self, command: Command, delay: float) -> RunningCommand:
        """Start `command` in the background after `delay` seconds, and capture its output. Returns at once."""
        return self.scope.start(command, capture=True, launcher=(*_AFTER_A_DELAY, f"{delay:.3f}"))


def run_step(scope: ProcessScope, name: str, command: Command | None, timeout: float) -> None:
    """Run `command`, if there is one. A failure raises TestError with the step's `name` in front."""
    if command:
        try:
            scope.run(command, timeout)
        except TestError as error:
            raise TestError(f"{name}: {error}") from error
