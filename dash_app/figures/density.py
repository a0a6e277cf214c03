"""Heat maps of service density: service instances against the network functions in each."""

from collections.abc import Callable, Sequence

from benchlake.dash_app.kit import Figure, percent_text, plain
from benchlake.etl.queries.trends.series import Row
from benchlake.models.units import format_value, scale_for

# Pale enough for the theme's text to be read on every cell.
_RATE_COLOURS = [[0, "rgba(58, 111, 216, 0.08)"], [1, "rgba(58, 111, 216, 0.6)"]]
_CHANGE_COLOURS = [[0, "rgba(213, 94, 0, 0.6)"], [0.5, "rgba(128, 128, 128, 0.08)"], [1, "rgba(58, 111, 216, 0.6)"]]


def rate_map(cells: Sequence[Row], highest: float) -> Figure:
    """`cells` are rows of `service_density`. Maps with the same `highest` rate share their colours."""
    scale = scale_for(highest, cells[0]["unit"])
    colours = {"colorscale": _RATE_COLOURS, "zmin": 0, "zmax": highest}
    return _map(cells, "mean", lambda value: f"{value / scale.divisor:#.3g}".rstrip("."), colours)


def change_map(cells: Sequence[Row]) -> Figure:
    most = max(1, *(abs(cell["from_1t_percent"]) for cell in cells))
    return _map(cells, "from_1t_percent", percent_text, {"colorscale": _CHANGE_COLOURS, "zmin": -most, "zmax": most})


def _map(cells: Sequence[Row], name: str, text: Callable[[float], str], colours: dict[str, object]) -> Figure:
    columns, rows = (sorted({cell[axis] for cell in cells}) for axis in ("functions", "instances"))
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
        "hovertext": matrix(_hover, ""),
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


def _hover(cell: Row) -> str:
    mean, stdev = (format_value(cell[name], cell["unit"]) for name in ("mean", "stdev"))
    return "<br>".join(map(plain, (cell["test"], f"Mean {mean}", f"Deviation {stdev}", f"Runs {cell['runs']}")))
