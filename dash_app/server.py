"""The dashboard on gunicorn: one process that holds the data, and threads for the requests."""

import gc
import os
import socket
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from gunicorn.app.base import BaseApplication
from werkzeug.exceptions import NotFound
from werkzeug.middleware.dispatcher import DispatcherMiddleware

from benchlake.dash_app.memory import configure_allocators, release_when_quiet
from benchlake.models.errors import BenchlakeError
from benchlake.models.settings import Settings

if TYPE_CHECKING:
    import flask

# The worker's exit status at which gunicorn stops instead of starting another.
_BOOT_ERROR = 3
_GUNICORN_OPTIONS = {
    # One worker keeps one copy of the data. Polars releases the GIL, so its threads still work side by side.
    "worker_class": "gthread",
    "workers": 1,
    "threads": 8,
    # A worker that is silent for this many seconds is killed, and it is silent while it first loads the lake.
    "timeout": 120,
    # Seconds for requests to finish after a signal to stop.
    "graceful_timeout": 3,
    # The most that gunicorn allows. An address holds all the state of a view.
    "limit_request_line": 8190,
    "loglevel": "warning",
    "control_socket_disable": True,
}


class _Gunicorn(BaseApplication):  # type: ignore[misc]
    """Runs the dashboard. Unlike gunicorn's `Application`, its base does not put the working folder on `sys.path`."""

    def __init__(self, settings: Settings, host: str, options: dict[str, Any]) -> None:
        self._settings = settings
        self._host = host
        self._options = options
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            self.cfg.set(name, value)

    def load(self) -> "flask.Flask":
        """Create the application and load its data.

        This runs in the worker, after the fork: the thread pools of polars and obstore would not survive one.
        """
        from benchlake.dash_app.app import create_app
        from benchlake.dash_app.links import path_prefix

        try:
            app = create_app(self._settings, self._host)
        except BenchlakeError as error:
            print(error, file=sys.stderr, flush=True)
            sys.exit(_BOOT_ERROR)
        release_when_quiet(app)
        client = app.test_client()
        health = client.get("/healthz")
        if health.status_code != 200:
            print(health.text, end="", file=sys.stderr, flush=True)
        client.get("/", follow_redirects=True)  # Fills the caches before the first visitor comes.
        gc.freeze()  # A full collection would otherwise walk every imported module, in the middle of some request.
        if prefix := path_prefix():
            del os.environ["SCRIPT_NAME"]  # gunicorn would answer 500 outside it, and mistake a slash at its end.
            elsewhere = NotFound(f"This dashboard is at {prefix}/")
            app.wsgi_app = DispatcherMiddleware(elsewhere, {prefix: app.wsgi_app})  # type: ignore[method-assign]
        return app


def serve(settings: Settings, host: str, port: int, on_ready: Callable[[], None] | None = None) -> None:
    """Serve until a signal comes. The calling process must not have used polars or obstore.

    `on_ready` is called once, in the worker process, when the data is loaded.
    """

    def announce(worker: Any) -> None:
        if on_ready and worker.age == 1:  # not for a worker that replaces a dead one
            on_ready()

    configure_allocators()
    options = {**_GUNICORN_OPTIONS, "bind": f"fd://{_listen(host, port).detach()}", "post_worker_init": announce}
    master = os.getpid()
    try:
        _Gunicorn(settings, host, options).run()
    except SystemExit as stop:
        if os.getpid() != master:
            # A worker must not unwind through the caller's clean-up, which may delete the lake that is being served.
            os._exit(stop.code if isinstance(stop.code, int) else 0)
        if stop.code:
            raise BenchlakeError("the server stopped; the cause is above") from None


def _listen(host: str, port: int) -> socket.socket:
    """Open the listening socket. Left to itself, gunicorn would retry a busy port for five seconds and then exit."""
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise BenchlakeError(f"cannot listen on {host}:{port}: {cause}; choose another --port or --host") from None
