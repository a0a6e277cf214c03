"""What a raw file's key says: `<job>/<build>/[csit_<side>/<n>/]tests/...`."""

import re
from typing import NamedTuple

from etl.lake.layout import RunId

RESULT_SUFFIXES = (".info.json", ".info.json.gz")
_DOUBLED_SLASH = re.compile("(?<!^s3:)//+")
# The last `tests` folder, if what follows could be CSIT's tree: a user's own folders may have that name too.
_IN_TREE = re.compile(
    r"(?P<above>.*?)/(?P<key>(?:csit_(?P<side>parent|current)/(?P<repeat>\d{1,6})/)?"
    r"(?P<path>tests/(?!(?:.*/)?tests/)(?:[^/]+/(?:perf|device)/.+|(?:[^/]+/)?[^/]+)))",
    re.DOTALL,
)


class Position(NamedTuple):
    folder: str
    """The URL of the build's folder."""
    key: str
    """What names the file among its run's sources, wherever the build's folder is copied."""
    path: str
    side: str | None = None
    repeat: int | None = None

    @property
    def run(self) -> RunId:
        job, build = ["", "", *self.folder.split("/")][-2:]
        return RunId(job, build)


def as_text(name: str) -> str:
    """A name on disk need not be UTF-8, but all that the lake and the report hold must be."""
    return name if name.isascii() else name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def is_result_file(key: str) -> bool:
    return key.lower().endswith(RESULT_SUFFIXES) and not key.rpartition("/")[2].startswith("._")


def locate(url: str) -> Position:
    """Outside a `tests` tree, the file's own folder is taken for the build's."""
    url = as_text(_DOUBLED_SLASH.sub("/", url) if "//" in url[5:] else url)
    if match := _IN_TREE.fullmatch(url):
        repeat = int(match["repeat"]) if match["repeat"] else None
        return Position(match["above"], match["key"], match["path"], match["side"], repeat)
    folder, _, name = url.rpartition("/")
    return Position(folder, name, name)
