"""Every address on this site is built here, so that it also works under a path prefix."""

import os
from collections.abc import Iterable
from typing import Self
from urllib.parse import quote, urlencode

import flask


def link(path: str, pairs: Iterable[tuple[str, str]] = (), /, **keys: object) -> str:
    """`link("/trending", area="ip4")` is `/trending?area=ip4`. Keys whose value is None are left out."""
    root = flask.request.script_root if flask.has_request_context() else ""
    query = urlencode([*pairs, *((key, value) for key, value in keys.items() if value is not None)], safe=",:")
    return quote(root + path) + (f"?{query}" if query else "")


class ViewLink(str):
    """An address that differs from the present view's in some keys.

    If the view is out of date when the link is clicked, the browser sets these keys in the newer address.
    """

    changed_keys: tuple[str, ...]

    def __new__(cls, address: str, changed_keys: Iterable[str]) -> Self:
        made = super().__new__(cls, address)
        made.changed_keys = tuple(changed_keys)
        return made


def path_prefix() -> str:
    """The path that `SCRIPT_NAME` puts the dashboard under, such as `/perf`, or an empty text."""
    return f"/{os.environ.get('SCRIPT_NAME', '').strip('/')}".rstrip("/")
