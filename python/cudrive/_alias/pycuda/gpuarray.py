import sys

import cudrive.gpuarray
from cudrive.gpuarray import *  # for editors and type checkers

sys.modules[__name__] = cudrive.gpuarray
