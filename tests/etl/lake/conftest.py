import pytest

from benchlake.etl.lake.packs import policy


@pytest.fixture
def small_packs(monkeypatch):
    """Two settled runs make a pack, and four fill one."""
    monkeypatch.setattr(policy, "FEWEST_PACKED_RUNS", 2)
    monkeypatch.setattr(policy, "MOST_RUNS", 4)
