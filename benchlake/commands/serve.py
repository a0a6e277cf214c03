"""The command that serves the dashboard."""

import html
import logging
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import TYPE_CHECKING, Annotated
from urllib.parse import urlencode

import typer

from benchlake.commands.options import LakeUrl, Port
from benchlake.models.redaction.redactor import redact
from benchlake.terminal import showing_secrets

if TYPE_CHECKING:
    from benchlake.models.settings import Settings

app = typer.Typer()
log = logging.getLogger(__name__)
DEFAULT_PORT = 8050
# A browser cannot open the addresses that stand for every interface.
_LOOPBACK_OF = {"0.0.0.0": "127.0.0.1", "::": "::1"}


@app.command()
def serve(
    lake: LakeUrl = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Port = DEFAULT_PORT,
) -> None:
    """Serve the dashboard. The address that it prints signs you in."""
    from benchlake.settings import load_settings

    run_server(load_settings(lake=lake), host, port)


def run_server(settings: "Settings", host: str, port: int, visit: Callable[[str], object] | None = None) -> None:
    """Serve until a signal comes. Once the server is ready, log its address and call `visit` to open a browser."""
    from benchlake.dash_app import links, server
    from benchlake.dash_app.own_token import QUERY_KEY, own_token

    name = _LOOPBACK_OF.get(host, host)
    if ":" in name:  # an IPv6 address
        name = f"[{name}]"
    address = f"http://{name}:{port}{links.path_prefix()}/"
    if token := own_token(settings):
        address += f"?{urlencode({QUERY_KEY: token.value})}"

    with _page_leading_to(address) if visit else nullcontext("") as page:

        def announce() -> None:
            with showing_secrets():
                log.info("serving %s at %s (Ctrl-C stops it)", redact(settings.lake), address)
            if visit and page:  # a browser in the terminal would otherwise hold up the page that it asks for
                threading.Thread(target=visit, args=[page], daemon=True).start()

        server.serve(settings, host, port, announce)


@contextmanager
def _page_leading_to(address: str) -> Iterator[str]:
    """Yield the URL of a private file that redirects to `address`, or an empty text if none can be written.

    The address holds the token, and other users can read a browser's command line, so it must not be passed there.
    """
    # A browser that is a snap, as on Ubuntu, cannot see the temporary folder, nor hidden folders of the home.
    home = os.path.expanduser("~")  # noqa: PTH111 - never raises
    folder = home if Path(home, "snap").is_dir() and os.access(home, os.W_OK) else None
    target = html.escape(address)
    with ExitStack() as stack:
        try:
            file = stack.enter_context(NamedTemporaryFile("w", prefix="benchlake-", suffix=".html", dir=folder))
            file.write(f'<meta http-equiv="refresh" content="0;url={target}"><a href="{target}">Open benchlake</a>')
            file.flush()
            page = Path(file.name).as_uri()
        except OSError as error:
            log.warning("no browser is opened (%s); open the address below", error.strerror)
            page = ""
        yield page
