"""Filters, as the command line, the pages and the API spell them."""

import difflib
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta

from benchlake.models import parameters
from benchlake.models.dimension import Aspect
from benchlake.models.dimensions import is_parameter_key, keys_of
from benchlake.models.errors import UsageError
from benchlake.models.times import parse_time

FILTER_KEYS = (
    *("job", "build", "kind", "release", "branch", "commit", "testbed", "host"),
    *keys_of(Aspect.SUBJECT),
    "dut_version",
    *keys_of(Aspect.SETUP),
    *("test", "test_id"),
    *keys_of(Aspect.METHOD),
    *("metric", "tag", "stream", "side"),
    *(key for key in keys_of(Aspect.LOCATION) if key != "testbed"),
    *("unit", "search"),
)
"""The keys that every lake has. Each parameter of its tests adds a `param.NAME`."""
TIME_KEYS = ("since", "until")
SERIES_KEYS = ("metric", "unit")
"""The keys that choose among a test's series. All others choose results."""
LIST_COLUMNS = {"host": "hosts", "tag": "tags"}
"""The keys of which a result has several values, with their columns. Repeating such a key asks for all its values."""
_AGO = re.compile(r"(\d{1,5})([hdw])")
_AGO_UNITS = {"h": "hours", "d": "days", "w": "weeks"}
_LONGEST_SUGGESTED = 100
"""Only this much of a mistyped key is compared with the known ones, since that is slow for long texts."""
_LEAST_SIMILARITY = 0.5
"""A little below difflib's default, because keys are short and one wrong letter counts for much."""


@dataclass(frozen=True)
class Selection:
    """Filters and a period, which together choose results and series.

    Different keys must all match. `a,b` means either, and so does a repeated key, except for LIST_COLUMNS.
    """

    filters: tuple[tuple[str, str], ...] = ()
    """Each key in lower case, with its text."""
    since: datetime | None = None
    until: datetime | None = None
    """The first moment after the period."""
    clock: str = "start_time"
    """The column that `since` and `until` apply to."""
    exact_commits: bool = False
    """Whether `commit` names only the results that measured it, and not also the first that contained it."""

    @staticmethod
    def parse(pairs: Iterable[tuple[str, str]] = (), since: str | None = None, until: str | None = None) -> "Selection":
        """Make a selection from what a user typed. Raises a UsageError for an unknown key or a wrong time."""
        filters = tuple((_parse_key(key), value.strip()) for key, value in pairs)
        start = parse_bound(since, "since")
        end = parse_bound(until, "until")
        if start and end and start >= end:
            raise UsageError(f"since ({since}) is later than until ({until}); swap them")
        return Selection(filters, start, end)

    def values(self, key: str) -> list[str]:
        """The texts given for a key, not yet split at commas."""
        return [value for name, value in self.filters if name == key]

    def without(self, *keys: str) -> "Selection":
        """This selection without its filters for these keys."""
        return replace(self, filters=tuple(pair for pair in self.filters if pair[0] not in keys))

    def on_history(self) -> "Selection":
        """This selection with its period applied to `history_time`, which is the time axis of charts."""
        return replace(self, clock="history_time")

    def narrowed(self, **filters: str) -> "Selection":
        """This selection with these filters in place of those that it has for their keys."""
        return replace(self, filters=(*self.without(*filters).filters, *filters.items()))


def split_pairs(texts: Iterable[str]) -> list[tuple[str, str]]:
    """`KEY=VALUE` texts as pairs."""
    pairs = []
    for text in texts:
        key, separator, value = text.partition("=")
        if not separator:
            raise UsageError(f"the filter {text!r} has no value; write KEY=VALUE, such as testbed=3n-icx")
        pairs.append((key, value))
    return pairs


def parse_bound(text: str | None, name: str) -> datetime | None:
    """Read a date, a time, or an age such as `7d`, as the bound `since` or `until`.

    A typed `until` includes the day or the moment that it names, so the time just after that is returned.
    """
    if not text or not (text := text.strip()):
        return None
    if ago := _AGO.fullmatch(text.lower()):
        return datetime.now(UTC) - timedelta(**{_AGO_UNITS[ago[2]]: int(ago[1])})
    try:
        if len(text) <= len("2026-12-31"):
            start = datetime.combine(date.fromisoformat(text), time(), UTC)
            length = timedelta(days=1)
        else:
            start = parse_time(text)
            length = timedelta(microseconds=1)
        return start + length if name == "until" else start
    except (ValueError, OverflowError):
        raise UsageError(f"{name}: {text!r} is not a time; write 2026-12-31, 2026-12-31T22:30:00Z or 7d") from None


def is_filter_key(key: str) -> bool:
    """Whether a key of an address is one of FILTER_KEYS or names a parameter."""
    return key in FILTER_KEYS or is_parameter_key(key)


def _parse_key(typed: str) -> str:
    """The key in its usual spelling. Raises a UsageError that suggests the nearest if there is no such key.

    Any `param.NAME` passes, since only `unmatched_filters` knows which parameters the lake has.
    """
    key = typed.strip().lower()
    if is_parameter_key(key) and key != parameters.PREFIX:
        return key
    key = key.replace("-", "_")
    if key in FILTER_KEYS:
        return key
    any_parameter = f"{parameters.PREFIX}NAME"
    first_word, _, name = typed.strip().partition(".")
    if first_word.lower().startswith("par") and name:  # such as params.size
        nearest = [parameters.PREFIX + name]
    else:
        nearest = difflib.get_close_matches(key[:_LONGEST_SUGGESTED], FILTER_KEYS, n=1, cutoff=_LEAST_SIMILARITY)
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"the keys are {', '.join(FILTER_KEYS)}, {any_parameter}"
    raise UsageError(f"unknown filter key {typed!r}; {hint}")
