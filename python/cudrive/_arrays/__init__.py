"""The array engine, under `gpuarray`, `elementwise`, `reduction`, `scan`, `cumath` and `curandom`.

docs/architecture.md lists the modules in the order in which they may import one another.
"""
