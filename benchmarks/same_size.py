"""Takes from views of /trending what the `bare_pages` baseline shows, so that both have the same to draw."""

import json
import re
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from urllib.request import urlopen

from tests.dash_app.driving import components, view_of

# The baseline has no style sheet in which to look colours up.
_CSS_VARIABLE = re.compile(r'"var\(--[\w-]+\)"')


def write_contents(file: Path, addresses: list[str]) -> Path:
    """Write the baseline's file, with a view for each of these addresses, which end in a list of `test_id`s."""
    views = []
    for address in addresses:
        before = _view_at(address)
        after = _view_at(re.sub("test_id=[^,]*,", "test_id=", address))
        menus = [[option["value"] for option in menu["data"]] for menu in components(before, "MultiSelect")]
        views.append({"menus": menus, "before": _chart_and_table(before), "after": _chart_and_table(after)})
    file.write_text(_CSS_VARIABLE.sub('"grey"', json.dumps(views)))
    return file


def _view_at(address: str) -> Any:
    with urlopen(address) as response:
        return view_of(SimpleNamespace(text=response.read().decode()))


def _chart_and_table(view: Any) -> dict[str, Any]:
    """The view's first figure, and the texts of its table."""
    rows = [[_text(cell) for cell in components(row["children"], "Td")] for row in components(view, "Tr")]
    return {"figure": next(components(view, "Graph"))["figure"], "rows": rows}


def _text(props: dict[str, Any]) -> str:
    inner = [props, *components(props.get("children"))]
    return " ".join(child for each in inner for child in each.get("children") or [] if isinstance(child, str))
