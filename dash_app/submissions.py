"""The callback behind every form. assets/js/forms.js sends it a form's fields, and shows its outcome."""

from typing import Any

import dash
import dash_mantine_components as dmc
from dash import dcc

from benchlake.dash_app.kit import Node
from benchlake.dash_app.views import Site
from benchlake.dash_app.writes import run_action

# These are not in the forms themselves, so that an outcome arrives even if the view has changed meanwhile.
_SUBMISSION = "submission"
_OUTCOME = "outcome"


def components() -> list[Node]:
    """What the layout needs for forms: the two stores, and the place for a message about an outcome."""
    messages = dmc.NotificationContainer(id="outcome-messages", position="bottom-center")
    return [dcc.Store(id=_SUBMISSION), dcc.Store(id=_OUTCOME), messages]


def add_callbacks(app: dash.Dash, site: Site) -> None:
    @app.callback(
        dash.Output(_OUTCOME, "data"),
        dash.Output(_SUBMISSION, "data"),
        dash.Input(_SUBMISSION, "data"),
        prevent_initial_call=True,
    )
    def submit(submission: dict[str, Any]) -> tuple[dict[str, Any], None]:
        """Run the action. The submission is emptied, because it may hold the token."""
        outcome = run_action(site, submission["action"], submission["fields"], dash.ctx.response.set_cookie)
        return outcome._asdict(), None
