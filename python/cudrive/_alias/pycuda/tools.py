import sys

import cudrive.tools
from cudrive.tools import *  # for editors and type checkers

sys.modules[__name__] = cudrive.tools
