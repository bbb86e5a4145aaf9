"""Compiles the kernels whenever the wheel is built."""

from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

from cudrive.compiler import build

ARCHITECTURES = ["sm_75", "sm_80", "sm_90"]


class CompileKernels(BuildHookInterface):
    def initialize(self, version, build_data):
        package = Path(self.root, "src", "smoothing")
        build(
            package / "kernels.cu",
            package / "kernels.fatbin",
            arch=ARCHITECTURES,
            name_expressions=["moving_average<float>", "moving_average<double>"],
        )
        # An artifact goes into the wheel even though git ignores it.
        build_data["artifacts"].append("kernels.fatbin")
