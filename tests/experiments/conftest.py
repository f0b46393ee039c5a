import random
import secrets

import pytest

from tests.experiments.shop import Shop


@pytest.fixture(autouse=True)
def _seeded_secrets(monkeypatch):
    """Site secrets, experiment IDs and visitor keys decide who is in which arm."""
    monkeypatch.setattr(secrets, "token_bytes", random.Random(0).randbytes)


@pytest.fixture
def shop(site):
    return Shop(site)


@pytest.fixture
def trained_shop(shop):
    shop.train()
    return shop
