"""Runs the actions of forms and of `POST /actions/NAME`, the only ways in which the dashboard changes a lake."""

from collections.abc import Callable
from typing import NamedTuple

import flask
import msgspec
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import Forbidden, HTTPException, NotFound, RequestEntityTooLarge, UnsupportedMediaType
from werkzeug.wrappers import Response

from benchlake.dash_app.access import SIGNED_IN_FOR
from benchlake.dash_app.actions import ACTIONS, Done
from benchlake.dash_app.links import link
from benchlake.dash_app.own_token import QUERY_KEY
from benchlake.dash_app.views import JUST_WROTE_COOKIE, Site, canonical
from benchlake.etl.lake.journal import STALE_SECONDS
from benchlake.etl.triage.conflicts import EditConflictError
from benchlake.models.errors import BenchlakeError, UsageError

# Both are far above what a form sends, and bound what one request can add to a journal.
MOST_BYTES = 64 * 1024
MOST_VALUES = 1000

Fields = tuple[tuple[str, str], ...]
SetCookie = Callable[..., None]
"""The `set_cookie` of the response."""


class ActionOutcome(NamedTuple):
    """How an action ended."""

    status: int = 200
    error: str | None = None
    message: str | None = None
    location: str | None = None
    """With `message`, as in `Done`."""


def post(site: Site, name: str) -> ResponseReturnValue:
    """Answer `POST /actions/NAME`, whose body is the fields, with an object that has `error` or `location`."""
    response = flask.Response(mimetype="application/json")
    outcome = run_action(site, name, None, response.set_cookie)
    response.status_code = outcome.status
    response.data = msgspec.json.encode({"error": outcome.error} if outcome.error else {"location": outcome.location})
    return response


def run_action(site: Site, name: str, sent: object, set_cookie: SetCookie) -> ActionOutcome:
    """Run the action of this name for the present visitor, or sign in or out.

    `sent` should be an object of texts or lists of texts. None stands for the request's body.
    """
    try:
        site.gate.check_write(flask.request)
        done = _change_account(site, name, sent, set_cookie) or _act(site, name, sent, set_cookie)
    except HTTPException as error:
        return ActionOutcome(error.code or 400, error.description)
    except EditConflictError as error:
        return ActionOutcome(409, str(error))
    except BenchlakeError as error:
        return ActionOutcome(400 if isinstance(error, UsageError) else 503, str(error))
    return ActionOutcome(message=done.message, location=done.location)


def _change_account(site: Site, name: str, sent: object, set_cookie: SetCookie) -> Done | None:
    """Sign in or out, if the action is one of these two, which need no right to write."""
    if name not in ("sign_in", "sign_out"):
        return None
    fields = dict(_read_fields(sent))
    if name == "sign_out":
        set_cookie(site.gate.cookie, "", max_age=0, path=link("/"))
        return Done("You are signed out")
    _sign_in(site, set_cookie, site.gate.sign_in(fields.get("name", ""), fields.get("token", "")))
    return Done("You are signed in")


def _act(site: Site, name: str, sent: object, set_cookie: SetCookie) -> Done:
    if (visitor := site.gate.visitor(flask.request)).user is None:
        raise Forbidden(visitor.refusal)
    if name not in ACTIONS:
        raise NotFound(f"no such action; use one of: {', '.join(ACTIONS)}")
    request = site.request(flask.request.path, _read_fields(sent))
    site.lake.exists()  # It refuses a lake that a newer version has taken over since the snapshot was read.
    site.journals.refresh()  # The action must see what other replicas have just written.
    done = ACTIONS[name](request, visitor.user)
    site.journals.refresh()
    # By the time it expires, every replica has looked again or waits for a look.
    set_cookie(JUST_WROTE_COOKIE, "1", max_age=STALE_SECONDS, path=link("/"), httponly=True, samesite="Lax")
    return done


def sign_in_by_address(site: Site) -> Response | None:
    """Answer an address that has a token, right or wrong, by leading the browser to the same address without it."""
    request = flask.request
    if request.method not in ("GET", "HEAD") or QUERY_KEY not in request.args:
        return None
    address = link(canonical(request.path), [pair for pair in request.args.items(multi=True) if pair[0] != QUERY_KEY])
    cookie = site.gate.sign_in_by_address(request.args[QUERY_KEY])
    # gunicorn writes its access log from these, after the answer.
    request.environ.update(RAW_URI=address, QUERY_STRING=address.partition("?")[2])
    response = flask.redirect(address)
    response.headers["Cache-Control"] = "no-store"
    if cookie:
        _sign_in(site, response.set_cookie, cookie)
    return response


def _sign_in(site: Site, set_cookie: SetCookie, cookie: str) -> None:
    set_cookie(
        site.gate.cookie,
        cookie,
        max_age=SIGNED_IN_FOR,
        path=link("/"),
        secure=flask.request.is_secure or (flask.request.origin or "").startswith("https:"),
        httponly=True,
        samesite="Lax",
    )


def _read_fields(sent: object) -> Fields:
    """What was sent as (name, text) pairs, with one pair for each text of a list."""
    # Another site's page can send JSON only after a preflight, which this server never grants.
    if flask.request.mimetype != "application/json":
        raise UnsupportedMediaType("send the fields as application/json")
    flask.request.max_content_length = MOST_BYTES
    body = flask.request.get_data() if sent is None else msgspec.json.encode(sent)
    if len(body) > MOST_BYTES:
        raise RequestEntityTooLarge(f"that is {len(body):,} bytes; send at most {MOST_BYTES:,} at once")
    try:
        fields = msgspec.json.decode(body, type=dict[str, str | list[str]])
    except (msgspec.DecodeError, UnicodeError) as error:
        raise UsageError(f"the fields cannot be read: {error}") from error
    pairs = tuple((name, text) for name, own in fields.items() for text in ([own] if isinstance(own, str) else own))
    if len(pairs) > MOST_VALUES:
        raise UsageError(f"that is {len(pairs):,} values; send at most {MOST_VALUES:,} at once")
    return pairs
