"""Who is signed in, in the navigation bar, and the dialog to sign in or out. assets/js/account.js opens it."""

import dash_mantine_components as dmc
from dash import dcc, html

from benchlake.dash_app.access import Visitor
from benchlake.dash_app.kit import Child, Node, el, text_input
from benchlake.dash_app.kit.form import account_button, open_form, refusal_text

IN_BAR = "account"
DIALOG = "account-dialog"
RECHECK = "account-recheck"
"""The id of a `dcc.Store` that changes when the sign-in may have ended, so that the bar is filled anew."""


def components() -> list[Node]:
    """What the layout needs, beside the place in the bar."""
    dialog = el(dmc.Modal, id=DIALOG, title="Account", size="sm", closeButtonProps={"aria-label": "Close the dialog"})
    return [dialog, dcc.Store(id=RECHECK)]


def bar_item(visitor: Visitor) -> Child:
    """The user's name, or a button to sign in. None for a reader who cannot sign in here."""
    if visitor.user is None:
        return account_button("Sign in") if visitor.can_sign_in else None
    hint = f"Signed in as {visitor.user}"
    name = el(html.Span, visitor.user, cls="account-name", title=hint)
    return account_button(name, cls="button quiet", aria_label=hint) if visitor.can_sign_out else name


def dialog_body(visitor: Visitor) -> Child:
    """The form to sign in or out, whichever the visitor can do."""
    if visitor.user is not None:
        who = el(html.P, "Your changes are recorded as ", el(html.B, visitor.user), ".")
        return _body(who, open_form("sign_out", submit="Sign out") if visitor.can_sign_out else None)
    credentials = [
        text_input("name", "Your name", wide=True, required=True, autoComplete="username", data_autofocus=True),
        text_input("token", "Token", wide=True, required=True, type="password", autoComplete="current-password"),
    ]
    form = open_form("sign_in", credentials, submit="Sign in") if visitor.can_sign_in else None
    return _body(refusal_text(visitor), form)


def _body(text: Node, form: Child) -> Node:
    return el(html.Div, text, form, cls="stack account-dialog")
