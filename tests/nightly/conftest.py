import pytest

from tests.nightly.nights import Project


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
