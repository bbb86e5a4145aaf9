"""The work on arrays: element-wise calls, copies, reductions, selecting, sorting and products."""
