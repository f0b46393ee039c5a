import pytest

from tests.events.shop import stock


@pytest.fixture
def shop(site):
    return stock(site)


@pytest.fixture
def any_shop(any_site):
    return stock(any_site)
