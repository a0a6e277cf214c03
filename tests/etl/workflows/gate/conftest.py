import pytest

from tests.etl.workflows.gate.lakes import Project


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
