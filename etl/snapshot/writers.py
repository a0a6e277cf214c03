"""Letting the readers of a lake on disk know that an ingest is running, and will publish a snapshot when it ends.

Each ingest locks a file of its own. The kernel frees the lock when its holder dies.
"""

import fcntl
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import filterfalse
from pathlib import Path

from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.snapshot.files import FOLDER

_SUFFIX = ".writing"


@contextmanager
def writing(lake: LakeStore) -> Iterator[None]:
    """Mark the lake as being written while in this block. On S3, or where the mark cannot be made, it does nothing."""
    with ExitStack() as held:
        if not lake.storage.is_remote:
            path = Path(lake.storage.url_of(f"{FOLDER}/{secrets.token_hex(8)}{_SUFFIX}"))
            with suppress(OSError):
                for left in filterfalse(_is_locked, _marks(lake)):  # by an ingest that was killed
                    left.unlink(missing_ok=True)
                fcntl.flock(held.enter_context(path.open("wb")), fcntl.LOCK_EX)
                held.callback(path.unlink, missing_ok=True)
        yield


def is_being_written(lake: LakeStore) -> bool:
    """True while some live process is inside `writing`."""
    return any(map(_is_locked, _marks(lake)))


def _marks(lake: LakeStore) -> list[Path]:
    return list(Path(lake.storage.url_of(FOLDER)).glob(f"*{_SUFFIX}"))


def _is_locked(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
