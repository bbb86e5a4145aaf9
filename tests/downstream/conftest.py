"""Real packages, each against NumPy or a known result. `nox -s downstream` installs them."""

import pytest

# Old packages warn, and so does the compiler about them. cudrive's own checks must be silent.
FILTERS = [
    "default",
    "error::cudrive.warnings.CudriveWarning",
    "default:nvrtc compiled the source, and said",
]


def pytest_collection_modifyitems(items):
    for item in items:
        item.add_marker(pytest.mark.filterwarnings(*FILTERS))
