import sys

import cudrive.gl
from cudrive.gl import *  # for editors and type checkers

sys.modules[__name__] = cudrive.gl
