import sys

import cudrive.characterize
from cudrive.characterize import *  # for editors and type checkers

sys.modules[__name__] = cudrive.characterize
