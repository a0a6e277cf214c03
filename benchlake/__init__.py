"""Continuous benchmarking: what regressed, between which builds, and why."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from benchlake.lake import Lake
    from benchlake.models.errors import BenchlakeError, UsageError

__all__ = ["BenchlakeError", "Lake", "UsageError"]
_MODULE_OF = {
    "Lake": "benchlake.lake",
    "BenchlakeError": "benchlake.models.errors",
    "UsageError": "benchlake.models.errors",
}


def __getattr__(name: str) -> object:
    """Import a public name on first use. Every command imports this package, and most need no pandas."""
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'benchlake' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(_MODULE_OF[name]), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
