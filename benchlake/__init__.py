"""Continuous benchmarking: what regressed, between which builds, and why."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from benchlake.lake import Lake
    from models.errors import BenchlakeError, UsageError

__all__ = ["BenchlakeError", "Lake", "UsageError"]
_HOMES = {"Lake": "benchlake.lake", "BenchlakeError": "models.errors", "UsageError": "models.errors"}


def __getattr__(name: str) -> object:
    """Import on first use, since every command imports this package."""
    if name not in _HOMES:
        raise AttributeError(f"module 'benchlake' has no attribute {name!r}")
    from importlib import import_module

    _require_own_packages()
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]


def _require_own_packages() -> None:
    from importlib.util import find_spec
    from pathlib import Path

    for package in ("models", "etl", "dash_app"):
        spec, own = find_spec(package), Path(__file__).parent.parent / package / "__init__.py"
        found = Path(spec.origin or next(iter(spec.submodule_search_locations or ()))) if spec else own
        if found.resolve() != own.resolve():
            cure = "rename it, move it into a package, or run Python with -P"
            raise ImportError(f"{found} hides benchlake's own package {package!r}; {cure}")
