"""The array rows, which read the same in every library that has arrays."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from workload import Case, Workload, repeated


class ArrayCases:
    workload: Workload
    arrays: Any  # The module that has `sum` and `dot`.
    upload: Callable[[Any], Any]

    @cached_property
    def large(self) -> list[Any]:
        return [self.upload(array) for array in self.workload.large]

    def case_small_add(self) -> Case:
        a = self.upload(self.workload.small)
        return repeated(lambda: a + a)

    def case_small_sum(self) -> Case:
        a, total = self.upload(self.workload.small), self.arrays.sum
        return repeated(lambda: total(a))

    def case_add(self) -> Case:
        a, b, _ = self.large
        return repeated(lambda: a + b)

    def case_multiply_add(self) -> Case:
        a, b, c = self.large
        return repeated(lambda: a * b + c)

    def case_sum(self) -> Case:
        return repeated(lambda: self.arrays.sum(self.large[0]))

    def case_dot(self) -> Case:
        a, b, _ = self.large
        return repeated(lambda: self.arrays.dot(a, b))

    def case_to_gpu(self) -> Case:
        return repeated(lambda: self.upload(self.workload.large[0]))

    def case_get(self) -> Case:
        return repeated(self.large[0].get, fetch=lambda array: array)
