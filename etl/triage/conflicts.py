"""Finds out whether an edit would undo what someone else wrote while it was being typed."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from benchlake.models.errors import UsageError

# Enough to recognise a text in a one-line message. The page has it in full.
_LONGEST_QUOTE = 80


class EditConflictError(UsageError):
    """Someone else has changed the same field to something else."""


class FieldEdit(NamedTuple):
    """A field that someone wants to change, and what it holds by now."""

    label: str
    was: str
    """What the field had when the edit began."""
    wanted: str
    stored: str
    stored_by: str
    check: Callable[[str], str]
    """Gives a typed text as it is stored."""

    def is_conflict(self) -> bool:
        # `was` may be the user's own last save as they typed it, such as with a space at its end.
        return self.stored not in (self.was, self.wanted) and self.stored != self.check(self.was)


def refuse_conflicts(edits: Sequence[FieldEdit]) -> None:
    """Raise EditConflictError if any of these edits would replace a value that its author has not seen."""
    if changes := [_describe(edit) for edit in edits if edit.is_conflict()]:
        raise EditConflictError(
            f"nothing was saved, because meanwhile {' and '.join(changes)}; "
            "save again to put yours in its place, or discard your changes"
        )


def _describe(edit: FieldEdit) -> str:
    if not (text := " ".join(edit.stored.split())):
        return f"{edit.stored_by} cleared the {edit.label}"
    quote = text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "…"
    return f"{edit.stored_by} set the {edit.label} to “{quote}”"
