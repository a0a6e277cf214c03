"""Reading the TOML files that users write: settings, test plans and report outlines."""

import tomllib
from pathlib import Path
from typing import TypeVar

import msgspec

from benchlake.models.errors import UsageError

T = TypeVar("T")

# People write these files by hand, so a larger one was named by mistake.
MAX_MEGABYTES = 1


def read_toml(path: Path, record_type: type[T], cure: str) -> T:
    """The file as a `record_type`. Any fault raises a UsageError that names the file and ends with `cure`."""
    limit = MAX_MEGABYTES << 20
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
        if len(content) > limit:
            raise ValueError(f"larger than the limit of {MAX_MEGABYTES} MB")
        return msgspec.convert(tomllib.loads(content.decode("utf-8-sig")), record_type)
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}; {cure}") from error
    except RecursionError as error:
        raise UsageError(f"{path}: nested too deeply; {cure}") from error
    except ValueError as error:
        raise UsageError(f"{path}: {error}; {cure}") from error
