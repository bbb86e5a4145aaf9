import sys

import cudrive.curandom
from cudrive.curandom import *  # for editors and type checkers

sys.modules[__name__] = cudrive.curandom
