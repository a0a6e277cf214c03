"""The optional settings file, which chooses a report's chapters and sections."""

from pathlib import Path

import msgspec

from benchlake.etl.storage.toml_files import read_toml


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
    """The outline in a TOML file. Raises UsageError if it cannot be read."""
    return read_toml(
        path, Outline, "write TOML with title, tags, chapters, and [[section]] tables of title, tags and views"
    )
