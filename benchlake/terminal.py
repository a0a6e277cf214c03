"""Logs and progress, on stderr."""

import logging
import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr
from typing import Any, TextIO

from benchlake.models.redaction.redactor import Redactor, redactor_for

# They could break a line or steer the terminal, so they are replaced in any text from outside that is printed.
CONTROL_CHARACTERS = r"[\x00-\x1f\x7f-\x9f]+"


class _RedactedStream:
    """Stands in for stderr, so that usage errors, tracebacks and libraries' logs lose their secrets as ours do."""

    def __init__(self, stream: TextIO, redactor: Redactor) -> None:
        self.unredacted = stream
        self._redactor = redactor

    def write(self, text: str) -> int:
        # Click tells a binary stream from a text stream by trying to write bytes, which must fail in the usual way.
        return self.unredacted.write(self._redactor.text(text) if isinstance(text, str) else text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.unredacted, name)


def hide_secrets() -> None:
    """Redact all that is written to stderr from here on: secret variables' values, and credentials in addresses."""
    arguments = [word.partition("=")[2] if word.startswith("--") else word for word in sys.argv[1:]]
    sys.stderr = _RedactedStream(sys.stderr, redactor_for(os.environ, arguments))


@contextmanager
def showing_secrets() -> Iterator[None]:
    """Suspend `hide_secrets`, for a line whose purpose is to hand a secret to the user."""
    with redirect_stderr(getattr(sys.stderr, "unredacted", sys.stderr)):
        yield


class _OneLineHandler(logging.Handler):
    """Prints each record as one line without control characters. Off a terminal, the line starts with the time."""

    def emit(self, record: logging.LogRecord) -> None:
        message = re.sub(CONTROL_CHARACTERS, " ", record.getMessage())
        level = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        stamp = "" if sys.stderr.isatty() else time.strftime("%Y-%m-%dT%H:%M:%SZ ", time.gmtime(record.created))
        print(f"{stamp}{level}{message}", file=sys.stderr)


def configure_logging() -> None:
    """Send benchlake's log, from INFO up, to stderr."""
    logger = logging.getLogger("benchlake")
    logger.setLevel(logging.INFO)
    logger.handlers = [_OneLineHandler()]
    logger.propagate = False


@contextmanager
def progress_bar(first_stage: str) -> Iterator[Callable[[str, int, int], None]]:
    """Show a progress bar if stderr is a terminal. Yields a function of the stage, the builds done and their total."""
    if not sys.stderr.isatty():
        yield lambda stage, done, total: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = ("{task.description}", BarColumn(), "{task.fields[count]}", TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(first_stage, total=None, count="")

        def show(stage: str, done: int, total: int) -> None:
            count = f"{done}/{max(done, total)} builds" if total else ""
            # One more than the builds, because rich stops the clock of a full bar, and later stages follow.
            bar.update(task, description=stage, completed=done, total=max(done, total) + 1, count=count)

        yield show
