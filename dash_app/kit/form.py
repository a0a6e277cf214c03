"""Forms, whose buttons run one of `benchlake.dash_app.actions.ACTIONS` and then show the view anew.

assets/js/forms.js collects the fields, and keeps what was typed in them while the view changes.
"""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import dash_mantine_components as dmc
from dash import html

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
) -> Node:
    """A form that sends its fields to `action`, together with the values in `given`. `parts` are fields and buttons.

    What is typed belongs to the form with this `name`, which is by default made of the action and the given values.
    A visitor who may not write gets the reason instead, with the sign-in form if signing in is possible.
    """
    name = name or form_name(action, given)
    if request.can_write or request.static:
        return open_form(action, *parts, submit=submit, given=given, name=name)
    refusal = request.visitor.refusal
    advice = el(html.P, f"{refusal[0].upper()}{refusal[1:]}.", cls="muted")
    if not request.visitor.can_sign_in:
        return advice
    return el(html.Details, el(html.Summary, "Sign in to make changes"), advice, sign_in_form(f"sign_in for {name}"))


def form_name(action: str, given: Values | None = None) -> str:
    """The name that a form has by default."""
    return " ".join([action, *(given or {}).values()])


def open_form(action: str, *parts: Child, submit: str, given: Values | None = None, name: str) -> Node:
    """A form that every visitor gets, whether or not they may write. Its arguments are those of `form`."""
    for part in flattened(parts):
        if isinstance(part, _FIELD_KINDS):
            part.id = _field_id(name, part.name)
    # Enter presses a form's first button, so that is the main one. The style sheet puts the buttons last.
    main_button = el(html.Button, submit, cls="button primary")
    status = el(html.P, id={"type": "form-status", "form": name}, cls="form-status", role="status")
    return el(
        html.Form,
        [main_button, parts, status],
        id=_element_id(name),
        disable_n_clicks=True,
        method="post",
        cls="form",
        data_form=name,
        data_action=action,
        data_given=json.dumps(given or {}),
        in_report=InReport.NEVER,
    )


def sign_in_form(name: str) -> Node:
    """The form that takes a name and the token. Each one on a page needs its own `name`."""
    credentials = [
        text_input("name", "Your name", required=True, autoComplete="username"),
        text_input("token", "Token", required=True, type="password", autoComplete="current-password"),
    ]
    return open_form("sign_in", credentials, submit="Sign in", name=name)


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
        form=_element_id(form) if form else None,
        cls="button",
        data_action=action,
        data_given=json.dumps(given or {}),
        in_report=InReport.NEVER,
    )


def tick_group(request: Request, form: str, name: str, table: Child) -> Child:
    """A table whose ticked `checkbox`es are the field `name` of the form `form`, on whichever of its pages they are."""
    return el(dmc.CheckboxGroup, table, id=_field_id(form, name), value=[]) if request.can_write else table


def checkbox(request: Request, value: str, label: str | None = None) -> Child:
    """A box to tick in a row of a `tick_group`, or None for a visitor who may not write."""
    return el(dmc.Checkbox, value=value, aria_label=label or value) if request.can_write else None


def tick_buttons() -> Child:
    """A form's buttons that tick every box in sight of its `tick_group`, and that clear all its ticks."""
    return [
        el(html.Button, label, type="button", cls="button quiet", data_ticks=which)
        for which, label in (("all", "Select all"), ("none", "Select none"))
    ]


def _field(kind: type[Node], name: str, label: str, value: str | None, *, wide: bool, **props: Any) -> Node:
    return el(kind, name=name, label=label, value=value or "", cls="field wide" if wide else "field", **props)


def _field_id(form: str, name: str) -> dict[str, str]:
    return {"type": "field", "form": form, "name": name}


def _element_id(form: str) -> str:
    """An id for the form's element. Dash takes one that starts with a brace for JSON, and HTML allows no spaces."""
    return "form-" + "-".join(form.split())
