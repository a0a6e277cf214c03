"""What one row of the table of dimensions says. The table itself is in `dimensions`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # The command line reads the filter keys before it knows that it needs polars.
    import polars as pl


class Aspect(Enum):
    """What a dimension says about a test. Menus and columns of one aspect stand together."""

    SUBJECT = auto()
    """What is tested, such as a program or one of its features."""
    METHOD = auto()
    """How it is measured. Tests that differ only in this share one test page."""
    SETUP = auto()
    """The conditions under which it runs."""
    LOCATION = auto()
    """Where it runs, or where its code is."""


class NameLength(IntEnum):
    """How much of a test's description a name has room for."""

    BRIEF = auto()
    """A hover text or a drawer's title."""
    USUAL = auto()
    """A link in a list of tests."""
    DETAILED = auto()
    """A row of a comparison."""
    COMPLETE = auto()
    """A card's subtitle, or a legend before it is cut down to what differs."""


@dataclass(frozen=True)
class Dimension:
    """One way in which tests differ."""

    key: str
    """Its filter key."""
    label: str
    """Its name in a menu or a column's header."""
    plural: str
    """Its name after a count, as in "4 frame sizes"."""
    source: str | None = None
    """The column that `read` takes its text from, such as `test_id` or `tags`.

    Without one, the lake stores the values in a column named `key`.
    """
    read: Callable[[str], str | None] | None = None
    aspect: Aspect = Aspect.SETUP
    menu_rank: int | None = None
    """Its place among the menus of its aspect. Those without one come last."""
    named_from: NameLength | None = None
    """The shortest kind of name that shows its value. None keeps it out of names."""
    short_label: str | None = None
    """Its header in a table of many columns, if `label` is too wide."""
    is_whole_word: bool = False
    """Whether a search for one of its values finds only that value, and no name that merely contains it."""
    respell: Callable[[str], str] | None = None
    """Turns another spelling of a value, in lower case, into the stored one."""
    unlisted_with: str | None = None
    """A column. The values of the tests that have it are left out of this dimension's menu."""

    @property
    def column(self) -> str:
        """The column that a row needs for its value to be known."""
        return self.source or self.key

    def value(self, row: Mapping[str, Any]) -> str | None:
        """Its value in one row; None if the test has none, or if the row lacks the column."""
        text: str | None = row.get(self.column)
        return self.read(text) if self.read and text is not None else text

    def values(self, rows: "pl.DataFrame") -> "pl.Series":
        """Its value in each row of `snapshot.results`, `tests` or `series`; null where the test has none."""
        if self.read is None:
            return rows[self.key]
        texts = rows[self.column].cast(str)
        found = {text: self.read(text) for text in texts.drop_nulls().unique()}
        if not found:
            return texts.alias(self.key)
        return texts.replace_strict(found, default=None, return_dtype=texts.dtype).alias(self.key)
