"""How the address asks for values to be shown, the switches for that, and the links that keep it."""

import polars as pl

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child
from benchlake.dash_app.pages.flame_card import FLAME_KEYS
from benchlake.dash_app.pages.trending.axes import HISTORY_AXIS_KEY
from benchlake.dash_app.request import Request
from benchlake.etl.queries.contents import contents
from benchlake.etl.queries.trends.series import DisplayOptions, can_split_by_hosts
from benchlake.models.metrics import METRICS
from benchlake.models.selection import TIME_KEYS

LENS_KEYS = ("normalise", "values", "split", "trials", HISTORY_AXIS_KEY)
"""The keys of the address that say how values are shown."""
VIEW_KEYS = (*LENS_KEYS, "point", "over", *FLAME_KEYS)
"""The keys that every page with trend charts has. `point` opens a sample, and `over` lays another's latency on it."""
VALUES = {"absolute": "Values", "percent": "% of baseline"}
SPLITS = {"none": "Together", "host": "By host"}
WITHOUT_TRIALS = set(METRICS) - {"mrr", "mrr_bandwidth"}
"""Of the metrics that benchlake knows, only MRR has trials to show. Any unknown metric may have them."""


def requested_lens(request: Request) -> DisplayOptions:
    """How the address asks for values to be shown."""
    return DisplayOptions(
        frequencies=request.settings.frequencies if kit.is_on(request, "normalise") else None,
        percent=request.choice("values", VALUES) == "percent",
        split=request.choice("split", SPLITS) == "host",
    )


def lens_keys(request: Request) -> dict[str, str]:
    """The address's LENS_KEYS, for a link to /trending or /test."""
    return _given(request, LENS_KEYS)


def range_keys(request: Request) -> dict[str, str]:
    """The address's time range, for a link to any page that has one."""
    return _given(request, TIME_KEYS)


def range_and_lens(request: Request) -> dict[str, str]:
    """The keys that make /trending or /test show the same times in the same way as this view."""
    return range_keys(request) | lens_keys(request)


def view_switches(request: Request, series: pl.DataFrame, *, values: bool = True) -> Child:
    """The switches for how these series are shown. Without `values`, only those for a view always in percent."""
    can_split = can_split_by_hosts(request.snapshot, series)
    split = kit.segmented(request, "split", SPLITS) if can_split or request.get("split") else None
    if not values:
        return split
    may_have_trials = not WITHOUT_TRIALS.issuperset(series["metric"].unique())
    trials = kit.toggle(request, "trials", "Trials") if may_have_trials or request.get("trials") else None
    return [kit.segmented(request, "values", VALUES), split, normalise_toggle(request, "At 2 GHz"), trials]


def normalise_toggle(request: Request, label: str) -> Child:
    """The switch to values at 2 GHz. None if the lake has nothing to normalise, unless it is on and must go off."""
    is_offered = contents(request.snapshot).network_metrics or kit.is_on(request, "normalise")
    return kit.toggle(request, "normalise", label) if is_offered else None


def _given(request: Request, keys: tuple[str, ...]) -> dict[str, str]:
    return {key: value for key in keys if (value := request.get(key))}
