"""What a page is asked for. The address is the only state."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace

from benchlake.dash_app.access import Visitor
from benchlake.dash_app.links import ViewLink, link
from benchlake.etl.queries.output import Rows
from benchlake.etl.queries.table.context import ReadContext
from benchlake.models.dimensions import is_parameter_key
from benchlake.models.errors import UsageError
from benchlake.models.selection import TIME_KEYS, Selection, is_filter_key

# A second table on a page has a name, and these keys become `name.sort` and so on.
TABLE_KEYS = ("sort", "q", "page")
HISTORY_KEY = "history"
"""With the value `all`, any page covers the whole of a long history."""


@dataclass(frozen=True)
class ReadyFile:
    """A download that is ready as it is, unlike a table, which becomes CSV."""

    data: bytes
    mimetype: str


@dataclass(frozen=True)
class Request(ReadContext):
    """An address and who asks for it, together with the lake that it is answered from."""

    path: str
    pairs: tuple[tuple[str, str], ...] = ()
    """The keys and values of the address's query, or the fields of a form."""
    parts: Mapping[str, str] = field(default_factory=dict)
    """The variables of a path such as `/alerts/<id>`."""
    downloads: dict[str, Callable[[], Rows | ReadyFile]] = field(default_factory=dict)
    """What the page has offered for download so far, by file name."""
    visitor: Visitor = field(default_factory=Visitor)
    static: bool = False
    """For the report, which has no server behind it: tables are whole, and nobody signs in."""
    rejected: tuple[tuple[str, str], ...] = ()
    """The pairs of the address that have a mistake. The page is drawn without them."""

    @property
    def user(self) -> str | None:
        return self.visitor.user

    @property
    def can_write(self) -> bool:
        return self.user is not None

    def get(self, key: str, default: str = "") -> str:
        """The key's value; of a repeated key, the last."""
        return dict(self.pairs).get(key, default)

    def typed(self, key: str) -> str:
        """The key's value as the address has it, even if it was rejected. A field shows this, to be corrected."""
        return dict(self.rejected).get(key) or self.get(key)

    def is_rejected(self, key: str) -> bool:
        return key in dict(self.rejected)

    def get_all(self, key: str) -> list[str]:
        return [value for name, value in self.pairs if name == key]

    def choice(self, key: str, choices: Collection[str]) -> str:
        """The key's value, which must be one of `choices`. The first is the default."""
        value = self.get(key, next(iter(choices))).lower()
        if value not in choices:
            raise UsageError(f"{key}={value} is not known; use one of: {', '.join(choices)}")
        return value

    @property
    def filters(self) -> list[tuple[str, str]]:
        """The filters and the time range, to carry over to another page."""
        return [(key, value) for key, value in self.pairs if is_filter_key(key) or key in TIME_KEYS]

    def selection(self, *options: str) -> Selection:
        """The filters. `options` are the page's own keys; any other unknown key is a usage error."""
        own = {*options, *TIME_KEYS, HISTORY_KEY}
        pairs = [(key, value) for key, value in self.pairs if key not in own and not _is_table_key(key)]
        return Selection.parse(pairs, self.get("since") or None, self.get("until") or None)

    def without(self, *keys: str) -> "Request":
        return replace(self, pairs=tuple(pair for pair in self.pairs if pair[0] not in keys))

    def link(self, **changes: object) -> str:
        """This view with some keys replaced; None removes a key."""
        return ViewLink(link(self.path, self.without(*changes).pairs, **changes), changes)

    def offer(self, filename: str, rows: Callable[[], Rows | ReadyFile]) -> str:
        """Offer a download, and return its address. That runs the page again and calls `rows`, so the two agree."""
        self.downloads[filename] = rows
        return self.link(download=filename)


def _is_table_key(key: str) -> bool:
    """True for `sort` and `jobs.sort`, but not for `param.sort`, which filters on a test's parameter."""
    return key.rpartition(".")[2] in TABLE_KEYS and not is_parameter_key(key)
