"""Cuts a release's many series into small charts, and gives those their order, paging, names and table."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl
from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.figures.ranked import Lanes
from benchlake.dash_app.figures.scaling import ScalingLine
from benchlake.dash_app.kit import Child, Column, el
from benchlake.dash_app.naming import PLACE_COLUMNS, joined, link_to_test
from benchlake.dash_app.pages.columns import dimension_columns
from benchlake.dash_app.request import Request
from benchlake.etl.queries.releases.values import Frequencies
from benchlake.models.csit.normalisation import unknown_testbeds
from benchlake.models.dimension import Aspect
from benchlake.models.dimensions import GROUPING, TESTBED, VERSIONED, columns_of, of_aspects
from benchlake.models.metrics import describe
from benchlake.models.rows import Row
from benchlake.models.versions import natural_key

MOST_LINES = 6
"""More lines in one small chart would be hard to tell apart."""
LINE_CHARTS_PER_PAGE = 8
"""Line charts are small and stand side by side, so a page holds more of them than of box plots."""
IDENTITY = ("release", "version", "testbed", "test_id", *columns_of(Aspect.SUBJECT), "test", *columns_of(Aspect.SETUP))
"""The columns that say which test and release a row is of. Every CSV starts with them."""
TEST_COLUMNS = (
    Column(
        "test", "Test", lambda row: el(html.A, row["test"], href=link_to_test(row), title=row["test_id"]), wrap=True
    ),
    *dimension_columns([TESTBED, *of_aspects(Aspect.SETUP)]),
)
LIMIT_COLUMN = Column("at_limit", "Limit", lambda row: kit.badge("At limit", "warn") if row["at_limit"] else None)


class Gallery(NamedTuple):
    """Rows that have been cut into charts, and one page of those charts."""

    rows: pl.DataFrame
    """The rows of all pages, in the charts' order, each with its `chart` and `slot`."""
    charts: list[list[Row]]
    """The rows of each chart on this page."""
    pager: Child


