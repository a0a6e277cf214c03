"""One row of a comparison, opened: both distributions, the cause, the alerts between the versions, and its note."""

from functools import partial

import polars as pl
from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.figures.comparison import distributions_figure
from benchlake.dash_app.kit import Child, el
from benchlake.dash_app.kit.text import compared_text, step_text
from benchlake.dash_app.links import link
from benchlake.dash_app.naming import dimension_words, joined, link_to_test
from benchlake.dash_app.pages.alerts import parts as alert_parts
from benchlake.dash_app.pages.alerts.cause import cause_card, has_profiles
from benchlake.dash_app.pages.comparisons.last_comparison import question_field
from benchlake.dash_app.pages.comparisons.tables import interval_text, mean_cell, verdict_badge
from benchlake.dash_app.pages.flame_card import FLAME_KEYS, flame_card
from benchlake.dash_app.request import Request
from benchlake.etl.queries.comparisons import Comparison
from benchlake.etl.queries.comparisons.explanations import alerts_between
from benchlake.etl.queries.comparisons.version_names import VERSION_PAIR
from benchlake.etl.queries.findings.review import Review
from benchlake.etl.queries.flame import kept_cause_of_row, runs_of_row
from benchlake.etl.triage.row_notes import MOST_ROWS, RowNote
from benchlake.models.dimension import NameLength
from benchlake.models.errors import BenchlakeError
from benchlake.models.metrics import describe
from benchlake.models.rows import Row


def row_drawer(request: Request, review: Review) -> Child:
    """The drawer of the row that the address names, if it names one."""
    comparison = review.comparison
    if not (key := request.get("row")):
        return None
    found = comparison.rows.filter(key=key).head(1)
    if found.is_empty():
        return kit.drawer("row", "No such row", el(html.P, "These sides and filters do not have it.", cls="muted"))
    row = found.row(0, named=True)
    title = joined(
        row["test"] or row["test_id"],
        row["testbed"],
        *dimension_words(row, NameLength.BRIEF),
        describe(row["metric"]).label,
    )
    parts = [
        _distributions(comparison, found),
        _facts(comparison, row),
        _cause(request, comparison, found),
        _alerts(request, alerts_between(comparison, request.triaged, found)),
        _note(request, review, row),
    ]
    return kit.drawer("row", title, parts, wide=True, own_keys=FLAME_KEYS)


def _cause(request: Request, comparison: Comparison, found: pl.DataFrame) -> Child:
    """The row's cause, and its flame graph if it has one. The evidence comes from the lake's files."""
    try:
        cause = kept_cause_of_row(request.lake, comparison, found)
    except BenchlakeError as error:
        return kit.notice(f"No cause can be found: {error}")
    if cause is None:
        return None
    read = partial(runs_of_row, request.lake, comparison, found)
    return [
        cause_card(request, cause),
        flame_card(request, read, cause, in_drawer=True) if has_profiles(cause) else None,
    ]


def _distributions(comparison: Comparison, found: pl.DataFrame) -> Child:
    values = comparison.values_of(found)
    kept = values.remove("outlier")
    sides = {
        label: [
            (run["value"], joined(f"{run['job']} #{run['build']}", run["dut_version"], run["hosts"]))
            for run in kept.filter(side=side).to_dicts()
        ]
        for side, label in (("ref", "Reference"), ("cmp", "Compared"))
    }
    chart = kit.chart(distributions_figure(sides, found["unit"][0]), "The runs of both sides", height=190)
    dropped = len(values) - len(kept)
    return el(
        html.Div, chart, el(html.P, f"Less {kit.count_text(dropped, 'outlier')}", cls="footnote") if dropped else None
    )


def _facts(comparison: Comparison, row: Row) -> Child:
    before = {name: row[f"ref_{name}"] for name in ("test_id", "testbed", "stream", "metric")}

    def side(prefix: str, label: str, series: Row) -> Child:
        history = el(html.A, "History", href=link_to_test(series, metric=series["metric"]), title=series["test_id"])
        return kit.row(mean_cell(row, prefix), joined(*dict.fromkeys([label, row[f"{prefix}version"]])), history)

    split = [f"{kit.percent_text(row[f'{part}_percent'])} {part}" for part in ("software", "environment")]
    trend = link("/trending", test_id=row["test_id"], testbed=row["testbed"] or None, metric=row["metric"])
    return kit.facts(
        {
            "Change": kit.row(
                el(html.B, compared_text(row["change_percent"], row["ref_mean"], row["cmp_mean"])),
                verdict_badge(row),
                row["remark"],
            ),
            "95% interval": interval_text(row),
            "p-value": None if row["p_value"] is None else f"{row['p_value']:.2g}, before allowing for the other rows",
            "Made of": None if row["software_percent"] is None else ", ".join(split),
            "Reference": side("ref_", comparison.labels[0], before),
            "Compared": side("cmp_", comparison.labels[1], row),
            "Test id": el(html.P, el(html.Span, row["test_id"], cls="mono"), " ", el(html.A, "Trend", href=trend)),
        }
    )


