import sys

import cudrive._pycuda.reduction
from cudrive._pycuda.reduction import *  # for editors and type checkers

sys.modules[__name__] = cudrive._pycuda.reduction
