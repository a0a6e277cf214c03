"""The scripts and styles of a report, which has no Dash to load them."""

from pathlib import Path

from benchlake.dash_app.scripts import ASSETS, THEME_SCRIPT, plotly_source

_OWN_ASSETS = Path(__file__).with_name("assets")


def asset_files() -> dict[str, bytes]:
    """The content of each file in a report's assets/, by name."""
    # The same order as Dash gives them: each folder's own files, then its subfolders'.
    styles = [*sorted(ASSETS.glob("css/*.css")), *sorted(ASSETS.glob("css/*/*.css")), _OWN_ASSETS / "report.css"]
    scripts = [ASSETS / "js" / "phone_charts.js", _OWN_ASSETS / "report.js"]
    return {
        "logo.svg": (ASSETS / "logo.svg").read_bytes(),
        "plotly.js": plotly_source(),
        "report.css": b"\n".join(path.read_bytes() for path in styles),
        "report.js": b"\n".join(path.read_bytes() for path in scripts),
        "theme.js": (ASSETS / "js" / THEME_SCRIPT).read_bytes(),
    }
