"""Settings from `benchlake.toml`, with `BENCHLAKE_*` variables over them."""

import os
import tomllib
from pathlib import Path

import msgspec

from benchlake.models.errors import UsageError
from benchlake.models.settings import Settings

DEFAULT_FILE = "benchlake.toml"


def load_settings(**overrides: object) -> Settings:
    """`BENCHLAKE_CONFIG` names another file. Overrides that are None are ignored."""
    named = os.environ.get("BENCHLAKE_CONFIG")
    path = Path(named or DEFAULT_FILE)
    try:
        values = tomllib.loads(path.read_text("utf-8-sig")) if named or path.exists() else {}
        msgspec.convert(values, Settings)
    except (OSError, ValueError) as error:
        raise UsageError(f"{path}: {error}") from error
    for name in Settings.__struct_fields__:
        if text := os.environ.get(variable := f"BENCHLAKE_{name.upper()}"):
            try:
                values[name] = getattr(msgspec.convert({name: text}, Settings, strict=False), name)
            except msgspec.ValidationError as error:
                raise UsageError(f"{variable}: {error}") from error
    given = {name: value for name, value in overrides.items() if value is not None}
    try:
        return msgspec.convert(values | given, Settings)
    except msgspec.ValidationError as error:
        raise UsageError(str(error)) from error
