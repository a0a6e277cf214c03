"""The addresses of scripts and assets, and how long browsers keep them."""

from functools import cache
from pathlib import Path

import dash
import flask
from plotly.offline import get_plotlyjs, get_plotlyjs_version

from benchlake.dash_app.links import link

ASSETS = Path(__file__).with_name("assets")
# The HTML loads this one of assets/js first, so Dash must leave it out.
THEME_SCRIPT = "theme.js"
_KEEP_FOR_A_YEAR = "max-age=31536000, immutable"


def asset_url(app: dash.Dash, name: str) -> str:
    """The address of a file in assets/, with its time of change, as Dash writes those that it loads itself."""
    return f"{app.get_asset_url(name)}?m={(ASSETS / name).stat().st_mtime}"


def keep_assets(response: flask.Response) -> flask.Response:
    """Let browsers keep an asset whose address has its time of change. They would ask for each on every visit."""
    if not flask.request.path.startswith("/assets/"):
        return response
    # Flask-Compress would leave a streamed file open.
    response.direct_passthrough = False
    response.make_sequence()
    if "m" in flask.request.args and response.status_code == 200:
        response.headers["Cache-Control"] = _KEEP_FOR_A_YEAR
    return response


def plotly_url() -> str:
    """Our address for plotly.js. Dash's own has no version, so browsers would ask for it on every visit."""
    return link(f"/plotly/{get_plotlyjs_version()}.js")


def send_plotly(version: str) -> flask.Response:
    """Send plotly.js. Browsers may keep it, unless they asked for another version than this one."""
    response = flask.Response(plotly_source(), mimetype="text/javascript")
    response.headers["Cache-Control"] = _KEEP_FOR_A_YEAR if version == get_plotlyjs_version() else "no-store"
    return response


@cache
def plotly_source() -> bytes:
    return str(get_plotlyjs()).encode()
