"""Run the real command in a process of its own, forked from a server that has already imported most of it.

Use `subprocess` to test imports, start-up, exit, signals, pipes or memory.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchlake.commands.groups import COMMAND_MODULES

# Importing these is most of a short command's time. `process_pool` forks after the same imports.
# None of them may run a Polars query as it is imported, because Polars' threads do not survive a fork.
PRELOADED = [
    "benchlake.cli",
    *(f"benchlake.commands.{module}" for module in COMMAND_MODULES),
    "benchlake.commands.reading",
    "benchlake.commands.workers",
    "benchlake.commands.writing",
    "benchlake.etl.ingest.pipeline",
    "benchlake.etl.triage.triaged_alerts",
    "benchlake.etl.workflows.gate.files",
    "benchlake.lake",
    "pyarrow.compute",
    "pyarrow.parquet",
    "pydantic.main",
    "pydantic.type_adapter",
    "scipy.special",
]

_SERVER = multiprocessing.get_context("forkserver")
_SERVER.set_forkserver_preload(PRELOADED)


def run_forked(arguments, cwd, environment, timeout):
    """Run `benchlake` with these arguments, and return what `subprocess.run` would, with the output as text."""
    command = ["benchlake", *map(str, arguments)]
    with tempfile.NamedTemporaryFile() as stdout, tempfile.NamedTemporaryFile() as stderr:
        outputs = [stdout.name, stderr.name]
        process = _SERVER.Process(target=_run_command, args=(command, cwd, environment, outputs))
        process.start()
        try:
            process.join(timeout)
            if process.exitcode is None:
                raise subprocess.TimeoutExpired(command, timeout)
        finally:
            process.kill()
            process.join()
        texts = [Path(output).read_text(encoding="utf-8") for output in outputs]
    return subprocess.CompletedProcess(command, process.exitcode, *texts)


def _run_command(command, cwd, environment, outputs):
    for stream, output in zip((sys.stdout, sys.stderr), outputs, strict=True):
        with Path(output).open("ab") as file:
            os.dup2(file.fileno(), stream.fileno())
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = command

    from benchlake.cli import main

    main()