def _alerts(request: Request, alerts: pl.DataFrame) -> Child:
    """The alerts in this test's trends between the two versions, each with what people said of it."""

    def story(row: Row) -> Child:
        alert = request.triaged.require(row["id"])
        step = f"{describe(row['changed_metric']).label} {step_text(row['step_percent'])}"
        title = el(html.A, alert.title, href=alert_parts.alert_href(alert.id))
        said = [alert.note, kit.external_link(alert.bug, alert.bug), alert.owner]
        return el(
            html.Article,
            kit.row(kit.badge(step, "bad" if row["worsens"] else "good"), title, alert_parts.status_badge(alert)),
            el(html.P, alert_parts.version_range(request, alert)),
            el(html.P, alert.cause, cls="muted") if alert.cause else None,
            [el(html.P, part) for part in said if part],
        )

    stories = list(map(story, alerts.to_dicts())) or el(html.P, "This test's trends raised none.", cls="muted")
    return el(html.Section, el(html.H3, "Alerts between the two versions"), stories, cls="row-section")


def _note(request: Request, review: Review, row: Row) -> Child:
    """The row's note, and a form that saves one for it or for several rows. An earlier one is offered again."""
    comparison = review.comparison
    key = row["key"]
    note = review.notes.present.get(key)
    earlier = review.notes.earlier.get(key)
    versions = comparison.rows.filter(key=key).select(VERSION_PAIR).item(0, 0)
    reach = _reach(review, row, versions)
    default = next(iter(reach))
    fields = [
        kit.text_area("text", "Why it changed", note.text if note else None),
        kit.select("keys", "Applies to", reach, default) if len(reach) > 1 else None,
        kit.action_button("Use it again", given={"text": earlier.text}) if earlier else None,
    ]
    given = {"versions": versions, "row": key, "keys": default, **question_field(comparison)}
    return el(
        html.Section,
        el(html.H3, "Note"),
        el(html.P, note.text, el(html.Small, f"{note.author}, {kit.time_text(note.time)}")) if note else None,
        el(html.P, earlier.text, el(html.Small, _origin(earlier)), cls="muted") if earlier else None,
        kit.form(
            request, "row_note", fields, submit="Save note", given=given, name=f"note {key} {versions}", edits=True
        ),
        cls="row-section",
    )


def _origin(earlier: RowNote) -> str:
    versions = earlier.versions.replace(">", "→") if earlier.address is not None else "earlier versions"
    return f"Written for {versions}, by {earlier.author}. It does not explain this row."


def _reach(review: Review, row: Row, versions: str) -> dict[str, str]:
    """The sets of rows that a note can apply to, by their joined keys. The first is the default.

    That is all rows which share this row's note, so that changing or removing it leaves no copy behind.
    """
    notes = review.notes.present
    key = row["key"]
    rows = review.comparison.rows.filter(
        pl.col("test_id") == row["test_id"], pl.col("testbed").eq_missing(row["testbed"])
    )
    alike = rows.filter(versions == VERSION_PAIR, verdict=row["verdict"])["key"].head(MOST_ROWS).to_list()
    said = notes if key in notes else review.notes.earlier
    sharing = [other for other in said[key].keys if said.get(other) is said[key]] if key in said else [key]
    other_texts = {notes[other].text for other in alike if other in notes} - {notes[key].text if key in notes else ""}
    warning = f", replacing {kit.count_text(len(other_texts), 'other note')}" if other_texts else ""
    options = [
        (sharing, f"The {len(sharing):,} rows with this note"),
        (alike, f"This test's {len(alike):,} rows with this verdict{warning}"),
    ]
    several = {",".join(sorted(keys)): label for keys, label in options if len(keys) > 1}
    return several | {key: "This row"} if len(sharing) > 1 else {key: "This row"} | several
