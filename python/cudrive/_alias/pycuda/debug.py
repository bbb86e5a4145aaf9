import sys

import cudrive.debug

if __name__ == "__main__":
    sys.exit(cudrive.debug.main())
sys.modules[__name__] = cudrive.debug
