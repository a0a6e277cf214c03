"""What views share that cut many series into small charts: their order, paging, names and table."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from benchlake.dash_app import kit
from benchlake.dash_app.figures.ranked import Lanes
from benchlake.dash_app.figures.scaling import Line
from benchlake.dash_app.kit import Child, Column, el
from benchlake.dash_app.naming import PLACE, joined, link_to_test
from benchlake.dash_app.pages.columns import dimension_columns
from benchlake.dash_app.request import Request
from benchlake.etl.queries.releases.values import Frequencies
from benchlake.etl.queries.trends.series import Row
from benchlake.models.csit.normalisation import unknown_testbeds
from benchlake.models.dimension import Aspect
from benchlake.models.dimensions import (
    GROUPING,
    TESTBED,
    VERSIONED,
    columns_of,
    of_aspects,
)
from benchlake.models.metrics import describe
from benchlake.models.versions import natural_key

IDENTITY = ("release", "version", "testbed", "test_id", *columns_of(Aspect.SUBJECT), "test", *columns_of(Aspect.SETUP))
TEST_COLUMNS = (
    Column("test", "Test", lambda row: el("a", row["test"], href=link_to_test(row), title=row["test_id"]), wrap=True),
    *dimension_columns([TESTBED, *of_aspects(Aspect.SETUP)]),
)
LIMIT_COLUMN = Column("at_limit", "Limit", lambda row: kit.badge("At limit", "warn") if row["at_limit"] else None)


class Gallery(NamedTuple):
    rows: pl.DataFrame
    """All of them, in the charts' order."""
    charts: list[list[Row]]
    """This page's."""
    pager: Child


