"""The array engine, under `gpuarray`, `elementwise`, `reduction`, `scan`, `cumath` and `curandom`.

A folder imports only those before it: `model`, `codegen`, `interop`, `algorithms`, `user_kernels`.
"""

from cudrive import _moved

_moved.provide_former_modules()
