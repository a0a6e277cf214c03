"""Several releases side by side."""

from functools import partial

from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child, Column, el
from benchlake.dash_app.kit.text import compared_text
from benchlake.dash_app.naming import link_to_test
from benchlake.dash_app.pages.columns import METRIC_COLUMN
from benchlake.dash_app.pages.comparisons.tables import VERDICT_TONES, mean_cell, name_cell
from benchlake.dash_app.request import Request
from benchlake.etl.queries.comparisons import Question
from benchlake.etl.queries.comparisons.side_by_side import MOST_RELEASES, side_by_side
from benchlake.etl.queries.comparisons.version_names import listed_versions
from benchlake.etl.queries.releases.versions import releases
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.errors import UsageError
from benchlake.models.rows import Row

DEFAULT_RELEASE_COUNT = 3
"""The newest releases that are shown until the reader chooses. Each adds two columns to the table."""


def releases_view(snapshot: Snapshot, request: Request, question: Question) -> Child:
    """A switch for each release, and a table of the chosen releases' means and changes."""
    known = releases(snapshot)
    if len(known) < 2:
        return kit.empty_state("Too few releases", "This view needs the results of two releases or more.")
    wanted = {name.strip() for text in request.get_all("releases") for name in text.split(",")}
    if unknown := wanted.difference(known):
        raise UsageError(f"there is no release {min(unknown)!r}; use some of: {', '.join(known)}")
    chosen = [name for name in known if name in wanted] or known[-DEFAULT_RELEASE_COUNT:]

    def switch(name: str) -> Child:
        """A link that adds or removes one release. It is disabled if that would leave too few or too many."""
        toggled = set(chosen) ^ {name}
        names = [other for other in known if other in toggled]
        href = request.link(releases=",".join(names), **dict.fromkeys(("all.sort", "all.page")))
        is_disabled = not 2 <= len(names) <= MOST_RELEASES
        return kit.switch(name, None if is_disabled else href, is_on=name in chosen)

    columns = [
        Column("test_id", "Test", _name_cell, wrap=True),
        Column("testbed", "Testbed"),
        METRIC_COLUMN,
    ]
    for name in chosen:
        columns.append(Column(f"{name} mean", name, partial(_mean_or_failure, name)))
        if name != chosen[0]:
            columns.append(Column(f"{name} change_percent", "Change", partial(_change_cell, name)))
    rows = side_by_side(snapshot, question, chosen, request.settings)
    versions = "; ".join(listed_versions(rows[f"{name} version"].drop_nulls().unique().sort()) for name in chosen)
    hint = el(html.Span, f"Each change is against the release to its left. Versions: {versions}.", cls="muted")
    table = kit.table(request, rows, columns, name="all", filename="releases.csv")
    return [kit.row(list(map(switch, known)), hint), el(html.Div, table, cls="comparison-rows")]


def _mean_or_failure(release: str, row: Row) -> Child:
    if row[f"{release} failed"] and not row[f"{release} n"]:
        return [kit.badge("Failed", "bad"), el(html.Small, kit.count_text(row[f"{release} failed"], "run"))]
    return mean_cell(row, f"{release} ")


def _name_cell(row: Row) -> Child:
    # The testbed has a column of its own here.
    return name_cell(row | {"testbed": None}, link_to_test(row | {"stream": "trending"}))


def _change_cell(release: str, row: Row) -> Child:
    if (verdict := row[f"{release} verdict"]) is None:
        return None
    # With a verdict, only a reference of zero gives no percentage.
    change = compared_text(row[f"{release} change_percent"], 0, row[f"{release} mean"])
    return [kit.badge(change, VERDICT_TONES.get(verdict, "neutral")), el(html.Small, verdict)]
