"""Fixtures for the tests that need no controller manager, and so use the shared fleet."""

import pytest

from tests.e2e.coexistence.home import Home


@pytest.fixture
def home(fleet, namespace):
    return Home(fleet, namespace)
