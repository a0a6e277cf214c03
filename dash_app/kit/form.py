"""Forms that post to one of `benchlake.dash_app.actions.ACTIONS`, and then show the view anew."""

from collections.abc import Iterable, Mapping
from typing import Any

from benchlake.dash_app.kit.nodes import Child, Node, el
from benchlake.dash_app.links import link
from benchlake.dash_app.request import Request


def form(request: Request, action: str, *fields: Child, submit: str = "Save", name: str | None = None) -> Node:
    """A form that posts its fields to `action`.

    `name` ties `checkbox`es elsewhere on the page to it. A visitor who may not write gets the reason instead, with the
    sign-in form if signing in is possible.
    """
    if request.can_write or request.static:
        return _form(action, fields, submit, name)
    refusal = request.visitor.refusal
    advice = el("p", f"{refusal[0].upper()}{refusal[1:]}.", cls="muted")
    if not request.visitor.can_sign_in:
        return advice
    credentials = [
        text_input("name", "Your name", required=True, autoComplete="username"),
        text_input("token", "Token", required=True, type="password", autoComplete="current-password"),
    ]
    sign_in = _form("sign_in", credentials, "Sign in", None)
    return el("details", el("summary", "Sign in to make changes"), advice, sign_in)


def text_input(name: str, label: str, value: str | None = None, *, wide: bool = False, **props: Any) -> Node:
    """A labelled one-line field. `props` go to the input, such as `type` or `placeholder`.

    The field is not sent if it began empty and still is.
    """
    # React reads `defaultValue` only once. With the value as its key, the input is made anew when the value changes.
    control = el("input", name=name, defaultValue=value or "", key=value, cls="input", **props)
    return _field(label, control, wide=wide)


def text_area(name: str, label: str, value: str | None = None, **props: Any) -> Node:
    """A labelled field of several lines, as wide as the form."""
    control = el("textarea", name=name, defaultValue=value or "", key=value, cls="input", **props)
    return _field(label, control, wide=True)


def select(name: str, label: str, options: Mapping[str, str] | Iterable[str], value: str | None = None) -> Node:
    """A labelled menu. `options` are its values, or a mapping from each value to its label."""
    labels = options if isinstance(options, Mapping) else {option: option for option in options}
    choices = [el("option", text, value=option) for option, text in labels.items()]
    control = el("select", choices, name=name, defaultValue=value, key=value, cls="input")
    return _field(label, control, wide=False)


def hidden(name: str, value: str) -> Node:
    """A value that the form sends without showing it."""
    return el("input", type="hidden", name=name, value=value)


def checkbox(request: Request, form: str, name: str, value: str, label: str | None = None) -> Child:
    """A box to tick in a table's row, or None for a visitor who may not write.

    The form whose name is `form` sends the values of the boxes that are ticked.
    """
    if not request.can_write:
        return None
    # The key keeps a tick from passing to another row when the table is sorted.
    return el("input", type="checkbox", form=form, name=name, value=value, key=value, aria_label=label or value)


def check_all(name: str, label: str = "Select all") -> Node:
    """A field that ticks every `checkbox` of its form with this name, or clears them."""
    return el("CheckAll", label, name=name)


def action_button(action: str, label: str) -> Node:
    """A further button in a form, which sends the same fields to another action."""
    return el("button", label, formAction=link(f"/actions/{action}"), formNoValidate=True, cls="button")


def _form(action: str, fields: Child, submit: str, name: str | None) -> Node:
    return el("Form", fields, action=link(f"/actions/{action}"), submit=submit, id=name)


def _field(label: str, control: Node, *, wide: bool) -> Node:
    return el("label", el("span", label), control, cls="field wide" if wide else "field")
