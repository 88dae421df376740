"""Fixtures for the tests that need no controller manager, and so use the shared fleet."""

import pytest

from tests.e2e.coexistence.member_namespace import MemberNamespace


@pytest.fixture
def member_ns(fleet, namespace):
    return MemberNamespace(fleet, namespace)
