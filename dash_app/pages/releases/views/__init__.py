"""The views of /releases. Each module has `applies` and `render`; see `page.ReleaseView`."""
