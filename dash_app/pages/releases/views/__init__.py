"""The views of /releases. Each view of charts has `applies` and `render`; see `page.ReleaseView`."""
