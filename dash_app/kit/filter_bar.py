"""The bar of filter menus above a page."""

from collections.abc import Mapping, Sequence

from benchlake.dash_app.kit.nodes import Child, Node, el
from benchlake.models import parameters
from benchlake.models.dimensions import label_of
from benchlake.models.selection import FILTER_KEYS


def filter_bar(facets: Mapping[str, Sequence[tuple[str, int]]], counted: str, *extras: Child) -> Node:
    """A menu for each of `benchlake.etl.queries.facets.facets`, and a chip for each filter in the address.

    `counted` says what the counts are, such as "series".
    """
    labels = {key: label_of(key) for key in FILTER_KEYS}
    menus = [{"key": key, "label": label_of(key), "options": options} for key, options in facets.items()]
    return el("FilterBar", extras, facets=menus, labels=labels, counted=counted, parameterPrefix=parameters.PREFIX)
