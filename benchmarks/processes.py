"""Running whole commands, and measuring their time and memory."""

import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import NamedTuple

import psutil

Command = Sequence[str | Path]
Variables = Mapping[str, str]

SAMPLE_SECONDS = 0.05  # between two looks at a process's memory or health
START_SECONDS = 180  # far above any start that is measured, so only a server that hangs reaches it
LOG_TAIL_CHARACTERS = 2000  # enough for the end of a traceback


class Finished(NamedTuple):
    """A command's wall time and standard output."""

    seconds: float
    output: str


class Server(NamedTuple):
    address: str
    seconds: float
    """How long it took to start."""
    pid: int

    def megabytes(self) -> float:
        """Return the present sum of PSS over its processes."""
        return _tree_pss(psutil.Process(self.pid)) / 1e6


def python(*arguments: str | Path) -> Command:
    return [sys.executable, *arguments]


def benchlake(*arguments: str | Path) -> Command:
    return [Path(sys.executable).with_name("benchlake"), *arguments]


def baseline(name: str, *arguments: str | Path) -> Command:
    """Return the command that runs a program of `baselines`."""
    return python(Path(__file__).parent / "baselines" / f"{name}.py", *arguments)


def run(command: Command, variables: Variables | None = None) -> Finished:
    """Run and time a command, and raise an error with the end of its log if it fails."""
    started = time.perf_counter()
    process = subprocess.run(command, env=_environment(variables), capture_output=True, text=True, check=False)
    seconds = time.perf_counter() - started
    if process.returncode:
        raise _failure(command, process.stderr)
    return Finished(seconds, process.stdout)


def peak_megabytes(command: Command, variables: Variables | None = None) -> float:
    """Run a command, and return the largest sum of PSS over its processes.

    PSS counts shared pages once. Sampling it slows the command.
    """
    peak = 0
    with _started(command, variables) as (process, log):
        root = psutil.Process(process.pid)
        while process.poll() is None:
            peak = max(peak, _tree_pss(root))
            time.sleep(SAMPLE_SECONDS)
        if process.returncode:
            raise _failure(command, log.read_text())
    return peak / 1e6


def seconds_and_megabytes(command: Command, statuses: Sequence[int]) -> tuple[float, float]:
    """Run a command that is one process, and return its seconds and its peak megabytes.

    It may exit with any of `statuses`. Unlike `peak_megabytes`, this hardly slows the command.
    """
    started = time.perf_counter()
    peak = 0.0
    with _started(command) as (process, log):
        while process.poll() is None:
            peak = max(peak, high_water_megabytes(process.pid))
            time.sleep(SAMPLE_SECONDS / 10)
        if process.returncode not in statuses:
            raise _failure(command, log.read_text())
    return time.perf_counter() - started, peak


def high_water_megabytes(pid: int) -> float:
    """Return the largest resident size so far, as Linux records it, or 0 for a process that is ending."""
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) * 1024 / 1e6 if found else 0


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def serving(command: Command, port: int, health: str, variables: Variables | None = None) -> Iterator[Server]:
    """Start a server, and give it once the path `health` answers."""
    started = time.perf_counter()
    with _started(command, variables) as (process, log):
        deadline = time.monotonic() + START_SECONDS
        while not _answers(port, health):
            if process.poll() is not None or time.monotonic() > deadline:
                raise _failure(command, log.read_text())
            time.sleep(SAMPLE_SECONDS)
        yield Server(f"http://127.0.0.1:{port}", time.perf_counter() - started, process.pid)


@contextmanager
def _started(command: Command, variables: Variables | None = None) -> Iterator[tuple[subprocess.Popen[bytes], Path]]:
    with (
        tempfile.NamedTemporaryFile() as log,
        subprocess.Popen(command, env=_environment(variables), stdout=log, stderr=log) as process,
    ):
        try:
            yield process, Path(log.name)
        finally:
            process.terminate()


def _environment(variables: Variables | None) -> dict[str, str]:
    """Return this process's environment with `variables`, and without the user's settings, accounts and proxies."""
    own = ("AWS_", "BENCHLAKE_", "MINIO_")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(own)}
    direct = {name: value for name, value in kept.items() if not name.lower().endswith("_proxy")}
    return {**direct, "BENCHLAKE_CONFIG": os.devnull, "AWS_EC2_METADATA_DISABLED": "true", **(variables or {})}


def _answers(port: int, path: str) -> bool:
    """True if the server on that port answers the path with 200."""
    connection = HTTPConnection("127.0.0.1", port, timeout=START_SECONDS)
    try:
        connection.request("GET", path)
        return connection.getresponse().status == 200
    except (OSError, HTTPException):
        return False
    finally:
        connection.close()


def _tree_pss(root: psutil.Process) -> int:
    return sum(map(_pss, [root, *root.children(recursive=True)]))


def _pss(process: psutil.Process) -> int:
    with suppress(psutil.NoSuchProcess):
        return int(process.memory_full_info().pss)
    return 0


def _failure(command: Command, log: str) -> RuntimeError:
    return RuntimeError(f"{' '.join(map(str, command))} failed:\n{log[-LOG_TAIL_CHARACTERS:]}")
