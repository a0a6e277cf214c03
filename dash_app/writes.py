"""`POST /actions/NAME`, the one way in which the dashboard changes a lake, and the sign-in that it needs."""

import flask
import msgspec
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import Forbidden, HTTPException, NotFound, UnsupportedMediaType
from werkzeug.wrappers import Response

from benchlake.dash_app.access import SIGNED_IN_FOR
from benchlake.dash_app.actions import ACTIONS
from benchlake.dash_app.links import link
from benchlake.dash_app.own_token import QUERY_KEY
from benchlake.dash_app.views import JUST_WROTE_COOKIE, Site, canonical
from benchlake.etl.lake.journal import STALE_SECONDS
from benchlake.models.errors import BenchlakeError, UsageError

# Both are far above what a form sends, and bound what one request can add to a journal.
MOST_BYTES = 64 * 1024
MOST_VALUES = 1000
_FIELDS = msgspec.json.Decoder(dict[str, str | list[str]])


def post(site: Site, name: str) -> ResponseReturnValue:
    """Run the action of this name, or sign in.

    The body is an object of texts or lists of texts. The answer has `error`, or `location` for the next view.
    """
    try:
        site.gate.check_write(flask.request)
        return _sign_in(site) if name == "sign_in" else _act(site, name)
    except HTTPException as error:
        return {"error": error.description}, error.code or 400
    except BenchlakeError as error:
        return {"error": str(error)}, 400 if isinstance(error, UsageError) else 503


def _act(site: Site, name: str) -> ResponseReturnValue:
    if (visitor := site.gate.visitor(flask.request)).user is None:
        raise Forbidden(visitor.refusal)
    if name not in ACTIONS:
        raise NotFound(f"no such action; use one of: {', '.join(ACTIONS)}")
    request = site.request(flask.request.path, _read_fields())
    site.lake.exists()  # It refuses a lake that a newer version has taken over since the snapshot was read.
    site.journals.refresh()  # The action must see what other replicas have just written.
    location = ACTIONS[name](request, visitor.user)
    site.journals.refresh()
    response = flask.jsonify(location=location)
    # By the time it expires, every replica has looked again or waits for a look.
    response.set_cookie(JUST_WROTE_COOKIE, "1", max_age=STALE_SECONDS, path=link("/"), httponly=True, samesite="Lax")
    return response


def _sign_in(site: Site) -> ResponseReturnValue:
    fields = dict(_read_fields())
    cookie = site.gate.sign_in(fields.get("name", ""), fields.get("token", ""))
    return _with_cookie(site, flask.jsonify(location=None), cookie)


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
    return _with_cookie(site, response, cookie) if cookie else response


def _with_cookie(site: Site, response: Response, cookie: str) -> Response:
    response.set_cookie(
        site.gate.cookie,
        cookie,
        max_age=SIGNED_IN_FOR,
        path=link("/"),
        secure=flask.request.is_secure or (flask.request.origin or "").startswith("https:"),
        httponly=True,
        samesite="Lax",
    )
    return response


def _read_fields() -> tuple[tuple[str, str], ...]:
    """The request's body as (name, text) pairs, with one pair for each text of a list."""
    # Another site's page can send JSON only after a preflight, which this server never grants.
    if flask.request.mimetype != "application/json":
        raise UnsupportedMediaType("send the fields as application/json")
    flask.request.max_content_length = MOST_BYTES
    try:
        fields = _FIELDS.decode(flask.request.get_data())
    except (msgspec.DecodeError, UnicodeError) as error:
        raise UsageError(f"the fields cannot be read: {error}") from error
    pairs = tuple((name, text) for name, own in fields.items() for text in ([own] if isinstance(own, str) else own))
    if len(pairs) > MOST_VALUES:
        raise UsageError(f"that is {len(pairs):,} values; send at most {MOST_VALUES:,} at once")
    return pairs
