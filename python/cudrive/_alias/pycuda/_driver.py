import sys

import cudrive.driver
from cudrive.driver import *  # for editors and type checkers

sys.modules[__name__] = cudrive.driver
