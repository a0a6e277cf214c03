"""The WSGI application: a Flask server with the Dash app, the API, and the other addresses that are not pages."""

from functools import partial

import flask
from flask_compress import Compress

from benchlake.dash_app import manual
from benchlake.dash_app.api.prometheus import send_metrics
from benchlake.dash_app.api.routes import answer
from benchlake.dash_app.dashboard import Dashboard
from benchlake.dash_app.feed import send_feed
from benchlake.dash_app.scripts import keep_assets, send_plotly
from benchlake.dash_app.views import Site
from benchlake.dash_app.writes import post, sign_in_by_address
from benchlake.models.errors import BenchlakeError, UsageError
from benchlake.models.settings import Settings

# Plotly writes inline styles, draws its PNG through a blob, and compiles its WebGL traces with eval.
# `hashes` are those of Dash's inline scripts.
CONTENT_POLICY = (
    "default-src 'self'; script-src 'self' 'unsafe-eval' {hashes}; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data: blob:; base-uri 'none'; form-action 'self'; frame-ancestors 'self'"
)
# A request's body is a form or an address, so a larger one is a mistake.
MOST_BODY_BYTES = 1 << 20
# Every answer is compressed anew, so speed matters more than size.
GZIP_LEVEL = 3


def create_app(settings: Settings, host: str = "127.0.0.1") -> flask.Flask:
    """The WSGI application, for a server that listens on `host`. It reads the lake at its first request."""
    site = Site(settings, host)
    server = flask.Flask(__name__, static_folder=None)
    server.config.update(
        MAX_CONTENT_LENGTH=MOST_BODY_BYTES, COMPRESS_ALGORITHM=["zstd", "gzip"], COMPRESS_LEVEL=GZIP_LEVEL
    )
    server.extensions["site"] = site
    server.add_url_rule("/plotly/<version>.js", view_func=send_plotly)
    server.add_url_rule("/alerts.atom", "feed", lambda: send_feed(site))
    server.add_url_rule("/healthz", "healthz", lambda: _health(site))
    server.add_url_rule("/metrics", "metrics", lambda: send_metrics(site))
    server.add_url_rule("/docs/images/<path>", "images", partial(flask.send_from_directory, manual.FOLDER / "images"))
    for rule in ("/api", "/api/", "/api/<path:path>"):
        server.add_url_rule(rule, rule, partial(answer, site), methods=["GET", "POST", "PUT", "PATCH", "DELETE"])
    server.add_url_rule("/actions/<name>", "actions", lambda name: post(site, name), methods=["POST"])
    server.before_request(lambda: site.gate.check_read(flask.request))
    server.before_request(lambda: sign_in_by_address(site))
    server.register_error_handler(BenchlakeError, _as_text)
    server.after_request(_add_policies)
    Compress(server)
    server.after_request(keep_assets)  # The last to be added runs first.
    Dashboard(server, site)
    return server


def _health(site: Site) -> flask.Response:
    site.snapshot()  # raises until the lake has been read once
    site.ingests.last()  # so that an outage finds it known
    return flask.Response("ok\n", mimetype="text/plain")


def _as_text(error: BenchlakeError) -> flask.Response:
    """The error as plain text, for what is not a page, such as a download that needs the lake while it is down."""
    return flask.Response(f"{error}\n", 400 if isinstance(error, UsageError) else 503, mimetype="text/plain")


def _add_policies(response: flask.Response) -> flask.Response:
    response.headers["Content-Security-Policy"] = CONTENT_POLICY.format(
        hashes=" ".join(flask.g.get("script_hashes", ()))
    )
    response.headers["X-Content-Type-Options"] = "nosniff"
    response.headers["Referrer-Policy"] = "same-origin"
    return response
