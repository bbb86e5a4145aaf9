"""Reductions made from two C expressions: one that gives each term, and one that combines two."""

from ._kernel import ReductionKernel

__all__ = ["ReductionKernel"]