def gallery(
    request: Request, rows: pl.DataFrame, keys: Sequence[str], item: Sequence[str], *, most: int, per_page: int
) -> Gallery:
    """A chart for each value of `keys`, with at most `most` values of `item`; a row's `slot` is its item's place.

    Charts of repeated runs come first, and among them the testbeds and areas with the most rows.
    """
    order = [
        pl.col("runs").max().over(keys) == 1,
        -pl.len().over("testbed").cast(pl.Int64),
        _rank(rows, "testbed"),
        -pl.len().over("testbed", GROUPING.key).cast(pl.Int64),
        *(_rank(rows, name) for name in dict.fromkeys([GROUPING.key, *keys, *item, "edition"]) if name != "testbed"),
    ]
    rows = rows.sort([rank.alias(f"rank {n}") for n, rank in enumerate(order)], nulls_last=True, maintain_order=True)
    rows = rows.with_columns(group=pl.struct(keys).rle_id(), slot=pl.struct(*dict.fromkeys([*keys, *item])).rle_id())
    rows = rows.with_columns(slot=pl.col("slot") - pl.col("slot").min().over("group"))
    rows = rows.with_columns(chart=pl.struct("group", pl.col("slot") // most).rle_id(), slot=pl.col("slot") % most)
    count = rows["chart"].n_unique()
    size = max(count, 1) if request.static else per_page
    offset, pager = kit.paging(request, count, size)
    shown = rows.filter(pl.col("chart").is_between(offset, offset + size - 1))
    return Gallery(rows, [chart.to_dicts() for chart in shown.partition_by("chart")], pager)


def with_editions(rows: pl.DataFrame) -> pl.DataFrame:
    """Adds `edition`, which tells a test's rows apart: the release, and the version where one has several."""
    release = pl.col("release").cast(pl.String)
    has_versions = pl.col("version").n_unique().over("release", VERSIONED.key) > 1
    both = pl.concat_str(release, "version", separator=" · ", ignore_nulls=True)
    return rows.with_columns(edition=pl.when(has_versions).then(both).otherwise(release))


def edition_styles(rows: pl.DataFrame) -> dict[str, kit.SeriesStyle]:
    """Oldest first. The newest has the first colour, so that it keeps it when an older one is added."""
    names = sorted(rows["edition"].unique(), key=natural_key)
    return {name: kit.series_style(len(names) - 1 - number) for number, name in enumerate(names)}


def lanes_of(chart: Sequence[Row], styles: dict[str, kit.SeriesStyle]) -> Lanes:
    present = {row["edition"] for row in chart}
    names = _names(list({row["slot"]: row for row in chart}.values()), "test")
    return Lanes(names, {edition: style for edition, style in styles.items() if edition in present})


def lines_of(chart: Sequence[Row], name: str, x: str, varying: str = "") -> list[Line]:
    """A line for each slot, called by the column `name` and whatever else differs, except `varying`."""
    slots: dict[int, list[Row]] = {}
    for row in sorted(chart, key=lambda row: (row["slot"], row[x])):
        slots.setdefault(row["slot"], []).append(row)
    names = _names([points[0] for points in slots.values()], name, "edition", without=varying)
    return [Line(label, kit.series_style(slot), slots[slot]) for slot, label in zip(slots, names, strict=True)]


def lines_legend(lines: Sequence[Line]) -> Child:
    return kit.legend((line.style, line.name, link_to_test(line.points[0])) for line in lines)


def lanes_legend(lanes: Lanes, styles: dict[str, kit.SeriesStyle]) -> Child:
    return kit.legend((style, name, None) for name, style in lanes.styles.items()) if len(styles) > 1 else None


def chart_title(chart: Sequence[Row]) -> str:
    return joined(chart[0]["testbed"], chart[0][GROUPING.key], describe(chart[0]["metric"]).label)


def shared_setup(chart: Sequence[Row]) -> str:
    """What a chart's rows have in common, besides its title."""
    return joined(*(chart[0][key] for key in PLACE if key != "testbed" and not _differs(chart, key)))


def toolbar(explanation: str, pager: Child, *controls: Child) -> Child:
    return kit.row(controls, el("span", explanation, cls="muted gallery-note"), pager)


def frequencies_of(request: Request) -> Frequencies:
    return request.settings.frequencies if kit.is_on(request, "normalise") else None


def normalise_toggle(request: Request) -> Child:
    return kit.toggle(request, "normalise", "At 2 GHz")


def frequency_notice(rows: pl.DataFrame, frequencies: Frequencies, outcome: str = "Not normalised") -> Child:
    unknown = [] if frequencies is None else unknown_testbeds(rows["testbed"].unique(), frequencies)
    text = f"{outcome}: {', '.join(unknown)}. Add the GHz to the setting `frequencies`."
    return el("p", text, cls="trend-notice") if unknown else None


def rows_table(request: Request, rows: pl.DataFrame, columns: Sequence[Column], name: str, *extra: str) -> Child:
    """The CSV has what identifies a row, then `columns`, then `extra`."""
    shown = [*TEST_COLUMNS, *([Column("edition", "Release")] if rows["edition"].n_unique() > 1 else []), *columns]
    kept = dict.fromkeys([*IDENTITY, *(column.name for column in shown), *extra, "unit", "stream"])
    return kit.table(request, rows.select(list(kept)), shown, name="rows", filename=f"{name}.csv")


def _names(rows: Sequence[Row], name: str, *others: str, without: str = "") -> list[str]:
    keys = [key for key in (*PLACE, *others) if key != without and _differs(rows, key)]
    names = [joined(row[name], *(row[key] for key in keys)) for row in rows]
    # Two ids can share all their parsed columns.
    return [
        joined(own, row["suite"] or row["test_id"]) if names.count(own) > 1 else own
        for row, own in zip(rows, names, strict=True)
    ]


def _differs(rows: Sequence[Row], key: str) -> bool:
    return len({row[key] for row in rows}) > 1


def _rank(rows: pl.DataFrame, name: str) -> pl.Expr:
    """Orders text as people do, with 64b before 1518b."""
    if rows.schema[name].is_numeric() or name == "test_id":
        return pl.col(name)
    texts = sorted(rows[name].unique().drop_nulls(), key=natural_key)
    return pl.col(name).cast(pl.String).cast(pl.Enum(texts)).to_physical()
