"""The token that a server makes for the user who runs it, where the settings name no other way to sign in."""

import fcntl
import logging
import os
import secrets
import stat
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from benchlake.models.settings import Settings

QUERY_KEY = "token"
# Nothing limits attempts to sign in, so a token must be too long to guess.
SHORTEST_TOKEN = 16
_TOKEN_BYTES = 24

log = logging.getLogger(__name__)


class OwnToken(NamedTuple):
    value: str
    file: Path | None
    """None if it could not be kept, so that it ends with this process."""


def own_token(settings: Settings) -> OwnToken | None:
    """The user's token, which is made on first use. None if the settings say who may write."""
    if settings.read_only or settings.write_token or settings.user_header:
        return None
    for folder in _folders():
        with suppress(OSError):
            return OwnToken(_read_or_make(folder / "token"), folder / "token")
    return _temporary_token()


def _folders() -> Iterator[Path]:
    """Where the token may be kept, the best first. The second is for a read-only or missing home, as in a container."""
    state = Path(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state"))  # noqa: PTH111 - never raises
    if state.is_absolute():
        yield state / "benchlake"
    with suppress(OSError):
        yield Path(tempfile.gettempdir(), f"benchlake-{os.geteuid()}")


def _read_or_make(file: Path) -> str:
    """The token in the file. One that is missing, short or readable by others is replaced by a new one.

    Raises OSError unless the folder is this user's alone.
    """
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = os.open(file.parent, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        if not _is_ours(os.fstat(folder), denied=stat.S_IWGRP | stat.S_IWOTH):
            raise PermissionError(f"others can write to {file.parent}")
        fcntl.flock(folder, fcntl.LOCK_EX)  # servers that start together must end up with one token
        with suppress(FileNotFoundError, UnicodeError):
            token = file.read_text("ascii").strip()
            if len(token) >= SHORTEST_TOKEN and _is_ours(file.stat(), denied=stat.S_IRWXG | stat.S_IRWXO):
                return token
        token = secrets.token_hex(_TOKEN_BYTES)
        file.unlink(missing_ok=True)
        file.touch(mode=0o600, exist_ok=False)
        file.write_text(f"{token}\n")
        return token
    finally:
        os.close(folder)


def _is_ours(status: os.stat_result, denied: int) -> bool:
    """True if this user owns the file, and it has none of the permissions `denied`."""
    return status.st_uid == os.geteuid() and not status.st_mode & denied


@cache
def _temporary_token() -> OwnToken:
    """A token that is kept only in memory. It is cached, so that a forked worker has the one that was printed."""
    log.warning("no private folder can be written, so a sign-in ends with this server; set XDG_STATE_HOME to one")
    return OwnToken(secrets.token_hex(_TOKEN_BYTES), None)
