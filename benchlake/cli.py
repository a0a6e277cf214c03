"""The command line. Commands import what they need when they run, so that it starts quickly."""

import atexit
import gc
import logging
import os
import sys
from typing import Annotated

import typer

from benchlake.commands.groups import CommandsByTask
from benchlake.models.errors import BenchlakeError, UsageError
from benchlake.terminal import configure_logging, hide_secrets

# Click's default of 80 columns would wrap the help of most options.
HELP_WIDTH = 110
# Results are many small objects without cycles, which the collector would walk again and again at its default of 700.
_ALLOCATIONS_PER_COLLECTION = 100_000

app = typer.Typer(
    cls=CommandsByTask,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": HELP_WIDTH},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"benchlake {version('benchlake')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Continuous benchmarking: what regressed, between which builds, and why."""


def main() -> None:
    """Run a command. An expected error becomes one line on stderr, and the exit status 2 for wrong usage or else 1."""
    # Nothing here multiplies large matrices, and idle BLAS threads spin on the cores that ingest needs.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    atexit.register(gc.freeze)  # spares the collection that Python would make as it exits
    hide_secrets()
    configure_logging()
    try:
        app(prog_name="benchlake")
    except BenchlakeError as error:
        logging.getLogger("benchlake").error("%s", error)
        sys.exit(2 if isinstance(error, UsageError) else 1)
