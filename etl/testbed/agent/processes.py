"""Commands that cannot outstay their time, nor leave a process behind."""

import os
import selectors
import shlex
import subprocess
import tempfile
import time
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Self

import psutil

from benchlake.models.credentials import Redactor, assigned_secrets, redactor_for, secret_values
from benchlake.models.errors import BenchlakeError

Command = str | Sequence[str]
"""A line for `sh`, or a program and its arguments."""

MAX_OUTPUT_BYTES = 16 * 2**20
_MESSAGE_LENGTH = 1000
_GRACE_SECONDS = 1.0
_LONGEST_POLL_SECONDS = 2e6


class TestError(BenchlakeError):
    """A test gave no measurement. The message becomes that of its result."""

    __test__ = False


class CommandError(TestError):
    """A command could not start, failed or ran out of time."""


class Scope:
    """Owns every process that is started through it, with all their descendants, and ends them when it is left.

    A daemon leaves its process group but keeps its environment, so each scope also marks that with a variable.
    """

    def __init__(self, cwd: Path | None = None, variables: Mapping[str, str] | None = None) -> None:
        self._mark = f"RUN_SCOPE_{uuid.uuid4().hex}"
        self.cwd, self.variables = cwd, {**(variables or {}), self._mark: "1"}
        self._started: list[Running] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._end_all(_GRACE_SECONDS)
        except KeyboardInterrupt:
            self._end_all(0)
            raise

    def inner(self, variables: Mapping[str, str] | None = None) -> "Scope":
        return Scope(self.cwd, {**self.variables, **(variables or {})})

    def start(
        self, command: Command, capture: bool = False, launcher: Sequence[str] = (), stdin: int = subprocess.DEVNULL
    ) -> "Running":
        """`launcher` is a program that takes the command as its last arguments."""
        self._started.append(running := Running(self, command, launcher, capture, stdin))
        return running

    def run(self, command: Command, timeout: float, capture: bool = False) -> str:
        return self.start(command, capture).wait(timeout)

    def _end_all(self, grace: float) -> None:
        polite_until = time.monotonic() + grace
        asked = set()
        while (members := self._members()) and time.monotonic() < polite_until + 5:
            for member in members:
                with suppress(psutil.Error):
                    if time.monotonic() > polite_until:
                        member.kill()
                    elif member not in asked:
                        member.terminate()
            asked.update(members)
            time.sleep(0.002)
        while self._started:
            self._started.pop().close()

    def _members(self) -> set[psutil.Process]:
        sessions = {running.process.pid for running in self._started}
        members = set()
        for pid in psutil.pids():
            with suppress(psutil.Error, OSError):
                # Only a process that has left our own session can be one of these.
                if (session := os.getsid(pid)) in (0, os.getsid(0)):
                    continue
                process = psutil.Process(pid)
                if (session in sessions or self._mark in process.environ()) and process.status() != "zombie":
                    members.add(process)
        return members


class Running:
    """Output goes to files: a pipe would fill up, or be held open by a process in the background.

    The process is reaped only by `close`, so that no stranger is given its id, which is also that of its session.
    """

    def __init__(self, scope: Scope, command: Command, launcher: Sequence[str], capture: bool, stdin: int) -> None:
        self.name = without_secrets(command if isinstance(command, str) else shlex.join(command))[:200]
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self._output = tempfile.TemporaryFile() if capture else None  # noqa: SIM115
        self._since = time.monotonic()
        try:
            self.process = subprocess.Popen(
                [*launcher, *(("sh", "-c", command) if isinstance(command, str) else command)],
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
        """What the command printed, if that is captured."""
        self.await_end(self.process.pid, timeout)
        output = self.take_output()
        self._close_files()
        return output

    def await_end(self, pid: int, timeout: float) -> None:
        """Raises CommandError unless this child ends well and in time."""
        if not ends_within(pid, timeout):
            raise CommandError(f"`{self.name}` timed out after {time.monotonic() - self._since:.1f} s")
        end = os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
        if end and end.si_status:
            how = "exited with status" if end.si_code == os.CLD_EXITED else "was ended by signal"
            # Secrets go before the text is cut, as half of one would not be recognised.
            said = without_secrets(_read(self._errors) or _read(self._output))[-_MESSAGE_LENGTH:].strip()
            raise CommandError(f"`{self.name}` {how} {end.si_status}" + (f": {said}" if said else ""))

    def take_output(self) -> str:
        """Figures are read from it, so a secret that looks like an ordinary word or number stays."""
        if self._output and os.fstat(self._output.fileno()).st_size > MAX_OUTPUT_BYTES:
            raise CommandError(f"`{self.name}` printed more than the limit of {MAX_OUTPUT_BYTES >> 20} MB")
        output = redactor_for(os.environ).text(_read(self._output))
        if self._output:
            self._output.truncate(0)
        return output

    def close(self) -> None:
        self.process.poll()
        self._close_files()

    def _close_files(self) -> None:
        self._errors.close()
        if self._output:
            self._output.close()


def ends_within(pid: int, timeout: float) -> bool:
    """Sleeps on the process itself, because polling would blur the time of its end."""
    with os.fdopen(os.pidfd_open(pid), "rb", 0) as handle, selectors.PollSelector() as selector:
        selector.register(handle, selectors.EVENT_READ)
        return bool(selector.select(min(timeout, _LONGEST_POLL_SECONDS)))


def without_secrets(text: str) -> str:
    """For what is quoted of a command. Even a secret that looks like an ordinary word or number is masked."""
    return Redactor([*secret_values(os.environ), *assigned_secrets(text)]).text(text)


def _read(file: IO[bytes] | None) -> str:
    """The last MAX_OUTPUT_BYTES of a file."""
    if file is None:
        return ""
    length = os.fstat(file.fileno()).st_size
    size = min(MAX_OUTPUT_BYTES, length)
    return os.pread(file.fileno(), size, length - size).decode(errors="replace").strip()
