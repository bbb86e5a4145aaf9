"""The array rows, which read the same in every library that has arrays."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

from matrix_work import FUSED, PLAIN, Inputs
from workload import Case, Workload, repeated


class ArrayCases:
    workload: Workload
    arrays: Any  # The module that has `sum` and `dot`.
    upload: Callable[[Any], Any]

    def download(self, array: Any) -> Any:
        return array.get()

    @cached_property
    def large(self) -> list[Any]:
        return [self.upload(array) for array in self.workload.large]

    def case_small_add(self) -> Case:
        a = self.upload(self.workload.small)
        return repeated(lambda: a + a, self.download)

    def case_small_sum(self) -> Case:
        a, total = self.upload(self.workload.small), self.arrays.sum
        return repeated(lambda: total(a), self.download)

    def case_add(self) -> Case:
        a, b, _ = self.large
        return repeated(lambda: a + b, self.download)

    def case_multiply_add(self) -> Case:
        a, b, c = self.large
        return repeated(lambda: a * b + c, self.download)

    def case_sum(self) -> Case:
        return repeated(lambda: self.arrays.sum(self.large[0]), self.download)

    def case_dot(self) -> Case:
        a, b, _ = self.large
        return repeated(lambda: self.arrays.dot(a, b), self.download)

    def case_to_gpu(self) -> Case:
        return repeated(lambda: self.upload(self.workload.large[0]), self.download)

    def case_get(self) -> Case:
        return repeated(partial(self.download, self.large[0]), fetch=lambda array: array)


class MatrixCases(ArrayCases):
    """Adds the rows of matrix_work.py, for libraries that have NumPy's functions."""

    functions: Any  # What those rows call `xp`.
    fuse: Callable[[Callable[..., Any]], Callable[..., Any]]

    @cached_property
    def inputs(self) -> Inputs:
        return Inputs(self.workload.side, self.upload)

    def __getattr__(self, name: str) -> Callable[[], Case]:
        row = name.removeprefix("case_")
        if row not in PLAIN and row not in FUSED:
            raise AttributeError(name)
        return partial(self._matrix_case, row)

    def _matrix_case(self, row: str) -> Case:
        if row in PLAIN:
            return repeated(partial(PLAIN[row], self.functions, self.inputs), self.download)
        function, arguments = FUSED[row]
        return repeated(partial(self.fuse(function), *arguments(self.inputs)), self.download)
