import sys

import cudrive.autoinit
from cudrive.autoinit import *  # for editors and type checkers

sys.modules[__name__] = cudrive.autoinit
