import pytest

from tests.raw_files import RawFiles


@pytest.fixture
def raw(tmp_path):
    return RawFiles(tmp_path / "raw")


@pytest.fixture
def lake(tmp_path):
    return tmp_path / "lake"
