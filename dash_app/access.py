"""Who may read, and who may write. docs/triage.md states the rules."""

import hmac
import socket
from collections.abc import Sequence
from datetime import timedelta
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import NamedTuple
from urllib.parse import urlsplit

import flask
from itsdangerous import BadData, URLSafeTimedSerializer
from werkzeug.exceptions import Forbidden

from etl.alerts.records import checked_name, local_user
from models.errors import UsageError
from models.settings import Settings

COOKIE = "benchlake_user"
SIGNED_IN_FOR = timedelta(days=30)
SHORTEST_TOKEN = 16
_PROXY_HEADERS = ("forwarded", "via", "x-forwarded-", "x-real-ip")


class Visitor(NamedTuple):
    user: str | None = None
    """None for one who may only read."""
    can_sign_in: bool = False
    refusal: str = "this dashboard is read-only here; to allow changes, set write_token or user_header"


class Gate:
    def __init__(self, settings: Settings, host: str) -> None:
        """`host` is the address that the server listens on."""
        self._token, self._header, self._is_read_only = settings.write_token, settings.user_header, settings.read_only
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
        """Another site can point its own name at this machine, and its pages would then count as ours."""
        if self._is_private or self._allowed:
            self._check_host(request)

    def check_write(self, request: flask.Request) -> None:
        self._check_host(request)
        is_foreign = request.headers.get("Sec-Fetch-Site", "same-origin") != "same-origin"
        if is_foreign or not (_is_own_origin(request) or _name_in(request.origin or "") in self._allowed):
            raise Forbidden("changes are taken only from this site's own pages; behind a proxy, set allowed_hosts")

    def visitor(self, request: flask.Request) -> Visitor:
        if self._is_read_only:
            return Visitor(refusal="this dashboard is read-only, by its setting read_only")
        if user := self._named_by_proxy(request) or self._token_holder(request) or self._at_this_machine(request):
            return Visitor(user)
        if self._token:
            return Visitor(None, True, "sign in with the dashboard's token to make changes")
        return Visitor(refusal="the proxy did not say who you are; sign in there") if self._header else Visitor()

    def sign_in(self, name: str, token: str) -> str:
        """The cookie's value. It does not hold the token, and a new token makes it void."""
        if not self._is_token(token):
            raise Forbidden("that is not the dashboard's token")
        if not (name := checked_name("name", name)):
            raise UsageError("give your name, which is recorded with your changes")
        return self._signer.dumps(name)

    def _check_host(self, request: flask.Request) -> None:
        name = _name_in(f"//{request.host}")
        is_own = not self._is_private and (_address(name) is not None or name in self._own_names)
        if not (_is_loopback(name) or name in self._allowed or is_own):
            raise Forbidden("this server does not answer to that host name; add the name to allowed_hosts")

    def _named_by_proxy(self, request: flask.Request) -> str | None:
        peer = _address(request.remote_addr or "")
        if peer is None or not any(peer in network for network in self._proxies):
            return None
        # WSGI hands over a header's bytes as Latin-1.
        name = request.headers.get(self._header, "").encode("latin-1").decode(errors="replace")
        return "".join(filter(str.isprintable, name)).strip()[:200]

    def _token_holder(self, request: flask.Request) -> str | None:
        if not self._token:
            return None
        if (given := request.authorization) and given.type == "bearer" and self._is_token(given.token or ""):
            return "token"
        try:
            return str(self._signer.loads(request.cookies.get(COOKIE, ""), int(SIGNED_IN_FOR.total_seconds())))
        except BadData:
            return None

    def _at_this_machine(self, request: flask.Request) -> str | None:
        """A proxy on this machine makes everyone come from loopback, so any sign of one rules this out."""
        is_for_others = not self._is_private or self._token or self._header or self._allowed or request.script_root
        is_proxied = (
            any(name.lower().startswith(_PROXY_HEADERS) for name, _ in request.headers)
            or request.environ.get("SERVER_PROTOCOL") == "HTTP/1.0"  # as from nginx, which adds no header by itself
            or not _is_own_origin(request)
        )
        return None if is_for_others or is_proxied or not _is_loopback(request.remote_addr or "") else local_user()

    def _is_token(self, text: str) -> bool:
        return bool(self._token) and hmac.compare_digest(text.strip().encode(), self._token.strip().encode())


def _is_own_origin(request: flask.Request) -> bool:
    return request.origin is None or request.origin.lower().partition("://")[2] == request.host.lower()


def _listed(setting: str | Sequence[str]) -> Sequence[str]:
    return setting.replace(",", " ").split() if isinstance(setting, str) else setting


def _allowed_name(text: str) -> str:
    if "*" in text or not (name := _name_in(text if "//" in text else f"//{text}")):
        raise UsageError(f"allowed_hosts: {text!r} is not a host name; write each in full, such as perf.example.org")
    return name


def _name_in(url: str) -> str:
    try:
        return (urlsplit(url).hostname or "").removesuffix(".")
    except ValueError:
        return ""


def _address(text: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(text)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def _is_loopback(name: str) -> bool:
    return address.is_loopback if (address := _address(name)) else name.lower() == "localhost"
