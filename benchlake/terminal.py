"""Logs and progress, on stderr."""

import logging
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

CONTROL_CHARACTERS = r"[\x00-\x1f\x7f-\x9f]+"


class _OneLine(logging.Handler):
    """File names and causes come from outside, so they may neither break the line nor steer the terminal."""

    def emit(self, record: logging.LogRecord) -> None:
        message = re.sub(CONTROL_CHARACTERS, " ", record.getMessage())
        level = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        stamp = "" if sys.stderr.isatty() else time.strftime("%Y-%m-%dT%H:%M:%SZ ", time.gmtime(record.created))
        print(f"{stamp}{level}{message}", file=sys.stderr)


def configure_logging() -> None:
    for package in ("benchlake", "dash_app", "etl"):
        logger = logging.getLogger(package)
        logger.setLevel(logging.INFO)
        logger.handlers, logger.propagate = [_OneLine()], False


@contextmanager
def progress_bar(first_stage: str) -> Iterator[Callable[[str, int, int], None]]:
    """A function to call with the stage, the builds done and their total. It draws only on a terminal."""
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
            bar.update(task, description=stage, completed=done, total=max(done, total) + 1, count=count)

        yield show
