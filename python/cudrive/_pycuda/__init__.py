"""All that exists for PyCUDA's sake alone: its name, and arrays that give its answers.

`alias` decides who answers `import pycuda`, and `stand_in` tells installers that it is present.
`gpuarray`, `curandom` and `reduction` here are those submodules of `pycuda`. Every other one is
cudrive's own, since it takes the class of its results from its operands.
"""
