"""The HTML document around a report's content."""

from collections.abc import Callable
from html import escape

import msgspec

from benchlake.dash_app.report.markup import Markup

GENERATOR = '<meta name="generator" content="benchlake">'
"""Marks a file as a report, which the next one may replace."""
_DOCUMENT = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
{generator}
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>{title}</title>
<link rel="icon" type="image/svg+xml" href="{logo}">
<script src="{theme}"></script>
<link rel="stylesheet" href="{styles}">
{scripts}
</head>
<body class="report">
{body}
<script id="charts" type="application/json">{charts}</script>
</body>
</html>
"""


def document(title: str, body: str, markup: Markup, asset: Callable[[str], str]) -> bytes:
    """The document for a `body` that `markup` has written. `asset` gives the address of one of `asset_files`."""
    scripts = ("plotly.js", "report.js") if markup.charts else ()
    charts = msgspec.json.encode({"charts": markup.charts, "texts": list(markup.texts)}).decode()
    return _DOCUMENT.format(
        generator=GENERATOR,
        title=escape(title),
        logo=asset("logo.svg"),
        theme=asset("theme.js"),
        styles=asset("report.css"),
        scripts="\n".join(f'<script defer src="{asset(name)}"></script>' for name in scripts),
        body=body,
        charts=charts.replace("<", "\\u003c"),  # Otherwise `</script>` in a name would end the element.
    ).encode()