def gallery(
    request: Request, rows: pl.DataFrame, keys: Sequence[str], item: Sequence[str], *, most: int, per_page: int
) -> Gallery:
    """Cuts rows into charts, and picks the page that the address asks for. The static report gets all charts.

    Rows that agree in the columns `keys` share a chart. Those that also agree in `item` are one item of it, such as a
    test or a line, and `slot` is that item's place. After `most` items, the rest go on to another chart.
    """
    rows = _in_chart_order(rows, keys, item)
    slot = pl.col("slot")
    # Number the groups and the items, count items from 0 in each group, then start a chart at every `most` items.
    rows = rows.with_columns(group=pl.struct(keys).rle_id(), slot=pl.struct(*dict.fromkeys([*keys, *item])).rle_id())
    rows = rows.with_columns(slot=slot - slot.min().over("group"))
    rows = rows.with_columns(chart=pl.struct("group", slot // most).rle_id(), slot=slot % most)
    count = rows["chart"].n_unique()
    size = max(count, 1) if request.static else per_page
    offset, pager = kit.paging(request, count, size)
    shown = rows.filter(pl.col("chart").is_between(offset, offset + size - 1))
    return Gallery(rows, [chart.to_dicts() for chart in shown.partition_by("chart")], pager)


def line_gallery(request: Request, rows: pl.DataFrame, keys: Sequence[str], line_keys: Sequence[str]) -> Gallery:
    """A `gallery` of line charts. Rows that agree in `line_keys` are one line."""
    return gallery(request, rows, keys, line_keys, most=MOST_LINES, per_page=LINE_CHARTS_PER_PAGE)


def _in_chart_order(rows: pl.DataFrame, keys: Sequence[str], item: Sequence[str]) -> pl.DataFrame:
    """Charts of repeated runs come first, and among them the testbeds and areas with the most rows."""
    has_only_single_runs = pl.col("runs").max().over(keys) == 1
    tie_breakers = [name for name in dict.fromkeys([GROUPING.key, *keys, *item, "edition"]) if name != "testbed"]
    order = [
        has_only_single_runs,
        -pl.len().over("testbed").cast(pl.Int64),
        _natural_rank(rows, "testbed"),
        -pl.len().over("testbed", GROUPING.key).cast(pl.Int64),
        *(_natural_rank(rows, name) for name in tie_breakers),
    ]
    return rows.sort([rank.alias(f"rank {n}") for n, rank in enumerate(order)], nulls_last=True, maintain_order=True)


def with_editions(rows: pl.DataFrame) -> pl.DataFrame:
    """Adds `edition`, which tells a test's rows apart: the release, and the version where one has several."""
    release = pl.col("release").cast(pl.String)
    has_versions = pl.col("version").n_unique().over("release", VERSIONED.key) > 1
    both = pl.concat_str(release, "version", separator=" · ", ignore_nulls=True)
    return rows.with_columns(edition=pl.when(has_versions).then(both).otherwise(release))


def edition_styles(rows: pl.DataFrame) -> dict[str, kit.SeriesStyle]:
    """A style for each edition, oldest first.

    The newest has the first colour, so that it keeps it when an older one is added.
    """
    names = sorted(rows["edition"].unique(), key=natural_key)
    return {name: kit.series_style(len(names) - 1 - number) for number, name in enumerate(names)}


def chart_lanes(chart: Sequence[Row], styles: dict[str, kit.SeriesStyle]) -> Lanes:
    """A named row for each test of the chart, with a lane for each edition that the chart has."""
    present = {row["edition"] for row in chart}
    row_of_slot = {row["slot"]: row for row in chart}
    names = _distinct_names(list(row_of_slot.values()), "test")
    return Lanes(names, {edition: style for edition, style in styles.items() if edition in present})


def chart_lines(chart: Sequence[Row], name: str, x: str, varying: str = "") -> list[ScalingLine]:
    """A line for each slot, in the order of the column `x`.

    Each is called by its column `name` and whatever else differs between lines, except the column `varying`.
    """
    slots: dict[int, list[Row]] = {}
    for row in sorted(chart, key=lambda row: (row["slot"], row[x])):
        slots.setdefault(row["slot"], []).append(row)
    names = _distinct_names([points[0] for points in slots.values()], name, "edition", without=varying)
    return [ScalingLine(label, kit.series_style(slot), slots[slot]) for slot, label in zip(slots, names, strict=True)]


def lines_legend(lines: Sequence[ScalingLine]) -> Child:
    return kit.legend((line.style, line.name, link_to_test(line.points[0])) for line in lines)


def lanes_legend(lanes: Lanes, styles: dict[str, kit.SeriesStyle]) -> Child:
    """The chart's editions, or None if the whole view has only one."""
    return kit.legend((style, name, None) for name, style in lanes.styles.items()) if len(styles) > 1 else None


def chart_title(chart: Sequence[Row]) -> str:
    return joined(chart[0]["testbed"], chart[0][GROUPING.key], describe(chart[0]["metric"]).label)


def shared_setup(chart: Sequence[Row]) -> str:
    """What a chart's rows have in common, besides its title."""
    return joined(*(chart[0][key] for key in PLACE_COLUMNS if key != "testbed" and not _differs(chart, key)))


def toolbar(explanation: str, pager: Child, *controls: Child) -> Child:
    return kit.row(controls, el(html.Span, explanation, cls="muted gallery-note"), pager)


def requested_frequencies(request: Request) -> Frequencies:
    """The configured GHz of testbeds if the address asks to normalise, else None."""
    return request.settings.frequencies if kit.is_on(request, "normalise") else None


def normalise_toggle(request: Request) -> Child:
    return kit.toggle(request, "normalise", "At 2 GHz")


def frequency_notice(rows: pl.DataFrame, frequencies: Frequencies, outcome: str = "Not normalised") -> Child:
    """Names the testbeds whose GHz is unknown, after `outcome`, which says what became of their rows."""
    unknown = [] if frequencies is None else unknown_testbeds(rows["testbed"].unique(), frequencies)
    text = f"{outcome}: {', '.join(unknown)}. Add the GHz to the setting `frequencies`."
    return el(html.P, text, cls="trend-notice") if unknown else None


def rows_table(request: Request, rows: pl.DataFrame, columns: Sequence[Column], name: str, *extra: str) -> Child:
    """The table under a view's charts. Its CSV has what identifies a row, then `columns`, then `extra`."""
    edition = [Column("edition", "Release")] if rows["edition"].n_unique() > 1 else []
    shown = [*TEST_COLUMNS, *edition, *columns]
    exported = dict.fromkeys([*IDENTITY, *(column.name for column in shown), *extra, "unit", "stream"])
    return kit.table(request, rows.select(list(exported)), shown, name="rows", filename=f"{name}.csv")


def _distinct_names(rows: Sequence[Row], name: str, *others: str, without: str = "") -> list[str]:
    """A name for each row: its column `name`, and those of PLACE and `others` in which the rows differ."""
    keys = [key for key in (*PLACE_COLUMNS, *others) if key != without and _differs(rows, key)]
    names = [joined(row[name], *(row[key] for key in keys)) for row in rows]
    # Two ids can share all their parsed columns. Then the suite or the id tells them apart.
    return [
        joined(label, row["suite"] or row["test_id"]) if names.count(label) > 1 else label
        for row, label in zip(rows, names, strict=True)
    ]


def _differs(rows: Sequence[Row], key: str) -> bool:
    return len({row[key] for row in rows}) > 1


def _natural_rank(rows: pl.DataFrame, name: str) -> pl.Expr:
    """Orders text as people do, with 64b before 1518b."""
    if rows.schema[name].is_numeric() or name == "test_id":
        return pl.col(name)
    texts = sorted(rows[name].unique().drop_nulls(), key=natural_key)
    return pl.col(name).cast(pl.String).cast(pl.Enum(texts)).to_physical()
