"""PyTorch."""

from types import SimpleNamespace
from typing import Any

import torch
from workload import Case, Workload, repeated

from libraries.arrays import MatrixCases


class PyTorch(MatrixCases):
    def __init__(self, workload: Workload) -> None:
        self.workload = workload
        self.version = torch.__version__
        self.device = torch.cuda.get_device_name()
        self.arrays = torch
        self.synchronize = torch.cuda.synchronize
        self.fuse = lambda function: torch.compile(function, dynamic=False)
        self.functions = SimpleNamespace(
            exp=torch.exp,
            take=torch.take,
            concatenate=torch.concatenate,
            ascontiguousarray=torch.Tensor.contiguous,
            sort=lambda keys: keys.sort().values,
        )

    def upload(self, array: Any) -> Any:
        return torch.from_numpy(array).cuda()

    def download(self, array: Any) -> Any:
        return array.cpu().numpy()

    def case_scan(self) -> Case:
        return repeated(lambda: self.large[0].cumsum(0), self.download)
