"""The `demo` command: a simulated lab, ingested and served like a real one."""

import logging
import subprocess
import sys
import tempfile
import webbrowser
from contextlib import nullcontext
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from benchlake.commands.options import Port
from benchlake.commands.serve import DEFAULT_PORT, run_server
from benchlake.models.errors import BenchlakeError, StorageError

app = typer.Typer()
log = logging.getLogger(__name__)
MARKER_NAME = "SIMULATED"


@app.command()
def demo(
    folder: Annotated[
        Path | None, typer.Option("--dir", metavar="D", help="Keep the lab here. Default: a temporary folder.")
    ] = None,
    port: Port = DEFAULT_PORT,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Do not open a browser.")] = False,
) -> None:
    """Simulate a lab, ingest it and serve it."""
    from benchlake.settings import load_settings

    with nullcontext(folder) if folder else tempfile.TemporaryDirectory(prefix="benchlake-demo-") as place:
        root = Path(place).expanduser().resolve()
        try:
            _simulate(root)
        except OSError as error:
            raise StorageError(f"cannot write the demo to {root}: {error.strerror}") from error
        # In a process of its own, because the server forks, and polars' threads would not survive that.
        command = [sys.executable, "-P", "-m", "benchlake", "ingest", f"{root}/raw", "--lake", f"{root}/lake"]
        if subprocess.run(command, check=False).returncode:
            raise BenchlakeError("the simulated results could not be ingested; the cause is above")
        run_server(load_settings(lake=str(root / "lake")), "127.0.0.1", port, None if no_browser else webbrowser.open)


def _simulate(root: Path) -> None:
    """Write a simulated lab into `root`, unless it already has a whole one.

    The marker is written first, to claim the folder, and filled in last, so that an interrupted lab is redone.
    """
    from benchlake.etl.testbed.simulator import write_lab
    from benchlake.etl.testbed.simulator.code import write_program_and_commits
    from benchlake.etl.workers.executors import process_pool

    marker = root / MARKER_NAME
    if not marker.exists() and ((root / "raw").exists() or (root / "lake").exists()):
        raise BenchlakeError(f"{root} has results of its own, which simulated ones must not join; choose another --dir")
    root.mkdir(parents=True, exist_ok=True)
    marker.touch()
    if not marker.read_text():
        log.info("simulating a lab in %s", root)
        with process_pool() as executor:
            end = datetime.now(UTC)
            write_lab(root / "raw", end=end, executor=executor)
            # In a worker, because it uses polars, whose threads would not survive the server's fork.
            list(executor.map(partial(write_program_and_commits, root / "raw", str(root / "lake")), [end]))
        marker.write_text("The results in this folder are simulated, by `benchlake demo`.\n")
