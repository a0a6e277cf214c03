"""The static report: the trees of the pages, written as files that need no server."""
