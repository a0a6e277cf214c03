"""How a page says that its address names nothing."""

from collections.abc import Iterable
from difflib import get_close_matches

from benchlake.dash_app.kit import Child

# No path of ours is longer, and the time that matching takes grows with the length.
_COMPARED_CHARACTERS = 100


class NotFoundError(Exception):
    """Raised by a page whose address names nothing. The reader gets `advice` as the page, with status 404."""

    def __init__(self, advice: Child) -> None:
        super().__init__()
        self.advice = advice


def nearest_path(path: str, known: Iterable[str]) -> str:
    """The known path that is most like this one, however little that is."""
    return get_close_matches(path[:_COMPARED_CHARACTERS], known, n=1, cutoff=0)[0]
