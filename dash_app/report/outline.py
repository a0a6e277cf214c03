"""The optional settings file, which chooses a report's chapters and sections."""

from pathlib import Path

import msgspec

from benchlake.etl.storage.toml_files import read_toml


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A `[[section]]` of the settings file: results that are shown together, on each testbed."""

    title: str
    tags: str
    """The tag expression that selects its results."""
    views: tuple[str, ...] = ()
    """The views of the releases page to draw. If it is empty, all that apply are drawn."""


class Outline(msgspec.Struct, frozen=True, forbid_unknown_fields=True, rename={"sections": "section"}):
    """The whole settings file. Every key is optional."""

    title: str = ""
    tags: str = ""
    """A tag expression that every result of the report meets."""
    chapters: tuple[str, ...] = ()
    sections: tuple[Section, ...] = ()
    """If there are any, results are grouped by these and not by area."""


def read_outline(path: Path) -> Outline:
    """The outline in a TOML file. Raises UsageError if it cannot be read."""
    return read_toml(
        path, Outline, "write TOML with title, tags, chapters, and [[section]] tables of title, tags and views"
    )
