"""The command that puts a gate's summary on a GitHub pull request."""

import logging
import os
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from benchlake.models.errors import UsageError

app = typer.Typer()
log = logging.getLogger(__name__)


@app.command()
def comment(
    file: Annotated[Path, Argument(metavar="FILE", help="Markdown, as --summary writes it.")],
    key: Annotated[str, Option(metavar="NAME", help="Each key has a comment of its own.")] = "bench",
) -> None:
    """Keep one comment on the GitHub pull request that CI is building. It needs GITHUB_TOKEN."""
    from benchlake.etl.workflows.pull_request_comment import WorkflowRun, keep_comment

    run = WorkflowRun.from_variables(os.environ)
    try:
        text = file.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise UsageError(f"cannot read {file}: {error.strerror}; give the file that --summary wrote") from None
    if not keep_comment(run, key, text):
        log.info("the comment is from a later run, and stays as it is")
