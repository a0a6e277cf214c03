"""Python, with py-spy.

py-spy's own `--subprocesses` looks for new processes ten times a second, and only once at each. It misses a short one,
and one that a slow shim such as pyenv's turns into. So here each Python process announces itself as it starts, and
waits until a py-spy of its own is attached.
"""

import itertools
import os
import re
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from benchlake.etl.testbed.agent.processes import CommandError, RunningCommand, TestError, ends_within
from benchlake.etl.testbed.agent.profilers.execution import Execution
from benchlake.etl.testbed.agent.profilers.variables import with_text_in_front

_SAMPLES_PER_SECOND = 500  # py-spy pauses the program for each, so many more would distort it
_POLL_SECONDS = 0.003  # short, because a starting process waits meanwhile
_PROGRAMS = ("python", "python3", "pytest", "uv", "poetry")
# py-spy gives up unless it finds a Python at once, so one that only waits stands above the command.
_START_AND_WAIT = "import os, sys; os.waitpid(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)"
# The frames that py-spy puts above a subprocess's own. They hold command lines, and so perhaps secrets.
_PROCESS_FRAMES = re.compile(rb'^(?:process \d+:"(?s:.*?)";)+', re.MULTILINE)

# This runs in the user's interpreter, which may be an old one, before any of the user's code.
_SITECUSTOMIZE = """
import os, sys, time

FOLDER = os.path.dirname(__file__)
RECORDER = {recorder}
PR_SET_PTRACER = 0x59616D61


def wait_for_py_spy(os=os, time=time):
    try:
        import ctypes
    except ImportError:
        pass
    else:  # On Ubuntu, a process must name those other than its ancestors that may look into it.
        ctypes.CDLL(None).prctl(PR_SET_PTRACER, ctypes.c_ulong(RECORDER), 0, 0, 0)
    request = os.path.join(FOLDER, "%d.waiting" % os.getpid())
    open(request, "w").close()
    while os.path.exists(request) and os.path.exists("/proc/%d" % RECORDER):
        time.sleep({pause})


def import_the_users_own():
    sys.path.remove(FOLDER)
    ours = sys.modules.pop("sitecustomize")
    try:
        import sitecustomize
    except ImportError:
        sys.modules["sitecustomize"] = ours


wait_for_py_spy()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=wait_for_py_spy)
import_the_users_own()
"""


def record_with_py_spy(execution: Execution) -> list[Path]:
    """Run the command, and return a file of folded stacks for each of its Python processes."""
    recorder = _recorder(execution)
    execution.write("sitecustomize.py", _SITECUSTOMIZE.format(recorder=os.getpid(), pause=_POLL_SECONDS))
    variables = with_text_in_front(execution, "PYTHONPATH", str(execution.output), _PROGRAMS, os.pathsep)
    deadline = time.monotonic() + execution.timeout
    running = execution.start(variables=variables)
    spies: list[RunningCommand] = []
    targets = (execution.output / f"{number}.folded" for number in itertools.count())
    while not ends_within(running.process.pid, _POLL_SECONDS) and time.monotonic() < deadline:
        for request in execution.output.glob("*.waiting"):
            spies = [*_still_running(spies), _attach(recorder, request.stem, next(targets), execution)]
            request.unlink()
    running.await_end(running.process.pid, 0)
    for spy in spies:
        # One whose process still runs, such as a server in the background, writes its file on Ctrl-C.
        os.kill(spy.process.pid, signal.SIGINT)
        ends_within(spy.process.pid, execution.timeout)
    return [_without_hook(path) for path in sorted(execution.output.glob("*.folded"))]


def record_under_py_spy(execution: Execution) -> list[Path]:
    """Let py-spy itself start the command. This reaches a Python that does not get our PYTHONPATH."""
    target = execution.output / "all.folded"
    waiting_python = [sys.executable, "-I", "-S", "-c", _START_AND_WAIT]
    execution.run(launcher=[*_recorder(execution), "--subprocesses", f"--output={target}", "--", *waiting_python])
    target.write_bytes(_PROCESS_FRAMES.sub(b"", target.read_bytes()))
    return [target]


def _recorder(execution: Execution) -> list[str]:
    """The start of py-spy's command line."""
    program = execution.find_program("py-spy", "run `pip install py-spy`", beside=[sys.executable])
    return [program, "record", f"--rate={_SAMPLES_PER_SECOND}", "--format=raw", "--full-filenames", "--function"]


def _still_running(spies: list[RunningCommand]) -> Iterator[RunningCommand]:
    """Those that have not ended. The others' files are closed, as a command may start thousands of Pythons."""
    for spy in spies:
        if ends_within(spy.process.pid, 0):
            with suppress(CommandError):
                spy.wait(0)
        else:
            yield spy


def _without_hook(path: Path) -> Path:
    """Remove the stacks that are in our sitecustomize.py from the file, and return its path."""
    lines = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(b"".join(line for line in lines if bytes(path.parent) not in line))
    return path


def _attach(recorder: list[str], pid: str, target: Path, execution: Execution) -> RunningCommand:
    """Start py-spy on a waiting process, and return once it is sampling. Raises TestError if it cannot."""
    spy = execution.scope.start([*recorder, f"--pid={pid}", f"--output={target}"], capture=True)
    deadline = time.monotonic() + execution.timeout
    while not spy.has_printed():
        if ends_within(spy.process.pid, _POLL_SECONDS) or time.monotonic() > deadline:
            break
    try:
        if not spy.has_printed():
            spy.await_end(spy.process.pid, 0)
    except CommandError as error:
        if Path("/proc", pid, "exe").exists():  # or else the process was ended while it waited
            raise TestError(f"{error}; upgrade py-spy, and in a container allow it SYS_PTRACE") from error
    return spy
