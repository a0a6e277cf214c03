"""Running commands with a time limit, and ending every process that they leave behind."""

import os
import selectors
import shlex
import subprocess
import tempfile
import time
import uuid
import weakref
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Self

import psutil

from benchlake.models.errors import BenchlakeError
from benchlake.models.redaction.redactor import Redactor, assigned_secrets, redactor_for, secret_values

Command = str | Sequence[str]
"""A line for `sh`, or a program and its arguments."""

MAX_OUTPUT_BYTES = 16 * 2**20
"""Output is read into memory, so a command that prints without end must not exhaust it."""
# How much of a command, and of the end of its error output, is quoted: both go into a result's message.
_NAME_LENGTH = 200
_MESSAGE_LENGTH = 1000
_GRACE_SECONDS = 1.0  # for a process to clean up after SIGTERM, before it gets SIGKILL
_KILL_SECONDS = 5  # a process that is stuck in the kernel survives SIGKILL, and must not hold up the run
_END_POLL_SECONDS = 0.002  # short, because a scope is left after every timed execution
_LONGEST_POLL_SECONDS = 2e6  # poll() takes its milliseconds as a 32-bit number


class TestError(BenchlakeError):
    """A test gave no measurement. The message becomes that of its result."""

    __test__ = False  # pytest would take it for a class of tests


class CommandError(TestError):
    """A command could not start, failed or ran out of time."""


class ProcessScope:
    """Owns every process that is started through it, with all their descendants, and ends them when it is left.

    A daemon leaves its process group but keeps its environment, so each scope also marks that with a variable.
    """

    def __init__(self, cwd: Path | None = None, variables: Mapping[str, str] | None = None) -> None:
        self._mark = f"RUN_SCOPE_{uuid.uuid4().hex}"
        self.cwd = cwd
        self.variables = {**(variables or {}), self._mark: "1"}
        self._started: list[RunningCommand] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._end_all(_GRACE_SECONDS)
        except KeyboardInterrupt:
            self._end_all(0)
            raise

    def inner(self, variables: Mapping[str, str] | None = None) -> "ProcessScope":
        """A scope with this one's folder and variables, which can be left earlier."""
        return ProcessScope(self.cwd, {**self.variables, **(variables or {})})

    def start(
        self, command: Command, capture: bool = False, launcher: Sequence[str] = (), stdin: int = subprocess.DEVNULL
    ) -> "RunningCommand":
        """Start a command without waiting for it. `launcher` is a program that takes it as its last arguments."""
        running = RunningCommand(self, command, launcher, capture, stdin)
        self._started.append(running)
        return running

    def run(self, command: Command, timeout: float, capture: bool = False) -> str:
        """Run a command to its end, and return its output if that is captured. Raises CommandError."""
        return self.start(command, capture).wait(timeout)

    def _end_all(self, grace: float) -> None:
        """Send SIGTERM to each of the scope's processes, and SIGKILL to those that are left after `grace` seconds."""
        kill_time = time.monotonic() + grace
        terminated = set()
        while (members := self._members()) and time.monotonic() < kill_time + _KILL_SECONDS:
            for member in members:
                with suppress(psutil.Error):
                    if time.monotonic() > kill_time:
                        member.kill()
                    elif member not in terminated:
                        member.terminate()
            terminated.update(members)
            time.sleep(_END_POLL_SECONDS)
        while self._started:
            self._started.pop().close()

    def _members(self) -> set[psutil.Process]:
        """The living processes that are in the session of one of the scope's commands, or that carry its mark."""
        sessions = {running.process.pid for running in self._started}
        members = set()
        for pid in psutil.pids():
            with suppress(psutil.Error, OSError):
                # Only a process that has left our own session can be one of these.
                if (session := os.getsid(pid)) in (0, os.getsid(0)):
                    continue
                process = psutil.Process(pid)
                # Its status would not do: that is "zombie" once the first thread has ended, while others may still run.
                if (session in sessions or self._mark in process.environ()) and not ends_within(pid, 0):
                    members.add(process)
        return members


