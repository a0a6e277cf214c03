"""Latency by percentile, as the histogram has it: steps, on an axis that gives each further nine the same room."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from benchlake.dash_app.kit import Child, Figure, SeriesStyle, escape_label, legend, series_style
from benchlake.models.csit.metrics import LOADS
from benchlake.models.histograms import percentile_curve
from benchlake.models.units import scale_for

TICKS = ("0", "90", "99", "99.9", "99.99", "99.999", "99.9999")
"""The percentiles on the x axis. Percentile p lies at 1 / (1 - p / 100), so these lie at 1, 10, 100 and so on."""
_AXIS_END = 10.0 ** (len(TICKS) - 1)
_MICROSECOND = 1e-6


class Curve(NamedTuple):
    """One latency histogram, and how to draw it."""

    name: str
    encoded: str
    """An HdrHistogram of microseconds."""
    style: SeriesStyle
    dash: str = "solid"
    factor: float = 1.0
    """What each latency is multiplied by, to normalise it."""


def load_curves(
    histograms: Mapping[str, str], direction: str, run: str = "", *, dash: str = "solid", factor: float = 1.0
) -> list[Curve]:
    """A curve for each load at which a result has a histogram in this direction.

    A load has the same colour in every figure. `run` is added to each name, after a comma.
    """
    return [
        Curve(f"{load}% load" + (f", {run}" if run else ""), encoded, series_style(number), dash, factor)
        for number, load in enumerate(LOADS)
        if (encoded := histograms.get(f"latency_{direction}_{load}"))
    ]


def load_legend(curves: Iterable[Curve]) -> Child:
    """A legend with one entry for each load among curves from `load_curves`, however many runs they are of."""
    loads = {curve.style: curve.name.partition(",")[0] for curve in curves}
    return legend((style, name, None) for style, name in loads.items())


def percentile_figure(curves: Sequence[Curve]) -> Figure:
    """A stepped line for each curve. Empty and damaged histograms are left out, so `data` may be empty."""
    steps = []
    for curve in curves:
        try:
            percentiles, values = percentile_curve(curve.encoded)
        except ValueError:
            continue
        if len(percentiles):
            steps.append((curve, percentiles, values * _MICROSECOND * curve.factor))
    scale = scale_for(max((float(values[-1]) for *_, values in steps), default=0.0), "s")
    traces: list[dict[str, Any]] = [
        {
            "meta": "percentiles",
            "mode": "lines",
            "name": escape_label(curve.name),
            # 100% lies infinitely far to the right, so the last step runs to the edge.
            "x": np.round(1 / np.maximum(1 - percentiles / 100, 1 / _AXIS_END), 5).tolist(),
            "y": np.round(values / scale.divisor, 6).tolist(),
            "customdata": np.round(percentiles, 5).tolist(),
            # A bucket's value holds from the percentile before it up to its own.
            "line": {"color": curve.style.colour, "width": 1.6, "dash": curve.dash, "shape": "vh"},
            "hovertemplate": f"<b>{escape_label(curve.name)}</b><br>"
            f"%{{customdata}}&#37; within %{{y:,.4~r}} {scale.label}<extra></extra>",
        }
        for curve, percentiles, values in steps
    ]
    ticks = {"tickvals": [10**nines for nines in range(len(TICKS))], "ticktext": [f"{tick}%" for tick in TICKS]}
    layout = {
        "xaxis": {"type": "log", "range": [0, len(TICKS) - 1], **ticks, "title": {"text": "Percentile"}},
        "yaxis": {"title": {"text": scale.label}, "rangemode": "tozero"},
        "margin": {"l": 52, "r": 32, "t": 8, "b": 40},
    }
    return {"data": traces, "layout": layout}
