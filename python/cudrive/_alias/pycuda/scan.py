import sys

import cudrive.scan
from cudrive.scan import *  # for editors and type checkers

sys.modules[__name__] = cudrive.scan
