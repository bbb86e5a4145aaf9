import sys

import cudrive.cumath
from cudrive.cumath import *  # for editors and type checkers

sys.modules[__name__] = cudrive.cumath
