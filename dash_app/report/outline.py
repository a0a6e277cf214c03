"""The optional settings file, which chooses a report's chapters and sections."""

import tomllib
from pathlib import Path

import msgspec

from benchlake.models.errors import UsageError

LARGEST_FILE = 1_000_000


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    title: str
    tags: str
    """A tag expression."""
    views: tuple[str, ...] = ()
    """None named means all that apply."""


class Outline(msgspec.Struct, frozen=True, forbid_unknown_fields=True, rename={"sections": "section"}):
    title: str = ""
    tags: str = ""
    """A tag expression that every result of the report meets."""
    chapters: tuple[str, ...] = ()
    sections: tuple[Section, ...] = ()
    """They take the place of the areas."""


def read_outline(path: Path) -> Outline:
    try:
        with path.open("rb") as file:
            data = file.read(LARGEST_FILE + 1)
        if len(data) > LARGEST_FILE:
            raise ValueError(f"it has more than {LARGEST_FILE:,} bytes")
        return msgspec.convert(tomllib.loads(data.decode("utf-8-sig")), Outline)
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}; give the report's settings file") from error
    except (ValueError, RecursionError) as error:
        cure = "write TOML with title, tags, chapters, and [[section]] tables of title, tags and views"
        raise UsageError(f"{path}: {error}; {cure}") from error
