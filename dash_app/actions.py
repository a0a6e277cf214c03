"""The table of what a form can do. An action checks its fields, writes, and says what it did."""

from collections.abc import Callable
from typing import NamedTuple

from benchlake.dash_app.kit import count_text
from benchlake.dash_app.links import link
from benchlake.dash_app.pages.comparisons.last_comparison import review_of_form
from benchlake.dash_app.request import Request
from benchlake.etl.triage import decisions, known_issues, lab_notes, row_notes, splitting
from benchlake.etl.triage.retirements import set_retired
from benchlake.etl.triage.undo import undo
from benchlake.etl.workflows import signoff
from benchlake.models.errors import UsageError
from benchlake.models.selection import TIME_KEYS, Selection, split_pairs

WAS = "was."
"""`was.NAME` is the value that the field NAME had when its editing began."""


class Done(NamedTuple):
    """What an action did."""

    message: str
    location: str | None = None
    """The next view, if that is another than the present one."""


Action = Callable[[Request, str], Done]
"""It gets the form's fields as the request's keys, and who sent them. A UsageError is shown in the form."""


def _triage(request: Request, author: str) -> Done:
    ids = _alert_ids(request)
    fields = _triage_fields(request)
    if was := _starting_values(request):
        if len(ids) != 1:
            raise UsageError(f"{WAS}NAME is what one alert had; give exactly one id with it")
        decisions.edit_alert(request.lake, request.snapshot, author, ids[0], fields, was)
        return Done(f"Saved {ids[0]}")
    if len(ids) == 1:  # Only what differs belongs in the alert's history.
        alert = request.triaged.require(ids[0])
        changed = {name: text for name, text in fields.items() if text != (getattr(alert, name) or "")}
        fields = changed or {name: text for name, text in fields.items() if name == "status"}
    saved = decisions.triage(request.lake, request.triaged, author, ids, **fields)
    return Done(f"Saved {count_text(len(saved), 'alert')}")


def _merge(request: Request, author: str) -> Done:
    merged_id = decisions.merge(request.lake, request.triaged, author, _alert_ids(request), **_triage_fields(request))
    return Done(f"Merged into {merged_id}")


def _alert_ids(request: Request) -> list[str]:
    """The alerts to act on. A script's `id` may be an old one, but a `ticked` alert must still be there itself."""
    ticked = request.get_all("ticked")
    for name in ticked:
        if (alert := request.triaged.find(name)) is None:
            raise UsageError(f"the alert {name[:40]} is no longer there; untick it")
        if alert.id != name:
            raise UsageError(f"{name} has been merged into {alert.id}; untick it, and tick that one if you mean it")
    return [*request.get_all("id"), *ticked]


def _triage_fields(request: Request) -> dict[str, str]:
    """The fields of an alert that were sent. An empty text clears one, except that an alert always has a status."""
    sent = dict(request.pairs)
    return {name: sent[name] for name in decisions.FIELD_CHECKS if name in sent and (sent[name] or name != "status")}


def _starting_values(request: Request) -> dict[str, str]:
    return {name.removeprefix(WAS): text for name, text in request.pairs if name.startswith(WAS)}


def _split(request: Request, author: str) -> Done:
    # Filters come as words in the field `where`, or as fields of their own, which may be empty.
    typed = split_pairs(word for text in request.get_all("where") for word in text.split())
    pairs = [*typed, *(pair for pair in request.filters if pair[1])]
    times = dict(pairs)
    filters = [pair for pair in pairs if pair[0] not in TIME_KEYS]
    selection = Selection.parse(filters, times.get("since"), times.get("until"))
    new_id = splitting.split(
        request.lake, request.snapshot, request.triaged, author, request.get("id"), selection, request.get_all("ticked")
    )
    return Done(f"Split off {new_id}", link(f"/alerts/{new_id}"))


def _undo(request: Request, author: str) -> Done:
    return Done(undo(request.lake, request.triaged, author, request.get("id")))


def _note(request: Request, author: str) -> Done:
    text = request.get("text")
    note = lab_notes.add_note(request.lake, request.snapshot, author, text, request.get("time"), request.get("testbed"))
    # The page lists only the notes on its own charts, so this says where the note went.
    return Done(f"Added the note on {note.time:%Y-%m-%d}, for {note.testbed or 'all testbeds'}")


def _remove_note(request: Request, author: str) -> Done:
    lab_notes.remove_note(request.lake, author, request.get("id"))
    return Done("Removed the note")


def _known_issue(request: Request, author: str) -> Done:
    fields = {name: request.get(name) for name in ("title", "bug", "test", "message")}
    return Done(f"Recorded the known issue {known_issues.add_issue(request.lake, author, **fields).id}")


def _close_issue(request: Request, author: str) -> Done:
    closed = not _is_undo(request)
    known_issues.set_closed(request.lake, author, request.get("id"), closed)
    return Done(f"{'Closed' if closed else 'Reopened'} the known issue {request.get('id')}")


def _row_note(request: Request, author: str) -> Done:
    keys = request.get("keys").split(",")
    was = _starting_values(request)
    seen = row_notes.SeenNote(request.get("row", keys[0]), was["text"]) if "text" in was else None
    rows = dict.fromkeys(keys, request.get("versions"))
    row_notes.set_note(request.lake, author, rows, request.get("text"), request.get("question"), seen)
    return Done(f"{'Saved' if request.get('text').strip() else 'Removed'} the note of {count_text(len(keys), 'row')}")


def _decide(request: Request, author: str) -> Done:
    said = {name: request.get(name) for name in ("reason", "bug")}
    seen, extent = map(dict(request.pairs).get, ("seen", "extent"))
    review = review_of_form(request)
    signoff.decide(review, author, [request.get("id")], request.get("status"), **said, seen=seen, extent=extent)
    return Done("Saved the decision")


def _approve(request: Request, author: str) -> Done:
    signoff.approve(review_of_form(request), author, request.get("note"), dict(request.pairs).get("seen"))
    return Done("Recorded your approval")


def _withdraw_approval(request: Request, author: str) -> Done:
    signoff.withdraw(review_of_form(request), author)
    return Done("Withdrew your approval")


def _retire(request: Request, author: str) -> Done:
    retired = not _is_undo(request)
    set_retired(request.lake, request.snapshot, request.get("job"), retired, author, request.get("note"))
    return Done(f"{'Retired' if retired else 'Brought back'} {request.get('job')}")


def _is_undo(request: Request) -> bool:
    return request.choice("undo", ("off", "on")) == "on"


ACTIONS: dict[str, Action] = {
    "triage": _triage,
    "merge": _merge,
    "split": _split,
    "undo": _undo,
    "note": _note,
    "remove_note": _remove_note,
    "known_issue": _known_issue,
    "close_issue": _close_issue,
    "row_note": _row_note,
    "decide": _decide,
    "approve": _approve,
    "withdraw_approval": _withdraw_approval,
    "retire": _retire,
}
