"""What the name `pycuda` has and the name `cudrive` lacks: arrays that give PyCUDA's answers.

`gpuarray`, `curandom` and `reduction` here are those of `pycuda`. Every other submodule of `pycuda`
is cudrive's own, since it takes the class of its results from its operands.
"""
