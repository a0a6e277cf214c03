"""What people say of alerts. One journal holds it all, because the order matters."""

import getpass
import re
from datetime import datetime
from typing import Literal, cast, get_args

import msgspec

from benchlake.etl.lake.journal import Journal
from benchlake.models.credentials import redact
from benchlake.models.errors import UsageError

Status = Literal["open", "acknowledged", "expected", "false_alarm", "fixed"]
STATUSES: tuple[Status, ...] = get_args(Status)
"""The most pressing first."""
CLOSED: tuple[Status, ...] = ("expected", "false_alarm", "fixed")
LONGEST_NAME = 200
LONGEST_TEXT = 2000

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


class _Record(msgspec.Struct, frozen=True, omit_defaults=True, tag_field="kind", tag=str.lower):
    time: datetime
    author: str
    ids: tuple[str, ...]
    """Every id that the alert had then, its own first."""


class Triage(_Record, frozen=True):
    """None leaves a field as it was, and an empty text clears it."""

    series: int
    impact: float
    """With `series`, how large the alert was when it was judged."""
    status: Status | None = None
    owner: str | None = None
    note: str | None = None
    bug: str | None = None


class Merge(_Record, frozen=True):
    """The alerts in `ids` become the first of them."""


class Split(_Record, frozen=True):
    new_id: str
    direction: str
    anchors: tuple[tuple[str, int], ...]
    """The changes that leave: a digest of a series' key, and the second at which its first bad result started."""


Record = Triage | Merge | Split
TRIAGE: Journal[Record] = Journal("triage", cast("type[Record]", Record))


def local_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "local"


def parse_status(text: str) -> Status:
    """`False alarm` and `false-alarm` are `false_alarm`."""
    name = re.sub("[ -]", "_", text.strip().lower())
    if name not in STATUSES:
        raise UsageError(f"the status {text[:40]!r} is not known; use one of: {', '.join(STATUSES)}")
    return name


def checked_text(name: str, text: str, longest: int = LONGEST_TEXT) -> str:
    """What a person typed, fit to be kept for good: addresses in it lose their credentials."""
    text = text.replace("\r\n", "\n").strip()
    if len(text) > longest:
        raise UsageError(f"the {name} has {len(text):,} characters; shorten it to {longest:,}")
    if _CONTROL.search(text):
        raise UsageError(f"the {name} has a control character or bytes that are not text; remove them")
    return redact(text)


def checked_name(name: str, text: str) -> str:
    return " ".join(checked_text(name, text, LONGEST_NAME).split())
