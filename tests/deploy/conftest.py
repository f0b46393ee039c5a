import pytest

from tests.deploy.cloud import mock_cloud


@pytest.fixture
def cloud():
    with mock_cloud() as made:
        yield made
