"""Who may read, and who may write. docs/triage.md states the rules."""

import hmac
import os
import socket
from collections.abc import Sequence
from datetime import timedelta
from hashlib import blake2b
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import NamedTuple
from urllib.parse import urlsplit

import flask
from itsdangerous import BadData, URLSafeTimedSerializer
from werkzeug.exceptions import Forbidden

from benchlake.dash_app.own_token import SHORTEST_TOKEN, OwnToken, own_token
from benchlake.etl.triage.records import checked_name, local_user
from benchlake.models.errors import UsageError
from benchlake.models.settings import Settings

COOKIE = "benchlake_user"
# A cookie that was copied stops working by itself, and people sign in only about once a month.
SIGNED_IN_FOR = timedelta(days=30)
# The name goes into every record that the user writes, so a proxy's header is cut to this length.
_LONGEST_USER_NAME = 200


class Visitor(NamedTuple):
    """Who sent a request."""

    user: str | None = None
    """None for one who may only read."""
    can_sign_in: bool = False
    refusal: str = "this dashboard is read-only here"
    """Why they may not write, or how to sign in."""
    can_sign_out: bool = False
    """False for a user whom a proxy names, since only the proxy can sign them out."""


class AccessControl:
    """Checks a request's host and origin, and finds out who sent it."""

    def __init__(self, settings: Settings, host: str) -> None:
        """`host` is the address that the server listens on."""
        self._own_token = own_token(settings)
        self._token = self._own_token.value if self._own_token else settings.write_token
        self._header = settings.user_header
        self._is_read_only = settings.read_only
        # A browser sends a host's cookies to all its ports, so another user's server must not overwrite this one's.
        token_hash = blake2b(self._token.encode(), digest_size=4).hexdigest()
        self.cookie = f"{COOKIE}_{token_hash}" if self._own_token else COOKIE
        self._allowed = {_allowed_name(text) for text in _listed(settings.allowed_hosts)}
        self._is_private = _is_loopback(host)
        self._own_names = {socket.gethostname().lower(), host.lower()}
        try:
            self._proxies = [ip_network(text, strict=False) for text in _listed(settings.trusted_proxies)]
        except ValueError as error:
            raise UsageError(f"trusted_proxies: {error}") from error
        if bool(self._header) != bool(self._proxies):
            raise UsageError("user_header and trusted_proxies go together; set both, or neither")
        if 0 < len(self._token) < SHORTEST_TOKEN:
            raise UsageError(f"write_token could be guessed; use at least {SHORTEST_TOKEN} random characters")
        self._signer = URLSafeTimedSerializer(self._token, salt=COOKIE)

    def check_read(self, request: flask.Request) -> None:
        """Raise Forbidden for an unknown host name, if the server listens on loopback or has `allowed_hosts`.

        Another site can point its own name at this machine (DNS rebinding), and its pages would then count as ours.
        """
        if self._is_private or self._allowed:
            self._check_host(request)

    def check_write(self, request: flask.Request) -> None:
        """Raise Forbidden for an unknown host name, or if another site's page sent the request."""
        self._check_host(request)
        is_foreign = request.headers.get("Sec-Fetch-Site", "same-origin") != "same-origin"
        if is_foreign or not (_is_own_origin(request) or _host_name_of(request.origin or "") in self._allowed):
            raise Forbidden("changes are taken only from this site's own pages; behind a proxy, set allowed_hosts")

    def visitor(self, request: flask.Request) -> Visitor:
        """The user whom a trusted proxy, a bearer token or a cookie names, or else one who may only read."""
        if self._is_read_only:
            return Visitor(refusal="this dashboard is read-only, by its setting read_only")
        if user := self._named_by_proxy(request):
            return Visitor(user)
        if user := self._token_holder(request):
            return Visitor(user, can_sign_out=True)
        if self._token:
            return Visitor(None, True, _how_to_sign_in(self._own_token))
        return Visitor(refusal="the proxy did not say who you are; sign in there")

    def sign_in(self, name: str, token: str) -> str:
        """Check the token and return the cookie's value. That does not hold the token, and a new token voids it."""
        if not self._is_token(token):
            raise Forbidden("that is not the dashboard's token")
        if not (name := checked_name("name", name)):
            raise UsageError("give your name, which is recorded with your changes")
        return self._signer.dumps(name)

    def sign_in_by_address(self, token: str) -> str | None:
        """The cookie's value, if this is the token of the address that the server printed."""
        return self._signer.dumps(local_user()) if self._own_token and self._is_token(token) else None

    def _check_host(self, request: flask.Request) -> None:
        name = _host_name_of(f"//{request.host}")
        is_own = not self._is_private and (_address(name) is not None or name in self._own_names)
        if not (_is_loopback(name) or name in self._allowed or is_own):
            raise Forbidden("this server does not answer to that host name; add the name to allowed_hosts")

    def _named_by_proxy(self, request: flask.Request) -> str | None:
        peer = _address(request.remote_addr or "")
        if peer is None or not any(peer in network for network in self._proxies):
            return None
        # WSGI hands over a header's bytes as Latin-1.
        name = request.headers.get(self._header, "").encode("latin-1").decode(errors="replace")
        return "".join(filter(str.isprintable, name)).strip()[:_LONGEST_USER_NAME]

    def _token_holder(self, request: flask.Request) -> str | None:
        """The user's name, if the request has the token or a cookie that was signed with it."""
        if not self._token:
            return None
        if (given := request.authorization) and given.type == "bearer" and self._is_token(given.token or ""):
            return local_user() if self._own_token else "token"
        try:
            return str(self._signer.loads(request.cookies.get(self.cookie, ""), int(SIGNED_IN_FOR.total_seconds())))
        except BadData:
            return None

    def _is_token(self, text: str) -> bool:
        return bool(self._token) and hmac.compare_digest(text.strip().encode(), self._token.strip().encode())


def _how_to_sign_in(own: OwnToken | None) -> str:
    if own is None:
        return "sign in with the dashboard's token; whoever runs the server has it"
    advice = "to sign in, open the address that the server printed when it started"
    if own.file is None:
        return advice
    # Any reader sees this, so it does not name the user's home.
    home = os.path.expanduser("~/")  # noqa: PTH111 - never raises
    file = str(own.file) if home == "/" else str(own.file).replace(home, "~/", 1)
    return f"{advice}, or give the token in {file} on its machine"


def _is_own_origin(request: flask.Request) -> bool:
    return request.origin is None or request.origin.lower().partition("://")[2] == request.host.lower()


def _listed(setting: str | Sequence[str]) -> Sequence[str]:
    """A setting's items. A variable gives them as one text, with commas or spaces between."""
    return setting.replace(",", " ").split() if isinstance(setting, str) else setting


def _allowed_name(text: str) -> str:
    if "*" in text or not (name := _host_name_of(text if "//" in text else f"//{text}")):
        raise UsageError(f"allowed_hosts: {text!r} is not a host name; write each in full, such as perf.example.org")
    return name


def _host_name_of(url: str) -> str:
    try:
        return (urlsplit(url).hostname or "").removesuffix(".")
    except ValueError:
        return ""


def _address(text: str) -> IPv4Address | IPv6Address | None:
    """The IP address, or None if the text is not one. `::ffff:10.0.0.1` gives 10.0.0.1."""
    try:
        address = ip_address(text)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def _is_loopback(name: str) -> bool:
    return address.is_loopback if (address := _address(name)) else name.lower() == "localhost"
