"""/alerts/<id>: what moved, between which builds, why, and what people did about it."""

from difflib import get_close_matches

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child, el
from benchlake.dash_app.links import link
from benchlake.dash_app.not_found import NotFoundError
from benchlake.dash_app.pages.alerts import parts
from benchlake.dash_app.pages.alerts.cause import breakdown_table, cause_card
from benchlake.dash_app.pages.alerts.forms import splittable, triage_card
from benchlake.dash_app.pages.alerts.series import series_charts, series_of
from benchlake.dash_app.request import Request
from benchlake.etl.analysis.alerts.summary import counted_changes
from benchlake.etl.analysis.causes.of_changes import cause_of
from benchlake.etl.queries import alert_texts
from benchlake.etl.queries.contents import commit_page
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.triage.board import TriagedAlert
from benchlake.models.versions import short_version


def render(snapshot: Snapshot, request: Request) -> Child:
    board = request.board
    wanted = request.parts["id"]
    if (alert := board.find(wanted)) is None:
        raise NotFoundError(_unknown(request, wanted))
    changes = board.changes_of(alert)
    cause = cause_of(snapshot, counted_changes(changes, is_confirmed=alert.confirmed))
    cause = cause._replace(suspect=alert.suspect, text=alert.cause)
    series = series_of(snapshot, changes)
    answer = el("div", _window(snapshot, alert), cause_card(cause), cls="stack")
    return [
        _header(alert, wanted, series["series_index"].n_unique() - alert.series),
        el("div", answer, triage_card(request, alert), cls="with-side"),
        series_charts(snapshot, request, alert, series),
        breakdown_table(request, cause),
        splittable(request, alert, series),
        _to_paste(
            "Bisect trigger",
            f"Post it on {alert_texts.trigger_place(alert)}",
            alert_texts.bisect_trigger(snapshot, board, alert),
        ),
        _to_paste("Bug report", "Markdown", alert_texts.bug_report(snapshot, board, alert)),
    ]


def _header(alert: TriagedAlert, wanted: str, pending: int) -> Child:
    others = f", and {pending:,} more to be confirmed" if pending > 0 else ""
    is_alias = wanted.strip().lower() != alert.id
    summary = (
        f"{alert.direction.capitalize()} in {kit.count_text(alert.tests, 'test')} "
        f"({alert.series:,} series{others}), first seen {kit.time_text(alert.start_time)}"
    )
    crumbs: Child = [el("a", "Alerts", href=link("/alerts")), " / ", el("span", alert.id, cls="mono")]
    return el(
        "div",
        el("p", crumbs, f" · {wanted} was merged into this alert" if is_alias else None, cls="footnote"),
        el("h1", parts.size(alert), " ", alert.title),
        kit.row(parts.status_badge(alert), parts.marks(alert), el("span", summary, cls="muted")),
        cls="alert-header",
    )


def _window(snapshot: Snapshot, alert: TriagedAlert) -> Child:
    def end(label: str, version: str, result_index: int) -> Child:
        result = snapshot.results.row(result_index, named=True)
        build = link("/trending", job=result["job"], build=result["build"])
        run = el("a", f"build {result['build']}", href=build, title=result["job"])
        name = kit.external_link(short_version(version), commit_page(snapshot, result["commit"]))
        place = el("p", f"{parts.day_text(result['start_time'])} · {result['testbed']} · ", run, cls="footnote")
        return el("div", el("p", label, cls="footnote"), el("p", name, cls="window-version"), place)

    before, after = alert_texts.ENDS[alert.direction]
    ends = [
        end(before, alert.last_good, alert.good_result_index),
        el("div", parts.commits_text(alert), cls="window-gap"),
        end(after, alert.first_bad, alert.bad_result_index),
    ]
    links = [
        kit.external_link([label, kit.icon("external")], url)
        for label, url in alert_texts.links(snapshot, alert).items()
    ]
    relations = [
        el("p", words, parts.alert_link(other), ".", cls="hint calm")
        for other, words in ((alert.undone_by, "This was undone by "), (alert.undoes, "This undoes "))
        if other
    ]
    return kit.card(
        el("div", ends, cls="window"),
        el("div", links, cls="row window-links") if links else None,
        [el("p", hint, cls="hint") for hint in alert.hints],
        relations,
    )


def _to_paste(title: str, note: str, text: str | None) -> Child:
    if not text:
        return None
    source = title.lower().replace(" ", "-")
    copy = el("CopyButton", source=source, label=f"Copy the {title.lower()}")
    return kit.card(el("pre", text, id=source, cls="paste", tabIndex=0), title=title, note=note, aside=copy)


def _unknown(request: Request, wanted: str) -> Child:
    nearest = get_close_matches(wanted[:40].lower(), request.board.alerts["id"].to_list(), n=1, cutoff=0.8)
    advice: Child = [
        ["No alert has the id ", el("code", wanted[:40]), ". "],
        "An unconfirmed alert goes away when the next runs are back on their trend.",
    ]
    guesses = [kit.button(f"Open {name}", parts.alert_href(name)) for name in nearest]
    everything = kit.button("See all alerts", link("/alerts", status="all"), primary=True)
    return kit.empty_state("No such alert", advice, everything, guesses, icon="search")
