"""The limits that bound the time and memory that one profile can take."""

from benchlake.etl.formats.decoding import MAX_FILE_BYTES
from benchlake.etl.workers.memory_claims import claim_memory
from benchlake.models.errors import UnreadableFileError

MAX_PROFILE_BYTES = MAX_FILE_BYTES
"""Of the file, and of its content if it is gzipped."""
MAX_FRAMES = 10_000_000
"""In all the stacks together. A small file can have more, because stacks share their callers."""
MAX_RECORDS = 2_000_000
"""Samples, nodes, events and other records that are read one by one."""
MAX_FUNCTIONS = 200_000
"""As the file names them, so each line of a function may count. Every name goes through the rules of `names`."""
MAX_DEPTH = 1024
"""A deeper stack, which only recursion makes, loses frames from its middle."""
MAX_WEIGHT = 1e30
"""Far above any count of nanoseconds or cycles, and low enough that sums and squares stay finite."""

# The arrays that hold a frame while a profile is built, together
_BYTES_PER_FRAME = 64


def require_at_most(limit: int, count: float, what: str) -> None:
    """Refuse the profile if it has more than `limit` of something."""
    if count > limit:
        raise UnreadableFileError(f"more than the limit of {limit:,} {what}; record for less time or at a lower rate")


def require_room_for_frames(count: float) -> None:
    """Refuse the profile if its stacks have too many frames. Call it before making them."""
    require_at_most(MAX_FRAMES, count, "frames")
    claim_memory(_BYTES_PER_FRAME * int(count))


def damaged(cause: str) -> UnreadableFileError:
    """The error for a profile that breaks its format's rules."""
    return UnreadableFileError(f"a damaged profile: {cause}; copy or record it again")
