"""Every address on this site is built here, so that it also works under a path prefix."""

from collections.abc import Iterable
from urllib.parse import quote, urlencode

import flask


def link(path: str, pairs: Iterable[tuple[str, str]] = (), /, **keys: object) -> str:
    """`link("/trending", area="ip4")` is `/trending?area=ip4`. Keys whose value is None are left out."""
    root = flask.request.script_root if flask.has_request_context() else ""
    query = urlencode([*pairs, *((key, value) for key, value in keys.items() if value is not None)], safe=",:")
    return quote(root + path) + (f"?{query}" if query else "")
