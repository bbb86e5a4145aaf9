import sys

import cudrive.elementwise
from cudrive.elementwise import *  # for editors and type checkers

sys.modules[__name__] = cudrive.elementwise
