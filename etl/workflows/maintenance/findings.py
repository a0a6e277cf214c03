"""What `verify` reports."""

from typing import Literal, NamedTuple

import msgspec

ASIDE_FOLDER = "damaged"
"""Where the lake keeps a copy of a damaged file that was replaced."""

FindingKind = Literal["repaired", "lost", "accepted", "failed", "skipped"]


class LakeFinding(msgspec.Struct, frozen=True):
    """One line of the report: what was wrong with a file, and what became of that."""

    kind: FindingKind
    url: str
    cause: str


class Loss(NamedTuple):
    """A file whose content cannot be derived, and is gone in whole or in part."""

    key: str
    cause: str
    result_ids: frozenset[str] = frozenset()
    """The results that lack their rows. Empty for a results file and a profile, which are lost whole."""
    is_new: bool = False
    """True if no earlier `verify` can have seen this loss."""
