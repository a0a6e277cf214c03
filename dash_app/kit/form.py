"""Forms, whose buttons run one of `benchlake.dash_app.actions.ACTIONS` and then show the view anew.

assets/js/forms.js collects the fields, and keeps what was typed in them while the view changes.
"""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import dash_mantine_components as dmc
from dash import html

from benchlake.dash_app.access import Visitor
from benchlake.dash_app.kit.nodes import Child, InReport, Node, el, flattened
from benchlake.dash_app.request import Request

Values = Mapping[str, str]
_FIELD_KINDS = (dmc.TextInput, dmc.Textarea, dmc.Select)


def form(
    request: Request,
    action: str,
    *parts: Child,
    submit: str = "Save",
    given: Values | None = None,
    name: str | None = None,
    edits: bool = False,
) -> Node:
    """A form that sends its fields to `action`, together with the values in `given`. `parts` are fields and buttons.

    What is typed belongs to the form with this `name`, which is by default made of the action and the given values.
    One that `edits` stored values also sends `was.NAME`, the value that each field started from.
    A visitor who may not write gets a button to sign in instead, or else the reason.
    """
    if request.can_write or request.static:
        return open_form(action, *parts, submit=submit, given=given, name=name, edits=edits)
    if request.visitor.can_sign_in:
        return el(html.Div, account_button("Sign in to make changes"))
    return refusal_text(request.visitor)


def open_form(
    action: str, *parts: Child, submit: str, given: Values | None = None, name: str | None = None, edits: bool = False
) -> Node:
    """A form that every visitor gets, whether or not they may write. Its arguments are those of `form`."""
    name = name or form_name(action, given)
    fields = [part for part in flattened(parts) if isinstance(part, _FIELD_KINDS)]
    for field in fields:
        field.id = _field_id(name, field.name)
    # Enter presses a form's first button, so that is the main one. The style sheet puts the buttons last.
    main_button = el(html.Button, submit, cls="button primary")
    status = el(html.P, id={"type": "form-status", "form": name}, cls="form-status", role="status")
    discard = el(html.Button, "Discard changes", type="button", cls="button quiet", data_discards=True)
    return el(
        html.Form,
        [main_button, parts, status, discard if fields else None],
        method="post",
        cls="form",
        data_form=name,
        data_action=action,
        data_given=json.dumps(given or {}),
        data_edits=edits or None,
        in_report=InReport.NEVER,
    )


def form_name(action: str, given: Values | None) -> str:
    """The name that a form has by default."""
    return action + json.dumps(given) if given else action


def account_button(label: Child, cls: str = "button", **props: Any) -> Node:
    """A button that opens the dialog of account.py, to sign in or out."""
    return el(html.Button, label, type="button", cls=cls, data_opens_account=True, in_report=InReport.NEVER, **props)


def refusal_text(visitor: Visitor) -> Node:
    """Why a visitor may not write, or how they can sign in."""
    return el(html.P, f"{visitor.refusal[0].upper()}{visitor.refusal[1:]}.", cls="muted")


def text_input(
    name: str, label: str, value: str | None = None, *, wide: bool = False, type: str = "text", **props: Any
) -> Node:
    """A labelled one-line field. `props` go to `dmc.TextInput`, such as `placeholder`."""
    return _field(dmc.TextInput, name, label, value, wide=wide, inputProps={"type": type}, **props)


def text_area(name: str, label: str, value: str | None = None) -> Node:
    """A labelled field of several lines, as wide as the form."""
    return _field(dmc.Textarea, name, label, value, wide=True, autosize=True, minRows=2)


def select(name: str, label: str, options: Values | Iterable[str], value: str | None = None) -> Node:
    """A labelled menu. `options` are its values, or a mapping from each to its label. The first is the default."""
    labels = options if isinstance(options, Mapping) else {option: option for option in options}
    data = [{"value": option, "label": text} for option, text in labels.items()]
    chosen = value or next(iter(labels))
    return _field(dmc.Select, name, label, chosen, wide=False, data=data, placeholder=labels.get(""))


def action_button(
    label: str, *, action: str | None = None, given: Values | None = None, form: str | None = None
) -> Node:
    """A further button that sends all of a form's fields: to another `action`, or with some values replaced by `given`.

    One that stands outside its form needs the form's name in `form`.
    """
    return el(
        html.Button,
        label,
        # As a submit button that comes before the form, it would be the one that Enter presses.
        type="button" if form else "submit",
        data_sends=form,
        cls="button",
        data_action=action,
        data_given=json.dumps(given or {}),
        in_report=InReport.NEVER,
    )


def tick_group(request: Request, form: str, table: Child) -> Child:
    """A table whose ticked `checkbox`es, on whichever of its pages, are the field `ticked` of the form `form`.

    That form needs `tick_buttons` among its parts.
    """
    if not request.can_write:
        return table
    group = el(dmc.CheckboxGroup, table, id=_field_id(form, "ticked"), value=[])
    # Mantine puts a group's id on no element, so the scripts find the group by this one.
    return el(html.Div, group, id={"type": "tick-area", "form": form}, disable_n_clicks=True)


def checkbox(request: Request, value: str, label: str | None = None) -> Child:
    """A box to tick in a row of a `tick_group`, or None for a visitor who may not write."""
    return el(dmc.Checkbox, value=value, aria_label=label or value) if request.can_write else None


def tick_buttons(form: str) -> Node:
    """Buttons that tick all or none in a form's `tick_group`, with a count that names the ticks out of sight."""
    buttons = [
        el(html.Button, label, type="button", cls="button quiet", data_ticks=which)
        for which, label in (("all", "Select all"), ("none", "Select none"))
    ]
    return el(html.Div, buttons, el(html.Div, id={"type": "form-ticks", "form": form}), cls="tick-summary")


def _field(kind: type[Node], name: str, label: str, value: str | None, *, wide: bool, **props: Any) -> Node:
    return el(kind, name=name, label=label, value=value or "", cls="field wide" if wide else "field", **props)


def _field_id(form: str, name: str) -> dict[str, str]:
    return {"type": "field", "form": form, "name": name}
