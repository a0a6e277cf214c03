"""Requests for tests that call a page's parts without a server."""

from functools import cache

from benchlake.dash_app.request import Request
from benchlake.etl.analysis.loading import load_snapshot
from benchlake.etl.lake.journal import JournalCache
from benchlake.models.settings import Settings


def request_to(lake, path="/", pairs=(), **fields):
    """A request that reads the lake when it first needs to."""
    snapshot = cache(lambda: load_snapshot(lake))
    journals = JournalCache(lake)
    return Request(path, pairs, lake=lake, settings=Settings(), journals=journals, get_snapshot=snapshot, **fields)
