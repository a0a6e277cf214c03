"""The errors that every reader of profiles raises."""

from benchlake.models.errors import UnreadableFileError


class EmptyProfileError(UnreadableFileError):
    """The profile is sound, but no sample was taken, as when a process ends at once."""

    def __init__(self, message: str = "the profile has no samples; let the program run for longer") -> None:
        super().__init__(message)


def damaged(cause: str) -> UnreadableFileError:
    """The error for a profile that breaks its format's rules."""
    return UnreadableFileError(f"a damaged profile: {cause}; copy or record it again")
