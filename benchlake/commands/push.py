"""The command that uploads a testbed's raw results."""

import logging
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

app = typer.Typer()
log = logging.getLogger(__name__)


@app.command()
def push(
    source: Annotated[Path, Argument(metavar="SOURCE", help="A run's folder, a folder of runs, or one file.")],
    destination: Annotated[str, Argument(metavar="DESTINATION", help="A folder or an s3:// prefix.")],
    job: Annotated[str | None, Option(help="The job's name. Default: from the path.")] = None,
    build: Annotated[str | None, Option(help="The build's name. Default: from the path.")] = None,
    replace: Annotated[bool, Option("--replace", help="Overwrite stored files that differ.")] = False,
    remove: Annotated[bool, Option("--remove", help="Delete the local files once all are verified.")] = False,
) -> None:
    """Upload runs as DESTINATION/JOB/BUILD/..., and verify them.

    Prints each run's address. After a failure, the same command resumes.
    """
    from benchlake.etl.storage import open_storage
    from benchlake.etl.testbed.agent import push as pushing

    report = pushing.push(source, open_storage(destination), pushing.PushOptions(job, build, replace, remove))
    counts = (report.uploaded, report.already_stored, report.removed)
    log.info("uploaded and verified %d files, %d already stored, %d removed here", *counts)
    print(*report.runs, sep="\n")
