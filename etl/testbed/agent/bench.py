"""Where one test runs its commands: its processes, and the time that it has left."""

import time

from benchlake.etl.testbed.agent.plan import Spec
from benchlake.etl.testbed.agent.processes import Command, Running, Scope, TestError

_AFTER_A_DELAY = ("sh", "-c", 'sleep "$0" && exec "$@"')


class Bench:
    def __init__(self, spec: Spec, scope: Scope) -> None:
        self.spec = spec
        self.scope = scope
        self._deadline = time.monotonic() + spec.timeout

    def patience(self, expected: float = 0) -> float:
        """How many seconds to wait for a command that is meant to take `expected`. Raises if the test has none left."""
        left = self._deadline - time.monotonic()
        if left <= 0:
            raise TestError(f"the test timed out after {self.spec.timeout:g} s")
        return min(left, expected + self.spec.command_timeout)

    def step(self, name: str, command: Command | None) -> None:
        run_step(self.scope, name, command, self.patience())

    def reset(self) -> None:
        self.step("reset", self.spec.reset)

    def start_later(self, command: Command, delay: float) -> Running:
        return self.scope.start(command, capture=True, launcher=(*_AFTER_A_DELAY, f"{delay:.3f}"))


def run_step(scope: Scope, name: str, command: Command | None, timeout: float) -> None:
    if command:
        try:
            scope.run(command, timeout)
        except TestError as error:
            raise TestError(f"{name}: {error}") from error
