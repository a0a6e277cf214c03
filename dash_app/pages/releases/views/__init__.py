"""The views of /releases. Each module has `applies` and `render`; see `dash_app.pages.releases.page.View`."""
