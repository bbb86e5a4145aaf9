"""Real packages, each against NumPy or a known result. `nox -s downstream` installs them."""

import pytest


def pytest_collection_modifyitems(items):
    # Old packages warn about themselves. cudrive must have nothing to say about them.
    for item in items:
        item.add_marker(pytest.mark.filterwarnings("default"))
        item.add_marker(pytest.mark.filterwarnings("error::cudrive.warnings.CudriveWarning"))
