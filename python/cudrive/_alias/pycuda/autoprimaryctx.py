import sys

import cudrive.autoprimaryctx
from cudrive.autoprimaryctx import *  # for editors and type checkers

sys.modules[__name__] = cudrive.autoprimaryctx
