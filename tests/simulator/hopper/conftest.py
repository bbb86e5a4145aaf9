"""These tests need compute capability 9.0. On another simulated card, test_cards.py runs them."""

import pytest


@pytest.fixture(autouse=True)
def hopper(context):
    if context.get_device().compute_capability() != (9, 0):
        pytest.skip("needs compute capability 9.0")
