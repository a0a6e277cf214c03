"""The dashboard: a Dash app on a Flask server, with one callback that turns an address into a view."""

from functools import partial
from typing import Any
from urllib.parse import quote

import dash
import flask
import orjson
from dash.development.base_component import Component
from flask.typing import ResponseReturnValue
from flask_compress import Compress

from benchlake.dash_app import manual
from benchlake.dash_app.api.prometheus import send_metrics
from benchlake.dash_app.api.routes import answer
from benchlake.dash_app.bundles import bundle_url, send_bundle
from benchlake.dash_app.downloads import send_download
from benchlake.dash_app.feed import send_feed
from benchlake.dash_app.links import link
from benchlake.dash_app.suggestions import send_suggestions
from benchlake.dash_app.views import PageView, Site, canonical
from benchlake.dash_app.writes import post, sign_in_by_address
from benchlake.models.errors import BenchlakeError, UsageError
from benchlake.models.selection import TIME_KEYS
from benchlake.models.settings import Settings

# Plotly writes inline styles, draws its PNG through a blob, and compiles its WebGL traces with eval.
CONTENT_POLICY = (
    "default-src 'self'; script-src 'self' 'unsafe-eval'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data: blob:; base-uri 'none'; form-action 'self'; frame-ancestors 'self'"
)
# A request's body is a form or an address, so a larger one is a mistake.
MOST_BODY_BYTES = 1 << 20
# Every answer is compressed anew, so speed matters more than size.
GZIP_LEVEL = 3


class Shell(Component):
    """The one Dash component. It sends `address` and draws `view`; see static/js/components/shell.js."""

    _namespace = "benchlake"
    _type = "Shell"

    def __init__(self) -> None:
        self._prop_names = ["id", "address", "view"]
        self._valid_wildcard_attributes = []
        super().__init__(id="shell")  # type: ignore[no-untyped-call]


class Dashboard(dash.Dash):
    """The Dash app. It serves the HTML of every page, and the callback that gives each later view."""

    def __init__(self, server: flask.Flask, site: Site) -> None:
        options: dict[str, Any] = {"include_assets_files": False, "update_title": None, "add_log_handler": False}
        super().__init__(__name__, server=server, **options)  # type: ignore[arg-type]
        self.site = site
        self.layout = Shell()
        bind = self.callback(dash.Output("shell", "view"), dash.Input("shell", "address"), prevent_initial_call=True)
        bind(self._answer)

    def _answer(self, address: dict[str, Any]) -> dict[str, Any]:
        return _for_browser(self.site.view(address["href"], address.get("permalink", "")), address["serial"])

    def index(self, *_args: Any, **_kwargs: Any) -> ResponseReturnValue:
        """Send a page with its first view in it, or a download. Dash calls this for any path without a route."""
        path = flask.request.path
        query = flask.request.query_string.decode(errors="replace")
        if canonical(path) != path:
            return flask.redirect(link(canonical(path), flask.request.args.items(multi=True)))
        if filename := flask.request.args.get("download"):
            return self._download(path, filename)
        return self._page(self.site.view(f"{quote(path)}?{query}"))

    def _page(self, view: PageView) -> ResponseReturnValue:
        view_json = orjson.dumps(_for_browser(view, 0), option=orjson.OPT_SERIALIZE_NUMPY).decode()
        html = flask.render_template(
            "index.html",
            view=view,
            view_json=view_json.replace("<", "\\u003c"),  # so that no text can close the script element
            has_chart='"type":"Chart"' in view_json,
            config={**self._config(), "requests_pathname_prefix": link("/")},  # type: ignore[no-untyped-call]
            root=link(""),
            bundle_url=bundle_url,
        )
        return html, view.status, {"Cache-Control": "no-store"}

    def _download(self, path: str, filename: str) -> ResponseReturnValue:
        """Draw the page, and send the file that it offers. If it offers no such file, lead to the page."""
        pairs = [pair for pair in flask.request.args.items(multi=True) if pair[0] != "download"]
        view = self.site.view(link(path, pairs).removeprefix(link("")))
        if view.status != 200:
            return self._page(view)
        if filename not in view.request.downloads:
            return flask.redirect(link(path, pairs))
        return send_download(filename, view.request.downloads[filename]())


def create_app(settings: Settings, host: str = "127.0.0.1") -> flask.Flask:
    """The WSGI application, for a server that listens on `host`. It reads the lake at its first request."""
    site = Site(settings, host)
    server = flask.Flask(__name__, static_folder=None)
    server.config.update(
        MAX_CONTENT_LENGTH=MOST_BODY_BYTES, COMPRESS_ALGORITHM=["zstd", "gzip"], COMPRESS_LEVEL=GZIP_LEVEL
    )
    server.extensions["site"] = site
    server.add_url_rule("/static/<version>/<name>", view_func=send_bundle)
    server.add_url_rule("/alerts.atom", "feed", lambda: send_feed(site))
    server.add_url_rule("/healthz", "healthz", lambda: _health(site))
    server.add_url_rule("/metrics", "metrics", lambda: send_metrics(site))
    server.add_url_rule("/search/suggestions", "suggestions", lambda: send_suggestions(site))
    server.add_url_rule("/docs/images/<path>", "images", partial(flask.send_from_directory, manual.FOLDER / "images"))
    for rule in ("/api", "/api/", "/api/<path:path>"):
        server.add_url_rule(rule, rule, partial(answer, site), methods=["GET", "POST", "PUT", "PATCH", "DELETE"])
    server.add_url_rule("/actions/<name>", "actions", lambda name: post(site, name), methods=["POST"])
    server.before_request(lambda: site.gate.check_read(flask.request))
    server.before_request(lambda: sign_in_by_address(site))
    server.register_error_handler(BenchlakeError, _as_text)
    server.after_request(_add_policies)
    Compress(server)
    Dashboard(server, site)
    return server


def _for_browser(view: PageView, serial: int) -> dict[str, Any]:
    """The shell's `view` property. `serial` is that of the address which it answers."""
    # The browser scrolls to the top when the subject changes, but not for a zoom, a sort or a drawer.
    subject = link(view.request.path, view.request.without(*TIME_KEYS).filters)
    return {"title": view.title, "subject": subject, "content": view.content, "serial": serial, "moved": view.moved_to}


def _health(site: Site) -> flask.Response:
    site.snapshot()  # raises until the lake has been read once
    return flask.Response("ok\n", mimetype="text/plain")


def _as_text(error: BenchlakeError) -> flask.Response:
    """The error as plain text, for what is not a page, such as a download that needs the lake while it is down."""
    return flask.Response(f"{error}\n", 400 if isinstance(error, UsageError) else 503, mimetype="text/plain")


def _add_policies(response: flask.Response) -> flask.Response:
    response.headers["Content-Security-Policy"] = CONTENT_POLICY
    response.headers["X-Content-Type-Options"] = "nosniff"
    response.headers["Referrer-Policy"] = "same-origin"
    return response
