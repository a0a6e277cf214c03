"""What a raw file's key says: `<job>/<build>/[csit_<side>/[<n>/]]tests/...`."""

import re
from functools import lru_cache
from typing import NamedTuple

from benchlake.etl.lake.layout import RunId
from benchlake.models.csit.jobs import parse_job
from benchlake.models.redaction.redactor import redact

RESULT_SUFFIXES = (".info.json", ".info.json.gz")
# Names that begin with `._` are the metadata that macOS puts beside a copied file.
_TOOL_FILE = re.compile(
    r"(?!\._)(?:.*\.(?:json|csv|tsv|txt|bench|out|xml)|data\.js)(?:\.gz)?", re.IGNORECASE | re.DOTALL
)
_IGNORED_FOLDERS = {".git", ".venv", ".tox", "node_modules", "site-packages"}
_DOUBLED_SLASH = re.compile("(?<!^s3:)//+")
# A bisect build's `csit_early`, `csit_late` and `csit_mid` are links to its other trees, or copies of them.
LINKED_SIDES = frozenset({"early", "late", "mid"})
# A folder with one of these in it is a build's.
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
# Jobs' names, builds' numbers and files' keys come again and again in a source.
_redacted_name = lru_cache(maxsize=2**14)(redact)


class KeyPosition(NamedTuple):
    """Where a file lies in the key layout."""

    folder: str
    """The URL of the build's folder."""
    key: str
    """What names the file among its run's sources, wherever the build's folder is copied."""
    path: str
    """From `tests/` on, or only the file's name if it is outside such a tree."""
    side: str | None = None
    """With `repeat`, which tree of a per-patch or bisect build the file is in."""
    repeat: int | None = None

    @property
    def is_in_tree(self) -> bool:
        return self.path.startswith("tests/")

    @property
    def run(self) -> RunId:
        return run_of_folder(self.folder)


def run_of_folder(folder: str) -> RunId:
    """The run that the last two parts of a build's folder name."""
    above, _, build = folder.rpartition("/")
    return RunId(_redacted_name(above.rpartition("/")[2]), _redacted_name(build))


def as_text(name: str) -> str:
    """A name with its bytes that are not UTF-8 escaped. A disk allows those, but the lake and the report do not."""
    return name if name.isascii() else name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def as_name(path: str) -> str:
    """A path as a run's manifest stores it: valid text, without secrets."""
    return redact(as_text(path))


def is_result_file(key: str) -> bool:
    """True if the name is that of a result in the key layout."""
    return key.lower().endswith(RESULT_SUFFIXES) and not key.rpartition("/")[2].startswith("._")


def may_be_tool_file(key: str) -> bool:
    """True if, by its name alone, the file may be a benchmark tool's output."""
    *folders, name = key.split("/")
    return bool(_TOOL_FILE.fullmatch(name)) and not is_result_file(key) and _IGNORED_FOLDERS.isdisjoint(folders)


def is_hidden(key: str) -> bool:
    """True for a file such as `.gitkeep`, and for one in a folder such as `.git`."""
    *folders, name = key.split("/")
    return name.startswith(".") or not _IGNORED_FOLDERS.isdisjoint(folders)


def is_in_csit_logs(url: str) -> bool:
    """True if the file lies below a folder that is named like one of CSIT's jobs."""
    return any(parse_job(folder).kind for folder in url.split("/")[:-1])


def locate(url: str) -> KeyPosition:
    """The position of the file at a URL. Outside a `tests` tree, the file's own folder is taken for the build's."""
    url = as_text(_DOUBLED_SLASH.sub("/", url) if "//" in url[5:] else url)
    if match := _IN_TREE.fullmatch(url):
        repeat = int(match["repeat"]) if match["repeat"] else None
        return KeyPosition(match["above"], _redacted_name(match["key"]), match["path"], match["side"], repeat)
    return locate_standalone(url)


def locate_standalone(url: str) -> KeyPosition:
    """The position of a file outside a `tests` tree."""
    folder, _, name = as_text(url).rpartition("/")
    return KeyPosition(folder, redact(name), name)
