import sys

import cudrive.reduction
from cudrive.reduction import *  # for editors and type checkers

sys.modules[__name__] = cudrive.reduction
