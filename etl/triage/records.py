"""The stored records of triage, and the checks of what people type into any record.

Statuses, merges, splits and undos share one journal, because their order matters.
"""

import getpass
import re
from datetime import datetime
from hashlib import blake2b
from typing import Literal, cast, get_args

import msgspec

from benchlake.etl.lake.journal import Journal
from benchlake.models.errors import UsageError
from benchlake.models.redaction.redactor import redact

AlertStatus = Literal["open", "acknowledged", "expected", "false_alarm", "fixed"]
STATUSES: tuple[AlertStatus, ...] = get_args(AlertStatus)
"""The most pressing first."""
CLOSED: tuple[AlertStatus, ...] = ("expected", "false_alarm", "fixed")
"""The statuses of an alert that needs no more attention."""
TEXT_FIELDS = ("owner", "note", "bug")

Anchor = tuple[str, int]
"""Identifies a change: a digest of its series' key, and the second at which its first bad result started."""

# A journal is kept for good and read whole, so what goes into it is limited.
LONGEST_NAME = 200
LONGEST_TEXT = 2000
_LONGEST_ADDRESS = 8000

_WEB_LINK = re.compile(r"(https?)(://[^\s/?#\\]\S*)", re.IGNORECASE)
# Control characters other than tab and newline, and the surrogates that stand for bytes that are not UTF-8.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


# A subclass is stored under its name in lower case, so it cannot be renamed without a `tag`.
class _TriageEntry(msgspec.Struct, frozen=True, omit_defaults=True, tag_field="kind", tag=str.lower):
    time: datetime
    author: str
    ids: tuple[str, ...]
    """Every id that the alert had then, its own first."""

    @property
    def edit(self) -> str:
        """The id of the edit, such as `e07c1d94a2b`. The records that one call writes share their time, and so this."""
        return "e" + blake2b(self.time.isoformat().encode(), digest_size=5).hexdigest()

    @property
    def concerned_ids(self) -> tuple[str, ...]:
        """The ids of the alerts in whose history it belongs."""
        return self.ids


class Triage(_TriageEntry, frozen=True):
    """Sets an alert's status, owner, note or bug link. None leaves a field as it was, and an empty text clears it."""

    series: int
    impact: float
    """With `series`, how large the alert was when it was judged."""
    status: AlertStatus | None = None
    owner: str | None = None
    note: str | None = None
    bug: str | None = None
    newest: datetime | None = None
    """Where the newest run of its series stood in the history. Only later runs can refute a fix."""
    had_recovered: bool = False
    """Whether its series were back when it was judged. A status then holds in spite of that."""


class Merge(_TriageEntry, frozen=True):
    """The alerts in `ids` become the first of them."""


class Split(_TriageEntry, frozen=True):
    """Some changes leave the alert in `ids`, and become the alert `new_id`."""

    new_id: str
    direction: str
    anchors: tuple[Anchor, ...]
    """The changes that leave."""
    staying: tuple[Anchor, ...] = ()
    """Some of the changes that stay."""
    filters: tuple[tuple[str, str], ...] = ()
    since: datetime | None = None
    until: datetime | None = None
    test_ids: tuple[str, ...] = ()
    """These four are what the author selected. A series that joins the alert later leaves too if they select it."""
    taken: tuple[str, ...] = ()
    """The ids of the merged alerts that leave whole. `new_id` is then the first of them."""
    only_parts: bool = False
    """Whether nothing leaves but those."""

    @property
    def concerned_ids(self) -> tuple[str, ...]:
        return (*self.ids, self.new_id)

    @property
    def staying_ids(self) -> tuple[str, ...]:
        return tuple(name for name in self.ids if name not in self.taken)


class Undo(_TriageEntry, frozen=True):
    """Takes back an edit of the alerts in `ids`."""

    undone: str
    """The `edit` of the records that no longer count."""


TriageRecord = Triage | Merge | Split | Undo
TRIAGE: Journal[TriageRecord] = Journal("triage", cast("type[TriageRecord]", TriageRecord))


def local_user() -> str:
    """The login name of this process's user, as the author of a record."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "local"


def author_name(given: str | None) -> str:
    """The name that someone gave, once it is checked, or else the user's login name."""
    return checked_name("author", given or "") or local_user()


def parse_status(text: str) -> AlertStatus:
    """The status that a person typed, in any spelling: `False alarm` and `false-alarm` are `false_alarm`."""
    name = re.sub("[ -]", "_", text.strip().lower())
    if name not in STATUSES:
        raise UsageError(f"the status {text[:40]!r} is not known; use one of: {', '.join(STATUSES)}")
    return name


def checked_text(name: str, text: str, longest: int = LONGEST_TEXT) -> str:
    """The typed text, stripped and without the credentials of any address in it.

    Text that is too long or not printable is an error, which calls the field `name`.
    """
    text = text.replace("\r\n", "\n").strip()
    if len(text) > longest:
        raise UsageError(f"the {name} has {len(text):,} characters; shorten it to {longest:,}")
    if _CONTROL.search(text):
        raise UsageError(f"the {name} has a control character or bytes that are not text; remove them")
    return redact(text)


def checked_name(name: str, text: str) -> str:
    """Like `checked_text`, for a short text on one line."""
    return " ".join(checked_text(name, text, LONGEST_NAME).split())


def checked_address(query: str) -> str:
    """The query of a page's address, which a record keeps so that a search can lead back to it."""
    if len(query) > _LONGEST_ADDRESS or _CONTROL.search(query):
        raise UsageError(f"the filters are not text of at most {_LONGEST_ADDRESS:,} characters; use fewer")
    return query


def checked_link(typed: str) -> str:
    """The typed bug link, which must be empty or a web address, since pages make it a link."""
    if not (text := checked_text("bug link", typed)):
        return ""
    if not (link := _WEB_LINK.fullmatch(text)):
        raise UsageError("the bug link is not a web address; give one that starts with https:// or http://")
    return link[1].lower() + link[2]
