"""cuda.h maps plain names to other versions in each release, and cudrive must not depend on it."""

import nox

from tools import local_build
from tools.project import package_folder


def compile_all(session: nox.Session) -> None:
    session.install("nvidia-cuda-runtime==13.*")
    headers = package_folder(session) / "nvidia" / "cu13" / "include"
    settings = [f"cmake.define.CUDRIVE_CUDA_INCLUDE_DIR={headers}", local_build.UNOPTIMISED]
    local_build.build_wheel(session, "cuda13", settings)
