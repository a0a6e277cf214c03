"""The Dash app: its pages, its callbacks, and the HTML that starts it."""

from functools import partial
from typing import Any

import dash
import flask
from flask.typing import ResponseReturnValue

from benchlake.dash_app import frame, routing, search_box, submissions
from benchlake.dash_app.downloads import send_download
from benchlake.dash_app.links import link, path_prefix
from benchlake.dash_app.scripts import THEME_SCRIPT, asset_url, plotly_url
from benchlake.dash_app.views import PageView, Site, canonical

# Each names a function of assets/js/0_views.js.
RENDERER_HOOKS: Any = {"request_pre": "benchlake.beforeRequest", "callback_resolved": "benchlake.afterAnswer"}
# Callbacks that run in the browser: a function of assets/js, and the types and properties of its inputs.
_BROWSER_CALLBACKS: dict[str, tuple[dict[str, Any], list[str]]] = {
    "onText": ({"type": "address-text", "key": dash.ALL, "label": dash.ALL}, ["value"]),
    "onSelect": ({"type": "address-select", "key": dash.ALL, "label": dash.ALL}, ["value"]),
    "onDate": ({"type": "address-date", "key": dash.ALL, "label": dash.ALL}, ["value", "n_submit", "n_blur"]),
    "onDrawer": ({"type": "drawer", "key": dash.ALL}, ["opened"]),
    "onFilter": ({"type": "filter", "key": dash.ALL}, ["value"]),
    "onField": ({"type": "field", "form": dash.ALL, "name": dash.ALL}, ["value"]),
    "onGraph": (
        {"type": "graph", "number": dash.ALL, "click_key": dash.ALL, "zooms_time": dash.ALL},
        ["clickData", "relayoutData"],
    ),
}


class Dashboard(dash.Dash):
    """A Dash Pages app whose HTML has the status, the title and the first view of its address."""

    def __init__(self, server: flask.Flask, site: Site) -> None:
        super().__init__(
            __package__,
            server=server,  # type: ignore[arg-type]
            use_pages=True,
            include_pages_meta=False,
            requests_pathname_prefix=f"{path_prefix()}/",
            assets_ignore=THEME_SCRIPT,
            routing_callback_inputs=routing.ROUTING_INPUTS,
            suppress_callback_exceptions=True,  # Most inputs are on only some pages.
            hooks=RENDERER_HOOKS,
            update_title="",
            add_log_handler=False,
        )
        self.site = site
        routing.register_pages()
        self.layout = frame.layout(self)
        frame.add_callbacks(self, site)
        search_box.add_callbacks(self, site)
        submissions.add_callbacks(self, site)
        for name, (pattern, properties) in _BROWSER_CALLBACKS.items():
            inputs = map(partial(dash.Input, pattern), properties)
            self.clientside_callback(dash.ClientsideFunction("benchlake", name), *inputs, prevent_initial_call=True)  # type: ignore[no-untyped-call]

    def index(self, *args: Any, **kwargs: Any) -> ResponseReturnValue:
        """Send the HTML of a page, or a download. Dash calls this for any path without a route."""
        path = flask.request.path
        pairs = list(flask.request.args.items(multi=True))
        if canonical(path) != path:
            return flask.redirect(link(canonical(path), pairs))
        view = None
        if not routing.is_stock_page(path):
            view = self.site.view(path, [pair for pair in pairs if pair[0] != "download"])
        status = view.status if view else 200
        if view and status == 200 and (filename := flask.request.args.get("download")):
            return _download(view, filename)
        if view:
            view.request.downloads.clear()  # They and the request hold each other, and the page's tables.
        flask.g.first_view = view
        page = super().index(*args, **kwargs)  # type: ignore[no-untyped-call]
        flask.g.script_hashes = self.csp_hashes()
        return page, status, {"Cache-Control": "no-store"}

    def interpolate_index(self, **parts: str) -> str:  # type: ignore[override]
        """Put Dash's parts of the HTML into our template."""
        view: PageView | None = flask.g.first_view
        view_json = routing.as_json(view.content if view else None)
        return flask.render_template(
            "index.html",
            dash=parts,
            title=view.title if view else "benchlake",
            first_view=view_json,
            has_chart='"type":"Graph"' in view_json,
            logo=asset_url(self, "logo.svg"),
            theme=asset_url(self, f"js/{THEME_SCRIPT}"),
            plotly=plotly_url(),
        )


def _download(view: PageView, filename: str) -> ResponseReturnValue:
    """Send the file that the view offers. If it offers no such file, lead to the page."""
    if filename not in view.request.downloads:
        return flask.redirect(view.request.link())
    return send_download(filename, view.request.downloads[filename]())
