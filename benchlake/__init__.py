"""Continuous benchmarking: what regressed, between which builds, and why."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from benchlake.lake import Lake
    from benchlake.models.errors import BenchlakeError, UsageError

__all__ = ["BenchlakeError", "Lake", "UsageError"]
_HOMES = {
    "Lake": "benchlake.lake",
    "BenchlakeError": "benchlake.models.errors",
    "UsageError": "benchlake.models.errors",
}


def __getattr__(name: str) -> object:
    """Import on first use, since every command imports this package."""
    if name not in _HOMES:
        raise AttributeError(f"module 'benchlake' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
