"""The folder in which a command keeps its work trees and its progress."""

import fcntl
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from benchlake.models.errors import BenchlakeError


@contextmanager
def locked_folder(folder: Path, *, restart: bool) -> Iterator[BinaryIO]:
    """Lock `folder` and give its progress file. The folder is removed when the work ends, or if the file is empty."""
    path = folder / "progress.jsonl"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        file = path.open("a+b")
    except OSError as error:
        raise BenchlakeError(f"{folder}: {error.strerror}; name another folder with --work-dir") from error
    with file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BenchlakeError(f"the same command is running in {folder}; wait for it, or stop it") from None
        if restart:
            file.truncate(0)
        try:
            yield file
            file.truncate(0)  # not reached after an error or an interruption, so the records stay
        finally:
            if not path.stat().st_size:
                shutil.rmtree(folder, ignore_errors=True)
