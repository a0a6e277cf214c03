"""Latency by percentile, as the histogram has it: steps, on an axis that gives each further nine the same room."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from benchlake.dash_app.kit import Figure, SeriesStyle, plain, series_style
from benchlake.models.histograms import percentile_curve
from benchlake.models.metrics import LOADS
from benchlake.models.units import scale_for

TICKS = ("0", "90", "99", "99.9", "99.99", "99.999", "99.9999")
_END = 10.0 ** (len(TICKS) - 1)
_MICROSECOND = 1e-6


class Curve(NamedTuple):
    name: str
    encoded: str
    """An HdrHistogram of microseconds."""
    style: SeriesStyle
    dash: str = "solid"
    factor: float = 1.0


def load_curves(
    histograms: Mapping[str, str], direction: str, run: str = "", *, dash: str = "solid", factor: float = 1.0
) -> list[Curve]:
    """A result's curves in one direction. A load has the same colour in every figure."""
    return [
        Curve(f"{load}% load" + (f", {run}" if run else ""), encoded, series_style(number), dash, factor)
        for number, load in enumerate(LOADS)
        if (encoded := histograms.get(f"latency_{direction}_{load}"))
    ]


def percentile_figure(curves: Sequence[Curve]) -> Figure:
    """Empty and damaged histograms are left out, so `data` may be empty."""
    steps = []
    for curve in curves:
        try:
            reached, values = percentile_curve(curve.encoded)
        except ValueError:
            continue
        if len(reached):
            steps.append((curve, reached, values * _MICROSECOND * curve.factor))
    scale = scale_for(max((float(values[-1]) for *_, values in steps), default=0.0), "s")
    traces: list[dict[str, Any]] = [
        {
            "meta": "percentiles",
            "mode": "lines",
            "name": plain(curve.name),
            # 100% lies infinitely far to the right, so the last step runs to the edge.
            "x": np.round(1 / np.maximum(1 - reached / 100, 1 / _END), 5).tolist(),
            "y": np.round(values / scale.divisor, 6).tolist(),
            "customdata": np.round(reached, 5).tolist(),
            # A bucket's value holds from the percentile before it up to its own.
            "line": {"color": curve.style.colour, "width": 1.6, "dash": curve.dash, "shape": "vh"},
            "hovertemplate": f"<b>{plain(curve.name)}</b><br>%{{customdata}}&#37; within %{{y:,.4~r}} {scale.label}"
            "<extra></extra>",
        }
        for curve, reached, values in steps
    ]
    ticks = {"tickvals": [10**nines for nines in range(len(TICKS))], "ticktext": [f"{tick}%" for tick in TICKS]}
    layout = {
        "xaxis": {"type": "log", "range": [0, len(TICKS) - 1], **ticks, "title": {"text": "Percentile"}},
        "yaxis": {"title": {"text": scale.label}, "rangemode": "tozero"},
        "margin": {"l": 52, "r": 32, "t": 8, "b": 40},
    }
    return {"data": traces, "layout": layout}
