"""Scripts and styles: joined and compressed once, and named by their content so that browsers keep them."""

import gzip
import zlib
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import flask
from isal import igzip

from benchlake.dash_app.links import link

STATIC = Path(__file__).with_name("static")
REACT_SCRIPTS = ("deps/react@18.3.1.min.js", "deps/react-dom@18.3.1.min.js")
# Dash's renderer and what it needs. Its component suites would add 600 kB that no page uses.
DASH_SCRIPTS = (
    *REACT_SCRIPTS,
    "dash-renderer/build/react-shim.min.js",
    "deps/prop-types@15.8.1.min.js",
    "dash-renderer/build/dash_renderer.min.js",
)


class Bundle(NamedTuple):
    gzipped: bytes
    version: str
    """A checksum of the content, which goes in its address."""


def _read_static(*patterns: str) -> list[bytes]:
    return [path.read_bytes() for pattern in patterns for path in sorted(STATIC.glob(pattern))]


def _scripts(*patterns: str) -> bytes:
    """Our scripts joined, each in a scope of its own."""
    return b"".join(b'(() => {"use strict";\n%s})();\n' % script for script in _read_static(*patterns))


# What the dashboard serves, by name.
SOURCES: dict[str, Callable[[], bytes]] = {
    "app.css": lambda: b"\n".join(_read_static("css/*.css", "css/components/*.css", "css/pages/*.css")),
    "app.js": lambda: _scripts("js/core.js", "js/components/*.js", "js/start.js"),
    "dash.js": lambda: b"\n;".join((files("dash") / name).read_bytes() for name in DASH_SCRIPTS),
    "logo.svg": lambda: (STATIC / "logo.svg").read_bytes(),
    "plotly.js": lambda: (files("plotly") / "package_data/plotly.min.js").read_bytes(),
    "theme.js": lambda: _scripts("js/theme.js"),
}
# What the static report includes. It draws with React alone, without Dash.
REPORT_SOURCES: dict[str, Callable[[], bytes]] = {
    **{name: SOURCES[name] for name in ("logo.svg", "plotly.js", "theme.js")},
    "react.js": lambda: b"\n;".join((files("dash") / name).read_bytes() for name in REACT_SCRIPTS),
    "report.css": lambda: b"\n".join([SOURCES["app.css"](), *_read_static("report/report.css")]),
    "report.js": lambda: _scripts(
        "js/core.js", *(f"js/components/{name}.js" for name in ("chart", "icon", "theme_toggle")), "report/report.js"
    ),
}
TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


@cache
def _bundle(name: str) -> Bundle:
    content = SOURCES[name]()
    return Bundle(igzip.compress(content, compresslevel=3, mtime=0), f"{zlib.crc32(content):08x}")


def bundle_url(name: str) -> str:
    return link(f"/static/{_bundle(name).version}/{name}")


def send_bundle(version: str, name: str) -> flask.Response:
    """Send a bundle. Browsers may keep it for a year, unless they asked for another version than this one."""
    if name not in SOURCES:
        flask.abort(404)
    bundle = _bundle(name)
    response = flask.Response(bundle.gzipped, mimetype=TYPES[Path(name).suffix])
    if flask.request.accept_encodings["gzip"]:
        response.content_encoding = "gzip"
    else:
        response.data = gzip.decompress(bundle.gzipped)
    response.vary.add("Accept-Encoding")
    response.headers["Cache-Control"] = "max-age=31536000, immutable" if version == bundle.version else "no-store"
    return response
