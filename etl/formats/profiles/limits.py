"""The limits that bound the time and memory that one profile can take. At these, reading stays under a gigabyte."""

from benchlake.etl.formats.decoding import MAX_FILE_BYTES
from benchlake.etl.workers.memory_claims import claim_memory
from benchlake.models.errors import UnreadableFileError

MAX_PROFILE_BYTES = MAX_FILE_BYTES
"""Of the file, and of its content if it is gzipped."""
MAX_FRAMES = 5_000_000
"""In all the stacks together. A small file can have more, because stacks share their callers."""
MAX_RECORDS = 1_000_000
"""Samples, nodes, events and other records that are read one by one."""
MAX_FUNCTIONS = 200_000
"""As the file names them, so each line of a function may count. Every name goes through the rules of `names`."""
MAX_NAME_CHARACTERS = 20_000_000
"""Of those functions and their files together, which bounds the time that the rules take."""
MAX_CALLS = 500_000
"""Pairs of a caller and a callee in a call graph. Each becomes a stack at least."""
MAX_THREADS = 10_000
"""Of a file that has a profile for each."""
MAX_DEPTH = 1024
"""A deeper stack, which only recursion makes, loses frames from its middle."""
MAX_WEIGHT = 1e30
"""Far above any count of nanoseconds or cycles, and low enough that sums and squares stay finite."""

# The arrays that hold a frame while a profile is built, together
_BYTES_PER_FRAME = 96


def require_at_most(limit: int, count: float, what: str) -> None:
    """Refuse the profile if it has more than `limit` of something."""
    if count > limit:
        raise UnreadableFileError(f"more than the limit of {limit:,} {what}; record for less time or at a lower rate")


def require_room_for_frames(count: float, what: str = "frames") -> None:
    """Refuse the profile if its stacks have too many frames. Call it before making them."""
    require_at_most(MAX_FRAMES, count, what)
    claim_memory(_BYTES_PER_FRAME * int(count))


def require_room_for_lines(content: bytes, limit: int) -> None:
    """Refuse a text that has more than `limit` lines. Call it before splitting the text."""
    # A line ends in either of these, or in both.
    count = content.count(b"\n") + (content.count(b"\r") - content.count(b"\r\n") if b"\r" in content else 0)
    require_at_most(limit, count, "lines")
    require_room_for_frames(count)
