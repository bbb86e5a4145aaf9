import sys

import cudrive._pycuda.gpuarray
from cudrive._pycuda.gpuarray import *  # for editors and type checkers

sys.modules[__name__] = cudrive._pycuda.gpuarray