class RunningCommand:
    """A command that was started in a session of its own.

    Its output goes to files: a pipe would fill up, or be held open by a process in the background. It is reaped only by
    `close`, so that no other process is given its id, which is also that of its session.
    """

    def __init__(
        self, scope: ProcessScope, command: Command, launcher: Sequence[str], capture: bool, stdin: int
    ) -> None:
        self.name = without_secrets(command if isinstance(command, str) else shlex.join(command))[:_NAME_LENGTH]
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self._output = tempfile.TemporaryFile() if capture else None  # noqa: SIM115
        # An interrupt can come before the caller has this object, and could then not close them.
        for file in filter(None, (self._errors, self._output)):
            weakref.finalize(self, file.close)
        self._start_time = time.monotonic()
        arguments = ("sh", "-c", command) if isinstance(command, str) else command
        try:
            self.process = subprocess.Popen(
                [*launcher, *arguments],
                cwd=scope.cwd,
                env=os.environ | scope.variables,
                stdin=stdin,
                stdout=self._output or subprocess.DEVNULL,
                stderr=self._errors,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            self._close_files()
            raise CommandError(f"`{self.name}` could not start: {error}") from error

    def wait(self, timeout: float) -> str:
        """Wait for the command's end, and return its output if that is captured. Raises CommandError."""
        self.await_end(self.process.pid, timeout)
        output = self.take_output()
        self._close_files()
        return output

    def await_end(self, pid: int, timeout: float) -> None:
        """Wait for the child `pid`, without reaping it. Raises CommandError unless it succeeds within `timeout`."""
        if not ends_within(pid, timeout):
            raise CommandError(f"`{self.name}` timed out after {time.monotonic() - self._start_time:.1f} s")
        end = os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
        if end and end.si_status:
            how = "exited with status" if end.si_code == os.CLD_EXITED else "was ended by signal"
            # Secrets go before the text is cut, as half of one would not be recognised.
            said = without_secrets(_read(self._errors) or _read(self._output))[-_MESSAGE_LENGTH:].strip()
            raise CommandError(f"`{self.name}` {how} {end.si_status}" + (f": {said}" if said else ""))

    def has_printed(self) -> bool:
        """True if there is captured output that has not been taken."""
        return bool(self._output and os.fstat(self._output.fileno()).st_size)

    def take_output(self) -> str:
        """Return what the command has printed, with secrets masked, and empty the file.

        Figures are read from it, so a secret that looks like an ordinary word or number stays.
        """
        if self._output and os.fstat(self._output.fileno()).st_size > MAX_OUTPUT_BYTES:
            raise CommandError(f"`{self.name}` printed more than the limit of {MAX_OUTPUT_BYTES >> 20} MB")
        output = redactor_for(os.environ).text(_read(self._output))
        if self._output:
            self._output.truncate(0)
        return output

    def close(self) -> None:
        """Reap the process if it has ended, and delete its output."""
        self.process.poll()
        self._close_files()

    def _close_files(self) -> None:
        self._errors.close()
        if self._output:
            self._output.close()


def ends_within(pid: int, timeout: float) -> bool:
    """True if the process ends within `timeout`. It sleeps on the process: polling would blur the time of its end."""
    with os.fdopen(os.pidfd_open(pid), "rb", 0) as handle, selectors.PollSelector() as selector:
        selector.register(handle, selectors.EVENT_READ)
        return bool(selector.select(min(timeout, _LONGEST_POLL_SECONDS)))


def without_secrets(text: str) -> str:
    """The text with every secret masked, even one that looks like an ordinary word or number. For use in messages."""
    return Redactor([*secret_values(os.environ), *assigned_secrets(text)]).text(text)


def _read(file: IO[bytes] | None) -> str:
    """The last MAX_OUTPUT_BYTES of a file."""
    if file is None:
        return ""
    length = os.fstat(file.fileno()).st_size
    size = min(MAX_OUTPUT_BYTES, length)
    return os.pread(file.fileno(), size, length - size).decode(errors="replace").strip()
