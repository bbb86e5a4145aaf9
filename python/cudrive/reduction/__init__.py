"""Reductions made from two C expressions: one that gives each term, and one that combines two."""

from ._kernel import ReductionKernel
from ._neutral import Neutral as Neutral  # For scans.
from ._neutral import Texts as Texts

__all__ = ["ReductionKernel"]
