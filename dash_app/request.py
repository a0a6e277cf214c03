"""What a page is asked for. The address is the only state."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from benchlake.dash_app.access import Visitor
from benchlake.dash_app.links import link
from benchlake.etl.analysis.loading import load_snapshot
from benchlake.etl.lake.journal import JournalCache
from benchlake.etl.lake.lake import Lake
from benchlake.etl.queries.output import Rows
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.triage.board import Board, load_board
from benchlake.models.errors import UsageError
from benchlake.models.selection import FILTER_KEYS, TIME_KEYS, Selection
from benchlake.models.settings import Settings

# A second table on a page has a name, and these keys become `name.sort` and so on.
TABLE_KEYS = ("sort", "q", "page")


@dataclass(frozen=True)
class File:
    """A download that is ready as it is, unlike a table, which becomes CSV."""

    data: bytes
    mimetype: str


@dataclass(frozen=True)
class Request:
    lake: Lake
    """For what the snapshot does not hold: trials, histograms and telemetry."""
    path: str
    pairs: tuple[tuple[str, str], ...] = ()
    parts: Mapping[str, str] = field(default_factory=dict)
    """The variables of a path such as `/alerts/<id>`."""
    downloads: dict[str, Callable[[], Rows | File]] = field(default_factory=dict)
    settings: Settings = field(default_factory=Settings)
    visitor: Visitor = field(default_factory=Visitor)
    site_journals: JournalCache | None = None
    site_snapshot: Callable[[], Snapshot] | None = None
    """Without these two, the lake is read afresh."""
    static: bool = False
    """For the report, which has no server behind it: tables are whole, and nobody signs in."""

    @property
    def snapshot(self) -> Snapshot:
        return self.site_snapshot() if self.site_snapshot else load_snapshot(self.lake, self.settings)

    @property
    def journals(self) -> JournalCache:
        """`request.journals.read(JOURNAL)` gives any journal's records without a trip to the lake."""
        return self.site_journals or JournalCache(self.lake)

    @cached_property
    def board(self) -> Board:
        return load_board(self.journals, self.snapshot)

    @property
    def user(self) -> str | None:
        return self.visitor.user

    @property
    def can_write(self) -> bool:
        return self.user is not None

    def get(self, key: str, default: str = "") -> str:
        return dict(self.pairs).get(key, default)

    def get_all(self, key: str) -> list[str]:
        return [value for name, value in self.pairs if name == key]

    def choice(self, key: str, choices: Collection[str]) -> str:
        """One of `choices`; the first is the default."""
        value = self.get(key, next(iter(choices))).lower()
        if value not in choices:
            raise UsageError(f"{key}={value} is not known; use one of: {', '.join(choices)}")
        return value

    @property
    def filters(self) -> list[tuple[str, str]]:
        """The filters and the time range, to carry over to another page."""
        return [(key, value) for key, value in self.pairs if key in FILTER_KEYS or key in TIME_KEYS]

    def selection(self, *options: str) -> Selection:
        """The filters. `options` are the page's own keys; any other unknown key is a usage error."""
        own = {*options, *TIME_KEYS}
        pairs = [pair for pair in self.pairs if pair[0] not in own and pair[0].rpartition(".")[2] not in TABLE_KEYS]
        return Selection.parse(pairs, self.get("since") or None, self.get("until") or None)

    def without(self, *keys: str) -> "Request":
        return replace(self, pairs=tuple(pair for pair in self.pairs if pair[0] not in keys))

    def link(self, **changes: object) -> str:
        """This view with some keys replaced; None removes a key."""
        return link(self.path, self.without(*changes).pairs, **changes)

    def offer(self, filename: str, rows: Callable[[], Rows | File]) -> str:
        """The address of a file. A download runs the page again and then calls `rows`, so the two agree."""
        self.downloads[filename] = rows
        return self.link(download=filename)
