"""Settings from `benchlake.toml`, with `BENCHLAKE_*` variables over them."""

import os
from pathlib import Path

import msgspec

from benchlake.etl.storage.toml_files import read_toml
from benchlake.models.errors import UsageError
from benchlake.models.settings import Settings

DEFAULT_FILE = "benchlake.toml"


def load_settings(**overrides: object) -> Settings:
    """The settings: `overrides` win over variables, and those over the file. Overrides that are None are ignored."""
    given = {name: value for name, value in overrides.items() if value is not None}
    values = msgspec.structs.asdict(_read_file()) | _read_variables() | given
    try:
        return msgspec.convert(values, Settings)
    except msgspec.ValidationError as error:
        raise UsageError(str(error)) from error


def _read_file() -> Settings:
    """The settings in the file that `BENCHLAKE_CONFIG` names, or else in DEFAULT_FILE if that exists."""
    named = os.environ.get("BENCHLAKE_CONFIG")
    path = Path(named or DEFAULT_FILE)
    # Unlike `Path.exists`, this does not raise in a working folder that cannot be searched.
    if named or os.path.exists(path):  # noqa: PTH110
        return read_toml(path, Settings, "see Settings in the reference")
    return Settings()


def _read_variables() -> dict[str, object]:
    """The settings that `BENCHLAKE_*` variables state, each as its proper type."""
    values = {}
    for name in Settings.__struct_fields__:
        variable = f"BENCHLAKE_{name.upper()}"
        if text := os.environ.get(variable):
            try:
                values[name] = getattr(msgspec.convert({name: text}, Settings, strict=False), name)
            except msgspec.ValidationError as error:
                raise UsageError(f"{variable}: {error}") from error
    return values
