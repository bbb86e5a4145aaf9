"""What scikit-cuda 0.5.3 needs before it imports today, with PyCUDA too. Also a pytest plugin."""

import os
import sys
from unittest.mock import MagicMock

import numpy as np

# NumPy 1.24 removed these names.
np.typeDict, np.float, np.int, np.complex = np.sctypeDict, float, int, complex

ON_SIMULATOR = os.environ.get("CUDRIVE_DRIVER") == "sim"
if ON_SIMULATOR:
    # Every module imports these bindings of NVIDIA's libraries, which need a GPU.
    for name in "cuda", "cublas", "cusolver":
        sys.modules[f"skcuda.{name}"] = MagicMock()
