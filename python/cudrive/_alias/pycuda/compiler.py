import sys

import cudrive.compiler
from cudrive.compiler import *  # for editors and type checkers

sys.modules[__name__] = cudrive.compiler
