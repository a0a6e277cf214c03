"""Stopping a lake's writer, or letting another one in, just before a chosen write or delete, on disk or on S3.

with killed_at(7) as steps:
    ingest(lake, source)
if steps.was_reached: ...
"""

import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import pytest

from benchlake.etl.storage.base import Storage
from benchlake.etl.storage.disk import DiskStorage
from benchlake.etl.storage.s3 import S3Storage


class Killed(BaseException):
    """No handler of errors catches it, so only what a killed process has written is left."""


@dataclass
class Steps:
    count: int = 0
    """How many writes and deletes were begun."""
    was_reached: bool = False


@contextmanager
def before_steps(is_chosen, action):
    """Call `action` before each write or delete of this process for whose number, from 0, `is_chosen` is true."""
    steps = Steps()
    lock = threading.Lock()

    def counted(method):
        def step(*arguments):
            with lock:
                number = steps.count
                steps.count += 1
            if is_chosen(number):
                steps.was_reached = True
                action()
            return method(*arguments)

        return step

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(DiskStorage, "create_all", Storage.create_all)  # so that each of its files is a step
        for kind in (DiskStorage, S3Storage):
            for name in ("write", "delete"):
                patch.setattr(kind, name, counted(getattr(kind, name)))
        yield steps


def before_step(number, action):
    """Call `action` before the step of this number. Its own steps are counted too."""
    return before_steps(lambda each: each == number, action)


@contextmanager
def killed_at(number):
    """End the block at the step of this number, if it gets that far. No later step of any thread takes place."""

    def kill():
        raise Killed

    with before_steps(lambda each: each >= number, kill) as steps, suppress(Killed):
        yield steps
