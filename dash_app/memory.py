"""Handing freed memory back to the system.

One large view takes hundreds of megabytes for a moment. Left alone, the allocators keep them for good.
"""

import ctypes
import gc
import os
import sys
import threading
from contextlib import suppress

import flask

QUIET_SECONDS = 1.0
"""Memory is released once no request has ended for this long. Sooner, the next request would fetch it again."""
_ALLOCATOR_SETTINGS = {
    # Polars' jemalloc frees pages only while it is called, unless it has a thread for that.
    "_RJEM_MALLOC_CONF": "background_thread:true,muzzy_decay_ms:0,narenas:2",
    # Arrow's own pool keeps pages for each thread that has read a file.
    "ARROW_DEFAULT_MEMORY_POOL": "system",
}
_M_ARENA_MAX = -8  # as in glibc's malloc.h


def configure_allocators() -> None:
    """Choose the allocators' settings on Linux. Call this before polars and pyarrow are imported."""
    if sys.platform == "linux":
        for name, value in _ALLOCATOR_SETTINGS.items():
            os.environ.setdefault(name, value)
        # glibc would give each thread a heap of its own, and `malloc_trim` shrinks only the first.
        _call_glibc("mallopt", _M_ARENA_MAX, 1)


def release_when_quiet(app: flask.Flask) -> None:
    """Start a thread that releases freed memory after each burst of requests."""
    was_used = threading.Event()
    app.teardown_request(lambda _error: was_used.set())

    def watch() -> None:
        while was_used.wait():
            was_used.clear()
            if not was_used.wait(QUIET_SECONDS):
                release()

    threading.Thread(target=watch, name="releasing", daemon=True).start()


def release() -> None:
    """Collect garbage, and return the free pages of the C heap, which numpy, Arrow and Python use."""
    gc.collect()
    if sys.platform == "linux":
        _call_glibc("malloc_trim", 0)


def _call_glibc(name: str, *arguments: int) -> None:
    with suppress(AttributeError):  # another C library, such as musl
        getattr(ctypes.CDLL(None), name)(*arguments)
