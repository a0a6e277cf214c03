"""The dashboard."""

import logging
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from benchlake.commands.options import LakeUrl, Port

if TYPE_CHECKING:
    from models.settings import Settings

app = typer.Typer()
log = logging.getLogger(__name__)
DEFAULT_PORT = 8050


@app.command()
def serve(
    lake: LakeUrl = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Port = DEFAULT_PORT,
) -> None:
    """Serve the dashboard."""
    from benchlake.settings import load_settings

    run_server(load_settings(lake=lake), host, port)


def run_server(settings: "Settings", host: str, port: int, visit: Callable[[str], object] | None = None) -> None:
    from dash_app import server

    address = f"http://{f'[{host}]' if ':' in host else host}:{port}{server.path_prefix()}/"

    def announce() -> None:
        log.info("serving %s at %s (Ctrl-C stops it)", settings.lake, address)
        if visit:  # a browser in the terminal would otherwise hold up the page that it asks for
            threading.Thread(target=visit, args=[address], daemon=True).start()

    server.serve(settings, host, port, announce)
