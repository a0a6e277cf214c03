"""The views of /releases. Each module has `applies` and `render`; see `benchlake.dash_app.pages.releases.page.View`."""
