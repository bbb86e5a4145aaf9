import sys

import cudrive._pycuda.curandom
from cudrive._pycuda.curandom import *  # for editors and type checkers

sys.modules[__name__] = cudrive._pycuda.curandom
