"""The table of what a form can do. An action checks its fields, writes, and may name the page to go to."""

from collections.abc import Callable

from benchlake.dash_app.links import link
from benchlake.dash_app.request import Request
from benchlake.etl.triage import decisions, known_issues, lab_notes, row_notes
from benchlake.etl.triage.retirements import set_retired
from benchlake.models.selection import Selection, split_pairs

Action = Callable[[Request, str], str | None]
"""It gets the form's fields as the request's keys, and who sent them. A UsageError is shown in the form."""


def _triage(request: Request, author: str) -> None:
    ids = request.get_all("id")
    triaged = request.triaged
    sent = dict(request.pairs)
    # None leaves a field as it is. An empty text clears it, except that an alert always has a status.
    fields = {name: sent.get(name) for name in ("owner", "note", "bug")}
    fields["status"] = sent.get("status") or None
    if len(ids) == 1:  # One alert's form comes filled in, and only what differs belongs in its history.
        alert = triaged.require(ids[0])
        changed = {name: None if text == (getattr(alert, name) or "") else text for name, text in fields.items()}
        has_changes = any(text is not None for text in changed.values())
        fields = changed if has_changes else {"status": fields["status"]}
    decisions.triage(request.lake, triaged, author, ids, **fields)


def _merge(request: Request, author: str) -> None:
    decisions.merge(request.lake, request.triaged, author, request.get_all("id"))


def _split(request: Request, author: str) -> str:
    # Filters come as words in the field `where`, or as fields of their own, which may be empty.
    typed = split_pairs(word for text in request.get_all("where") for word in text.split())
    selection = Selection.parse([*typed, *(pair for pair in request.filters if pair[1])])
    new_id = decisions.split(request.lake, request.snapshot, request.triaged, author, request.get("id"), selection)
    return link(f"/alerts/{new_id}")


def _note(request: Request, author: str) -> None:
    text = request.get("text")
    lab_notes.add_note(request.lake, request.snapshot, author, text, request.get("time"), request.get("testbed"))


def _remove_note(request: Request, author: str) -> None:
    lab_notes.remove_note(request.lake, author, request.get("id"))


def _known_issue(request: Request, author: str) -> None:
    fields = {name: request.get(name) for name in ("title", "bug", "test", "message")}
    known_issues.add_issue(request.lake, author, **fields)


def _close_issue(request: Request, author: str) -> None:
    known_issues.set_closed(request.lake, author, request.get("id"), not _is_undo(request))


def _row_note(request: Request, author: str) -> None:
    keys = request.get("keys").split(",")
    row_notes.set_note(request.lake, author, keys, request.get("versions"), request.get("text"))


def _retire(request: Request, author: str) -> None:
    retired = not _is_undo(request)
    set_retired(request.lake, request.snapshot, request.get("job"), retired, author, request.get("note"))


def _is_undo(request: Request) -> bool:
    return request.choice("undo", ("off", "on")) == "on"


ACTIONS: dict[str, Action] = {
    "triage": _triage,
    "merge": _merge,
    "split": _split,
    "note": _note,
    "remove_note": _remove_note,
    "known_issue": _known_issue,
    "close_issue": _close_issue,
    "row_note": _row_note,
    "retire": _retire,
}
