"""What a raw file's key says: `<job>/<build>/[csit_<side>/[<n>/]]tests/...`."""

import re
from typing import NamedTuple

from benchlake.etl.lake.layout import RunId
from benchlake.models.credentials import redact
from benchlake.models.csit.job_names import parse_job

RESULT_SUFFIXES = (".info.json", ".info.json.gz")
_TOOL_FILE = re.compile(r"(?!\._).*\.(?:json|csv|tsv|txt|bench|out)(?:\.gz)?", re.IGNORECASE | re.DOTALL)
_NEVER_RESULTS = {".git", ".venv", ".tox", "node_modules", "site-packages"}
_DOUBLED_SLASH = re.compile("(?<!^s3:)//+")
# A bisect build's `csit_early`, `csit_late` and `csit_mid` are links to its other trees, or copies of them.
LINKED_SIDES = frozenset({"early", "late", "mid"})
TREE_FOLDERS = frozenset(
    {"tests", *(f"csit_{side}" for side in ("parent", "current", "earliest", "latest", "middle", *LINKED_SIDES))}
)
# The last `tests` folder, if what follows could be CSIT's tree: a user's own folders may have that name too.
_IN_TREE = re.compile(
    r"(?P<above>.*?)/(?P<key>(?:csit_(?P<side>parent|current|earliest|latest|middle|early|late|mid)/"
    r"(?:(?P<repeat>\d{1,6})/)?)?"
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
    def is_in_tree(self) -> bool:
        return self.path.startswith("tests/")

    @property
    def run(self) -> RunId:
        job, build = ["", "", *self.folder.split("/")][-2:]
        return RunId(redact(job), redact(build))


def as_text(name: str) -> str:
    """A name on disk need not be UTF-8, but all that the lake and the report hold must be."""
    return name if name.isascii() else name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def as_name(path: str) -> str:
    """What a run calls one of its files."""
    return redact(as_text(path))


def is_result_file(key: str) -> bool:
    return key.lower().endswith(RESULT_SUFFIXES) and not key.rpartition("/")[2].startswith("._")


def may_be_tool_file(key: str) -> bool:
    """By its name alone."""
    *folders, name = key.split("/")
    return bool(_TOOL_FILE.fullmatch(name)) and not is_result_file(key) and _NEVER_RESULTS.isdisjoint(folders)


def is_in_csit_logs(url: str) -> bool:
    return any(parse_job(folder).kind for folder in url.split("/")[:-1])


def locate(url: str) -> Position:
    """Outside a `tests` tree, the file's own folder is taken for the build's."""
    url = as_text(_DOUBLED_SLASH.sub("/", url) if "//" in url[5:] else url)
    if match := _IN_TREE.fullmatch(url):
        repeat = int(match["repeat"]) if match["repeat"] else None
        return Position(match["above"], redact(match["key"]), match["path"], match["side"], repeat)
    return locate_loose(url)


def locate_loose(url: str) -> Position:
    folder, _, name = as_text(url).rpartition("/")
    return Position(folder, redact(name), name)
