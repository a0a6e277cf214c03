"""Commands that cannot outstay their time, nor leave a process behind."""

import os
import selectors
import shlex
import signal
import subprocess
import tempfile
import time
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from resource import struct_rusage
from typing import IO, NamedTuple, Self

import psutil

from models.errors import BenchlakeError

Command = str | Sequence[str]
"""A line for `sh`, or a program and its arguments."""

MAX_OUTPUT_BYTES = 16 * 2**20
_MESSAGE_BYTES = 1000
_GRACE_SECONDS = 1.0
_ENDING_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}


class TestError(BenchlakeError):
    """A test gave no measurement. The message becomes that of its result."""

    __test__ = False


class CommandError(TestError):
    """A command could not start, failed or ran out of time."""


class Finished(NamedTuple):
    seconds: float
    usage: struct_rusage
    output: str


class Scope:
    """Owns every process that is started through it, with all their descendants, and ends them when it is left.

    A daemon leaves its process group but keeps its environment, so each scope also marks that with a variable.
    """

    def __init__(self, cwd: Path | None = None, variables: Mapping[str, str] | None = None) -> None:
        self.cwd, self.variables = cwd, dict(variables or {})
        self._mark = f"RUN_SCOPE_{uuid.uuid4().hex}"
        self._started: list[Running] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # A second Ctrl-C waits until this is done.
        blocked = signal.pthread_sigmask(signal.SIG_BLOCK, _ENDING_SIGNALS)
        try:
            self._end_all()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, blocked)

    def inner(self, **variables: str) -> "Scope":
        return Scope(self.cwd, self.variables | {self._mark: "1"} | variables)

    def start(self, command: Command, capture: bool = False) -> "Running":
        environment = {**os.environ, **self.variables, self._mark: "1"}
        self._started.append(running := Running(command, self.cwd, environment, capture))
        return running

    def run(self, command: Command, timeout: float, capture: bool = False) -> Finished:
        return self.start(command, capture).wait(timeout)

    def _end_all(self) -> None:
        polite_until, asked = time.monotonic() + _GRACE_SECONDS, set()
        while self._started and (members := self._members()) and time.monotonic() < polite_until + 5:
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
    """Output goes to files: a pipe would fill up, or be held open by a process in the background."""

    def __init__(self, command: Command, cwd: Path | None, environment: Mapping[str, str], capture: bool) -> None:
        self.name = (command if isinstance(command, str) else shlex.join(command))[:200]
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self._output = tempfile.TemporaryFile() if capture else None  # noqa: SIM115
        self._since = time.perf_counter()
        try:
            self.process = subprocess.Popen(
                command,
                shell=isinstance(command, str),
                cwd=cwd,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=self._output or subprocess.DEVNULL,
                stderr=self._errors,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            self._close_files()
            raise CommandError(f"`{self.name}` could not start: {error}") from error

    def wait(self, timeout: float) -> Finished:
        if not self.ends_within(timeout):
            raise CommandError(f"`{self.name}` timed out after {time.perf_counter() - self._since:.1f} s")
        _, status, usage = os.wait4(self.process.pid, 0)
        seconds = time.perf_counter() - self._since
        self.process.returncode = code = os.waitstatus_to_exitcode(status)
        if code:
            how = f"exited with status {code}" if code > 0 else f"was ended by signal {-code}"
            said = _tail(self._errors, _MESSAGE_BYTES) or (self._output and _tail(self._output, _MESSAGE_BYTES))
            raise CommandError(f"`{self.name}` {how}" + (f": {said}" if said else ""))
        if self._output and os.fstat(self._output.fileno()).st_size > MAX_OUTPUT_BYTES:
            raise CommandError(f"`{self.name}` printed more than the limit of {MAX_OUTPUT_BYTES >> 20} MB")
        return Finished(seconds, usage, _tail(self._output, MAX_OUTPUT_BYTES) if self._output else "")

    def ends_within(self, timeout: float) -> bool:
        """Sleeps on the process itself, because polling would blur the time of its end."""
        with os.fdopen(os.pidfd_open(self.process.pid)) as handle, selectors.PollSelector() as selector:
            selector.register(handle, selectors.EVENT_READ)
            return bool(selector.select(min(timeout, 2e6)))

    def close(self) -> None:
        self.process.poll()
        self._close_files()

    def _close_files(self) -> None:
        self._errors.close()
        if self._output:
            self._output.close()


def _tail(file: IO[bytes], size: int) -> str:
    length = os.fstat(file.fileno()).st_size
    return os.pread(file.fileno(), min(size, length), max(0, length - size)).decode(errors="replace").strip()
