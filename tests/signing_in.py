"""The credentials of the user who runs the tests' servers."""

from benchlake.dash_app.access import AccessControl
from benchlake.dash_app.own_token import own_token
from benchlake.models.settings import Settings


def as_owner():
    """A script's headers."""
    return {"Authorization": f"Bearer {own_token(Settings()).value}"}


def own_cookie():
    """What a browser has once it has opened a printed address, in Playwright's form."""
    gate = AccessControl(Settings(), "127.0.0.1")
    value = gate.sign_in_by_address(own_token(Settings()).value)
    return {"name": gate.cookie, "value": value, "domain": "127.0.0.1", "path": "/"}
