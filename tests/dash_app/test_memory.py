"""What the server lets go of."""

import gc
import time
import weakref
from dataclasses import replace

import pytest

from benchlake.dash_app.pages.comparisons import last_comparison
from benchlake.dash_app.pages.comparisons.last_comparison import LastComparison
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.queries.comparisons import default_question
from tests.dash_app.page_requests import request_to


@pytest.fixture
def without_collections():
    gc.disable()
    yield
    gc.enable()


def test_only_a_large_comparison_is_dropped_when_unused(demo_lake):
    request = request_to(LakeStore(str(demo_lake)))
    question = default_question(request.snapshot)
    roomy, tight = LastComparison(unused_seconds=0), LastComparison(most_bytes=1000, unused_seconds=0)
    kept = roomy.answer(request, question)
    tight.answer(request, question)
    deadline = time.monotonic() + 30
    while tight.comparison is not None and time.monotonic() < deadline:
        time.sleep(0.01)
    assert tight.comparison is None
    assert roomy.answer(request, question) is kept
    assert roomy.answer(request, replace(question, least_percent=5)) is not kept


def test_a_drawn_comparison_is_freed_without_a_collection(client, without_collections):
    assert client.get("/comparisons?least=2").status_code == 200
    first = weakref.ref(last_comparison.comparison_for.__self__.comparison)
    assert client.get("/comparisons?least=3").status_code == 200
    assert first() is None
