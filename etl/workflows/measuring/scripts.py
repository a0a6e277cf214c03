"""Files outside the work trees that the build and the benchmark name, such as a script that is not committed."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path

# A larger file is data or a program: it is not searched for names, and its size and time stand for its content.
LARGEST_SCRIPT_BYTES = 100_000
# Scripts can name each other without end, so no more are searched once this many files are known.
MOST_FILES = 200
_WORD = re.compile(r"""[^\s"'`;&|<>()=,\\]+""")
_QUOTED = re.compile(r"""(?<=["'])/[^"'\n]+""")  # an absolute path in quotes, which may hold spaces


def named_files(texts: Iterable[str]) -> list[Path]:
    """The files that these commands name by an absolute path or through PATH, and those that such scripts name."""
    found = []
    for text in texts:
        expanded = os.path.expandvars(text)
        programs = filter(None, map(shutil.which, _WORD.findall(expanded)))
        found += [*_files_in(expanded), *filter(Path.is_absolute, map(Path, programs))]
    found = list(dict.fromkeys(found))
    for path in found:  # the list grows as scripts are read
        if len(found) < MOST_FILES and (script := _read_script(path)):
            found += [each for each in dict.fromkeys(_files_in(os.fsdecode(script))) if each not in found]
    return found


def digests(files: Iterable[Path]) -> dict[str, str]:
    """By path, a text that changes when the file does. A file that is gone has none."""
    # A path need not be valid UTF-8, which the progress file's JSON must be, so it is escaped.
    return {ascii(str(path))[1:-1]: _digest(path) for path in files if path.is_file()}


def _files_in(text: str) -> Iterator[Path]:
    """The existing files that the text, or any word of it, names by an absolute path."""
    for word in (text, *_WORD.findall(text), *_QUOTED.findall(text)):
        with suppress(OSError, RuntimeError, ValueError):  # most words are no path, and some cannot be one
            if (path := Path(word).expanduser()).is_absolute() and path.is_file():
                yield path


def _read_script(path: Path) -> bytes | None:
    """The file's content, if it is a short text that can be read."""
    if not 0 < path.stat().st_size <= LARGEST_SCRIPT_BYTES or not os.access(path, os.R_OK):
        return None
    content = path.read_bytes()
    return None if b"\0" in content else content


def _digest(path: Path) -> str:
    status = path.stat()
    script = _read_script(path)
    return blake2b(script, digest_size=8).hexdigest() if script else f"{status.st_size} {status.st_mtime_ns}"
