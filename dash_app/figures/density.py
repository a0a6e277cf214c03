"""Heat maps of service density: service instances against the network functions in each."""

from collections.abc import Callable, Sequence

from benchlake.dash_app.kit import Figure, escape_label, percent_text
from benchlake.models.rows import Row
from benchlake.models.units import format_value, scale_for

# Pale enough for the theme's text to be read on every cell.
_RATE_COLOURS = [[0, "rgba(58, 111, 216, 0.08)"], [1, "rgba(58, 111, 216, 0.6)"]]
_CHANGE_COLOURS = [[0, "rgba(213, 94, 0, 0.6)"], [0.5, "rgba(128, 128, 128, 0.08)"], [1, "rgba(58, 111, 216, 0.6)"]]
_LEAST_FULL_COLOUR_PERCENT = 1
"""A smaller change never gets the full colour, even if it is the largest on its map."""


def rate_map(cells: Sequence[Row], highest: float) -> Figure:
    """A heat map of the mean rates in rows of `service_density`. Maps with the same `highest` share their colours."""
    scale = scale_for(highest, cells[0]["unit"])
    colours = {"colorscale": _RATE_COLOURS, "zmin": 0, "zmax": highest}
    return _heat_map(cells, "mean", lambda value: f"{value / scale.divisor:#.3g}".rstrip("."), colours)


def change_map(cells: Sequence[Row]) -> Figure:
    """A heat map of the change from 1t to 2t, in percent, with grey for no change."""
    most = max(_LEAST_FULL_COLOUR_PERCENT, *(abs(cell["from_1t_percent"]) for cell in cells))
    colours = {"colorscale": _CHANGE_COLOURS, "zmin": -most, "zmax": most}
    return _heat_map(cells, "from_1t_percent", percent_text, colours)


def _heat_map(cells: Sequence[Row], name: str, text: Callable[[float], str], colours: dict[str, object]) -> Figure:
    """Colours each cell by its column `name`, and writes `text` of that value in it."""
    columns = sorted({cell["functions"] for cell in cells})
    rows = sorted({cell["instances"] for cell in cells})
    placed = {(cell["functions"], cell["instances"]): cell for cell in cells}

    def matrix(content: Callable[[Row], object], absent: object) -> list[list[object]]:
        return [[content(placed[x, y]) if (x, y) in placed else absent for x in columns] for y in rows]

    def axis(title: str, counts: list[int]) -> dict[str, object]:
        ticks = {"tickvals": list(range(len(counts))), "ticktext": list(map(str, counts)), "ticks": ""}
        return {"title": {"text": title}, "showgrid": False, "fixedrange": True, **ticks}

    trace = {
        "type": "heatmap",
        "z": matrix(lambda cell: cell[name], None),
        "text": matrix(lambda cell: text(cell[name]), ""),
        "hovertext": matrix(_hover_text, ""),
        "texttemplate": "%{text}",
        "textfont": {"color": "var(--text)", "size": 12},
        "hovertemplate": "%{hovertext}<extra></extra>",
        "hoverongaps": False,
        "showscale": False,
        "xgap": 3,
        "ygap": 3,
        **colours,
    }
    layout = {"xaxis": axis("Network functions in each service instance", columns), "yaxis": axis("Instances", rows)}
    return {"data": [trace], "layout": layout}


def _hover_text(cell: Row) -> str:
    mean = format_value(cell["mean"], cell["unit"])
    stdev = format_value(cell["stdev"], cell["unit"])
    return "<br>".join(map(escape_label, (cell["test"], f"Mean {mean}", f"Deviation {stdev}", f"Runs {cell['runs']}")))
